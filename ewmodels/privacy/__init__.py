"""Erases students, and deletes the rows that are past retention."""
