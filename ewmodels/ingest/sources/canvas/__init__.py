"""Reads Canvas Data 2, as the `dap` client writes it."""
