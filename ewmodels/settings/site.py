"""Defines all the settings of one site, and reads them from its file."""

import difflib
import os
import re
import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from ewmodels.errors import UserError
from ewmodels.settings.academic import AcademicSettings
from ewmodels.settings.grades import GradeSettings
from ewmodels.settings.operations import AirflowSettings, NightSettings
from ewmodels.settings.risk import RiskSettings
from ewmodels.settings.section import Section
from ewmodels.settings.serving import PostgresSettings, PrivacySettings, RetentionSettings, SnapshotSettings
from ewmodels.settings.sources import SOURCE_KINDS, IngestSettings, Sources, SourceSettings
from ewmodels.settings.spark import SparkSettings
from ewmodels.settings.warehouse import WarehouseSettings
from ewmodels.settings.worklist import WorklistSettings


class Settings(Section):
    timezone: str | None = Field(
        None, description='The institution\'s time zone, such as "America/Chicago". A site with events needs one.'
    )
    simulated: bool = Field(False, description="Labels reports as showing simulated students.")
    sources: Sources = {}
    ingest: IngestSettings = Field(default_factory=dict)  # type: ignore[assignment]
    academic: AcademicSettings = Field(default_factory=dict)  # type: ignore[assignment]
    risk: RiskSettings = Field(default_factory=dict)  # type: ignore[assignment]
    grades: GradeSettings = Field(default_factory=dict)  # type: ignore[assignment]
    worklist: WorklistSettings = Field(default_factory=dict)  # type: ignore[assignment]
    warehouse: WarehouseSettings = Field(default_factory=dict)  # type: ignore[assignment]
    postgres: PostgresSettings = Field(default_factory=dict)  # type: ignore[assignment]
    snapshots: SnapshotSettings = Field(default_factory=dict)  # type: ignore[assignment]
    privacy: PrivacySettings = Field(default_factory=dict)  # type: ignore[assignment]
    retention: RetentionSettings = Field(default_factory=dict)  # type: ignore[assignment]
    nights: NightSettings = Field(default_factory=dict)  # type: ignore[assignment]
    airflow: AirflowSettings = Field(default_factory=dict)  # type: ignore[assignment]
    spark: SparkSettings = Field(default_factory=dict)  # type: ignore[assignment]
    _file: Path = PrivateAttr(Path("ew.toml"))

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            close = difflib.get_close_matches(name or "", sorted(available_timezones()), 1, 0.5) or ["Europe/Paris"]
            raise ValueError(f'not a time zone; write a name such as "{close[0]}"') from None

    @model_validator(mode="after")
    def _oulad_brings_its_zone(self) -> Self:
        if not self.timezone and any(source.kind == "oulad" for source in self.sources.values()):
            self.timezone = "Europe/London"
        return self

    @model_validator(mode="after")
    def _risk_follows_the_scale(self) -> Self:
        if "pass_mark" not in self.risk.model_fields_set and (percent := self.grades.pass_percent) is not None:
            self.risk = self.risk.model_copy(update={"pass_mark": float(percent)})
        return self

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        return self._file.parent

    @property
    def zone(self) -> str:
        """The site's time zone, or UTC. A site with transcripts alone has only dates, for which any zone will do."""
        return self.timezone or "UTC"

    def report_file(self, name: str) -> Path:
        return self.folder / "reports" / (re.sub(r"[^\w.-]+", "-", name) + ".html")

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.zone)).date()

    def refuse_future(self, day: date) -> None:
        """Refuse a day after today.

        A mistyped year would otherwise stand as the newest night, forecast or training for years.
        """
        if day > (today := self.today()):
            raise UserError(f"{day} has not begun in {self.zone}, where it is {today}. Give a date up to today.")


def load(path: Path | str | None = None) -> Settings:
    """Read `path`, else `$EW_CONFIG`, else `./ew.toml`."""
    file = Path(path or os.environ.get("EW_CONFIG") or "ew.toml").resolve()
    if file.is_dir():
        file /= "ew.toml"
    try:
        values = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"{file} does not exist. Create a site with `ew init`, or name one with --config.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{file} is not valid UTF-8 TOML: {error}. Correct it there.") from None
    return parse(values, file)


def parse(values: dict[str, Any], file: Path) -> Settings:
    try:
        settings = Settings.model_validate(values, context={"folder": file.parent})
    except ValidationError as error:
        raise UserError(f"{file}: " + " ".join(_explain(problem, values) for problem in error.errors())) from None
    settings._file = file
    return settings


def _explain(problem: Any, values: dict[str, Any]) -> str:
    *parents, name = [str(part) for part in problem["loc"]] or ["settings"]
    key = ".".join([*parents, name])
    if problem["type"] != "extra_forbidden":
        return f"`{key}`: {problem['msg'].removeprefix('Value error, ')}."
    section: Any = Settings
    if parents[:1] == ["sources"]:
        section = SOURCE_KINDS.get(str(values["sources"][parents[1]].get("kind")), SourceSettings)
    elif parents:
        section = Settings.model_fields[parents[0]].annotation
    known = list(section.model_fields)
    close = difflib.get_close_matches(name, known, 1)
    fix = f"Did you mean `{'.'.join([*parents, close[0]])}`?" if close else f"Use one of: {', '.join(known)}."
    return f"`{key}` is not a setting. {fix}"
