"""Forecasts the grade that each student will get in each course next term."""

USUAL_CLASS_SPREAD = 0.8
"""The `class_spread` of a forecast whose model has not measured one."""
