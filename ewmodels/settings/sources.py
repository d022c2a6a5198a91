"""Defines the settings for where the data comes from, and how strictly it is read."""

import codecs
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, TypeAdapter, ValidationInfo, field_validator, model_validator

from ewmodels.settings.section import Section, SitePath

EventKind = Literal["view", "student_message", "instructor_message", "ignore"]
ADDRESS = r"jdbc:|postgres(ql)?://|catalog://"


def _regular_expression(pattern: str) -> str:
    """Check a pattern, and return it in Python's syntax.

    Patterns run in Java, which names a group `(?<term>...)`; Python's `(?P<term>...)` is accepted too.
    """
    try:
        re.compile(pattern := re.sub(r"\(\?<(?=\w)", "(?P<", pattern))
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_regular_expression)]


def for_spark(pattern: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(", pattern)


class SourceSettings(Section):
    """What every source has. Validating a source gives the subclass for its `kind`."""

    kind: Literal["tables", "oulad", "canvas", "moodle", "caliper", "xapi"] = Field(
        description="The format of the export."
    )
    path: Path | str = Field(description="The export's folder or file.")
    encoding: str = "utf-8"
    date_order: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ","] | None = None
    day_numbers: Literal["spreadsheet", "pick"] | None = None
    rolling: bool = False
    _name: str = PrivateAttr("")

    @model_validator(mode="wrap")
    @classmethod
    def _of_its_kind(cls, values: Any, validate: Any, info: ValidationInfo) -> Self:
        if cls is SourceSettings and isinstance(values, dict) and str(values.get("kind")) in SOURCE_KINDS:
            return SOURCE_KINDS[values["kind"]].model_validate(values, context=info.context)  # type: ignore[return-value]
        return validate(values)

    @field_validator("path")
    @classmethod
    def _address_or_path(cls, path: Path | str, info: ValidationInfo) -> Path | str:
        if re.match(ADDRESS, text := str(path)):
            if not issubclass(cls, DatabaseSettings):
                raise ValueError("this kind of source is read from files")
            if re.search(r"//[^/@]*:[^/]*@|password=|pwd=", text, re.IGNORECASE):
                raise ValueError("take the password out of the address, and put it in $EW_SOURCE_PASSWORD")
            return text
        if "://" in text:
            raise ValueError("write a folder, a file, postgresql://..., jdbc:... or catalog://...")
        return TypeAdapter(SitePath).validate_python(path, context=info.context)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError('not an encoding; write a name such as "utf-8" or "windows-1252"') from None

    def named(self, name: str) -> Self:
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"name the source `{name}` with letters, digits and hyphens only")
        self._name = name
        return self

    @property
    def name(self) -> str:
        return self._name or self.kind

    @property
    def key(self) -> str:
        return f"sources.{self.name}"


ROLLING = "Whether each file of events is saved over the last and holds only recent days. Earlier days then stay."


class DatabaseSettings(SourceSettings):
    path: Path | str = Field(
        description="A folder of files, or a database: postgresql://USER@HOST/NAME, jdbc:... or catalog://CATALOG.SCHEMA."
    )
    user: str | None = Field(None, description="The database's user, unless the address has it.")
    password_env: str = Field("EW_SOURCE_PASSWORD", description="The environment variable with that user's password.")
    encoding: str = Field("utf-8", description='The encoding of text files, such as "windows-1252" or "utf-16".')


class TablesSettings(DatabaseSettings):
    tables: dict[str, str] = Field({}, description='Your names for the tables, such as { grades = "transcripts" }.')
    columns: dict[str, dict[str, str]] = Field(
        {}, description='Your names for their columns, such as { grades = { student_id = "emplid" } }.'
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description='How to read 03/04/2025 where no other date in the file tells: "day-first" or "month-first".'
    )
    decimal: Literal[".", ","] | None = Field(
        None, description='The decimal mark, "." or ",", where no number in the file tells how to read 1,234.'
    )
    day_numbers: Literal["spreadsheet", "pick"] | None = Field(
        None,
        description='How to read a date such as 21068: as a "spreadsheet" counts days, or as Colleague does ("pick").',
    )
    rolling: bool = Field(False, description=ROLLING)
    rosters: Literal["whole", "changes"] | None = Field(
        None,
        description='Whether each day\'s files of `enrollments` list the "whole" class of every course that they name, '
        'so that a student who is missing has left, or only "changes". Unset, such a student is left unscored.',
    )


