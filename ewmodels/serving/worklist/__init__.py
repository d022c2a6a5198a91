"""Chooses the students whom each adviser should contact this week."""
