"""The input tables, and the one place that decides terms, attempts, drops and outcomes."""
