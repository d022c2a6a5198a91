"""The third stage: brings the derived tables, and their copy in PostgreSQL, up to date."""

from ewmodels.stages.publish.stage import publish

__all__ = ["publish"]
