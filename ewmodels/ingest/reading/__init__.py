"""Turns files and database tables, however they were saved, into typed rows that carry their own faults."""
