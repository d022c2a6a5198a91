"""Implements A2GP, which forecasts the grades of a coming term from transcripts alone."""
