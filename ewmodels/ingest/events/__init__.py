"""Loads events, and buckets them into four-hour windows."""
