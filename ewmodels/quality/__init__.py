"""Builds and runs the Great Expectations suites."""
