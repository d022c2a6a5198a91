"""Reads the sources as a first ingest would, and says what it finds. Writes nothing."""

from ewmodels.stages.check.survey import survey

__all__ = ["survey"]
