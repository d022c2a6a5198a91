"""Opens the sources that the settings name."""

from ewmodels.errors import UserError
from ewmodels.settings.site import Settings
from ewmodels.sources.oulad import Oulad
from ewmodels.sources.source import Source
from ewmodels.sources.tables import Tables

KINDS = {"tables": Tables, "oulad": Oulad}


def open_sources(settings: Settings) -> list[Source]:
    if not settings.sources:
        raise UserError(f"{settings.file} names no source. Add a [sources.NAME] table with `kind` and `path`.")
    for name, source in settings.sources.items():
        if not source.path.exists():
            raise UserError(f"{source.path} does not exist. Correct `sources.{name}.path` in {settings.file}.")
    return [KINDS[source.kind](name, source.path, settings.zone) for name, source in settings.sources.items()]
