"""Holds one reader for each source format. Each produces rows of the input tables."""
