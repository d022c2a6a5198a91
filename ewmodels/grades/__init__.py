"""Forecasts the grade that each student will get in each course next term."""
