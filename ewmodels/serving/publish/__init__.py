"""Derives the published tables from the scores and forecasts."""
