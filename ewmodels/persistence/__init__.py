"""Persistence: the chance that a student neither returns next term nor graduates."""
