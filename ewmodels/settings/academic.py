"""Defines the institution's academic rules: the `[academic]` section of the settings."""

from pydantic import Field

from ewmodels.settings.section import Section


class AcademicSettings(Section):
    add_drop_days: int = Field(
        14,
        ge=0,
        le=100,
        description="Leaving a course in this many first days is no attempt and no failure. "
        "A short course has at most a sixth of its length.",
    )