class LmsSettings(SourceSettings):
    section_pattern: Pattern | None = Field(
        None,
        description="Finds the registrar's term and course code in a section's or course's SIS id, "
        "such as '(?P<course>[A-Z]+\\d+)-(?P<term>\\d{4}[A-Z]{2})'. A `crosswalk` table overrides it.",
    )
    keep_undated: bool = Field(False, description="Keep a course with no dated term if it has dates of its own.")
    count_views: bool | None = Field(
        None,
        description="Whether the log's views count. Needed beside a Caliper or xAPI source, which may repeat them.",
    )

    @field_validator("section_pattern")
    @classmethod
    def _names_its_groups(cls, pattern: str | None) -> str | None:
        if pattern and not {"term", "course"} & re.compile(pattern).groupindex.keys():
            raise ValueError("needs a group (?P<term>...), a group (?P<course>...) or both")
        return pattern


class CanvasSettings(LmsSettings):
    path: Path | str = Field(description="The folder that holds one folder for each Canvas Data 2 table.")
    student_id_column: Literal["sis_user_id", "integration_id", "unique_id"] = Field(
        "sis_user_id", description="The column of `pseudonyms` that holds the registrar's student id."
    )
    final_score_column: Literal["final_score", "current_score", "unposted_final_score", "unposted_current_score"] = (
        Field("final_score", description="The course total in `scores`. `current_score` leaves ungraded work out.")
    )
    shard: int | None = Field(
        None, ge=1, description="Your shard, if some tables have global ids: the digits before an id's last 13."
    )
    app_agents: Pattern = Field(
        "(?i)candroid|icanvas|canvas.?student|^student/", description="Matches the user agents of the student apps."
    )


class MoodleSettings(DatabaseSettings, LmsSettings):
    prefix: str = Field("mdl_", description="What the tables' names start with.")
    student_id_column: Literal["idnumber", "username", "email"] = Field(
        "idnumber", description="The column of `user` that holds the registrar's student id."
    )
    keep_undated: bool = Field(
        True,
        description="Where no source has terms, group the courses that have both dates into terms by starting month.",
    )


class StreamSettings(SourceSettings):
    rolling: bool = Field(False, description=ROLLING)
    ids_from: str | None = Field(
        None,
        description="The source whose ids the events use. By default Canvas or Moodle, else the roster.",
    )
    student_pattern: Pattern | None = Field(
        None, description="Its first group finds the student's id in the actor's. By default, the last part."
    )
    course_pattern: Pattern | None = Field(
        None,
        description="Its first group finds the course's id. By default, what follows `course`, else the last part.",
    )
    kinds: dict[str, EventKind] = Field(
        {}, description='How to count an action or verb, beyond the built-in ones, such as { Submitted = "view" }.'
    )

    @field_validator("student_pattern", "course_pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        if pattern and not re.compile(pattern).groups:
            raise ValueError("needs brackets around the part that is the id")
        return pattern


class OuladSettings(SourceSettings):
    path: Path | str = Field(description="The zip, or a folder of its CSV files.")


SOURCE_KINDS: dict[str, type[SourceSettings]] = {
    "tables": TablesSettings,
    "oulad": OuladSettings,
    "canvas": CanvasSettings,
    "moodle": MoodleSettings,
    "caliper": StreamSettings,
    "xapi": StreamSettings,
}

Sources = Annotated[
    dict[str, SourceSettings],
    AfterValidator(lambda sources: {name: source.named(name) for name, source in sources.items()}),
]


class IngestSettings(Section):
    max_bad_share: float = Field(
        0.01,
        ge=0,
        le=1,
        description="Share of a file's rows that may go to `quarantine` before the run stops. "
        "Unless it is 0, a small file may have up to 5 bad rows, one in every 10.",
    )
    overlap: Literal["stop", "merge", "add"] = Field(
        "stop",
        description='When event files with no `event_id` share a tenth of a day\'s rows: "stop" and ask, '
        '"merge" to count those rows once, or "add" because they are real repeats.',
    )
    covered_days: list[date] = Field([], description="Days whose logs are complete, however few events they hold.")
    uncovered_days: list[date] = Field([], description="Days whose logs are known to be incomplete.")
