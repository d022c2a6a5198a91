"""One reader a format, each ending in the input tables."""
