"""Stops a night whose data is stale or partial."""
