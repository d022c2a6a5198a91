"""Writes the term report, and explains one student's scores."""
