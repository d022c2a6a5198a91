"""Reads Moodle, from its database or from dumps of its tables."""
