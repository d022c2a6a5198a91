"""Defines the contents of `ew.toml`, with one module a section."""
