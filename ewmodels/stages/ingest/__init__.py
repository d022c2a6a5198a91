"""The first stage: loads what is new in the sources, and buckets it."""

from ewmodels.stages.ingest.stage import ingest

__all__ = ["ingest"]
