"""A2GP: the grades of a coming term, from transcripts alone."""
