"""A run is one command or job that writes to the warehouse. This package opens and records it."""
