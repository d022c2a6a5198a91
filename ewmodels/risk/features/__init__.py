"""Computes the inputs of course risk. Each module is pure functions from DataFrames to a DataFrame."""
