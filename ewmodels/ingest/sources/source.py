"""Defines what ingest asks of a source."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession

from ewmodels.settings.sources import SourceSettings
from ewmodels.warehouse.declaration import Table


@dataclass(frozen=True)
class SourceFile:
    """A file, or a piece of a database that the ledger treats as one."""

    name: str
    """The `source_file` of its rows: `source/path`, with the path relative to the source."""
    path: Path | None
    part: str
    """Which of the export's tables it holds. Any log is `events`."""
    digest: str | None = None
    """For a piece with no path, a text that changes whenever the rows do. None means that they are read every time."""

    @property
    def source(self) -> str:
        return self.name.partition("/")[0]

    @property
    def local(self) -> Path:
        assert self.path
        return self.path


class Loaded(Protocol):
    """What the ledger remembers of a file."""

    size: int
    modified_ns: int


@dataclass(frozen=True)
class Delivery:
    """Rows for one input table, which replace all that the named files gave before."""

    table: Table
    rows: DataFrame
    """Any of the table's columns, and `source_file`. A row with a `problem` goes to quarantine with its `record`.

    A `note` is counted; on an event it says why the row is not a student's activity. Events from a log have
    `lms_user` and `lms_course` in place of the two ids.
    """
    files: list[SourceFile]


@dataclass
class Source[OwnSettings: SourceSettings](ABC):
    settings: OwnSettings
    spark: SparkSession
    zone: str
    scratch: Path
    """A folder that lasts until the rows are stored."""

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def path(self) -> Path:
        return Path(self.settings.path)

    @abstractmethod
    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        """Return every file now in the export. `known` has each file that was ever loaded."""

    @abstractmethod
    def read(self, files: list[SourceFile]) -> list[Delivery]:
        """Return the rows of these new or changed files."""
