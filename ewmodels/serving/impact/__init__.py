"""Gives the account of a finished term: who was caught and reached, and what the contacts changed."""
