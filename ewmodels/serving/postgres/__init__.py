"""Keeps a copy of the published tables in PostgreSQL."""
