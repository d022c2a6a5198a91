"""Declares the input tables, and is the one place that decides terms, attempts, drops and outcomes."""
