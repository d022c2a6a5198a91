"""The contents of `ew.toml`, one module a section."""
