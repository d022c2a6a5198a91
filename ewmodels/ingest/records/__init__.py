"""Loads the input tables that have a key, which is all of them but `events`."""
