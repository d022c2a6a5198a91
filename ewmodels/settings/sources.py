"""Where the data comes from, and how strictly it is read."""

from datetime import date
from typing import Literal

from pydantic import Field

from ewmodels.settings.section import Section, SitePath


class SourceSettings(Section):
    kind: Literal["tables", "oulad"] = Field(description="The format of the export.")
    path: SitePath = Field(description="The export's folder or file.")


class IngestSettings(Section):
    max_bad_share: float = Field(
        0.01, ge=0, le=1, description="Share of a file's rows that may go to `quarantine` before the run stops."
    )
    covered_days: list[date] = Field([], description="Days whose logs are complete, however few events they hold.")
    uncovered_days: list[date] = Field([], description="Days whose logs are known to be incomplete.")
