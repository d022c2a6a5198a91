"""Reads a site's sources and loads them into the input tables."""
