"""Pure transforms from DataFrames and an as-of date to a DataFrame."""
