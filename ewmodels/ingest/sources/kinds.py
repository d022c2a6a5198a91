"""Opens the sources that the settings name."""

from pathlib import Path

from pyspark.sql import SparkSession

from ewmodels.errors import UserError
from ewmodels.ingest.sources.caliper import Caliper
from ewmodels.ingest.sources.canvas.source import Canvas
from ewmodels.ingest.sources.moodle.source import Moodle
from ewmodels.ingest.sources.oulad import Oulad
from ewmodels.ingest.sources.source import Source
from ewmodels.ingest.sources.stream import Stream
from ewmodels.ingest.sources.tables import Tables
from ewmodels.ingest.sources.xapi import Xapi
from ewmodels.settings.site import Settings
from ewmodels.settings.sources import LmsSettings, StreamSettings

KINDS: dict[str, type[Source]] = {
    "tables": Tables,
    "oulad": Oulad,
    "canvas": Canvas,
    "moodle": Moodle,
    "caliper": Caliper,
    "xapi": Xapi,
}


def open_sources(settings: Settings, spark: SparkSession, scratch: Path) -> list[Source]:
    if not settings.sources:
        raise UserError(f"{settings.file} names no source. Add a [sources.NAME] table with `kind` and `path`.")
    sources = []
    for own in settings.sources.values():
        if isinstance(own.path, Path) and not own.path.exists():
            raise UserError(f"{own.path} does not exist. Correct `{own.key}.path` in {settings.file}.")
        if isinstance(own, LmsSettings | StreamSettings):
            need_timezone(settings)
        sources.append(source := KINDS[own.kind](own, spark, settings.zone, scratch))
        if isinstance(source, Stream):
            source.lms = _lms_of(source.settings, settings)
    return sources


def need_timezone(settings: Settings) -> None:
    if not settings.timezone:
        raise UserError(f'A site with events needs a time zone. Add `timezone = "Region/City"` to {settings.file}.')


def _lms_of(stream: StreamSettings, settings: Settings) -> LmsSettings | None:
    """Return the LMS whose ids a stream uses, or None if it uses the roster's own."""
    systems = {name: source for name, source in settings.sources.items() if isinstance(source, LmsSettings)}
    if stream.ids_from in settings.sources:
        return systems.get(str(stream.ids_from))
    if stream.ids_from or len(systems) > 1:
        others = ", ".join(name for name in settings.sources if name != stream.name)
        raise UserError(f"Set `{stream.key}.ids_from` in {settings.file} to the source whose ids it uses: {others}.")
    return next(iter(systems.values()), None)
