"""Reads the sources as a first ingest would, and reports what it finds. Writes nothing."""
