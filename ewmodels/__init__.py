"""Nightly early-warning scores for a university's data warehouse."""
