"""Read, transform, validate, write: what `jobs/` and `ew` both call."""
