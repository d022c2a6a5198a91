"""Defines what ingest asks of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession

from ewmodels.ingest.reading.source_file import SourceFile, list_files
from ewmodels.settings.sources import SourceSettings
from ewmodels.warehouse.declaration import Table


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

    On any other row, a `note` names the rule that leaves it out, and `placeholder` the columns that were read as empty.
    Events from a log have `lms_user` and `lms_course` in place of the two ids.
    """
    files: list[SourceFile]


@dataclass
class Source[OwnSettings: SourceSettings](ABC):
    settings: OwnSettings
    spark: SparkSession
    zone: str
    scratch: Path
    """A folder that lasts until the rows are stored."""
    least_rows: dict[str, int] = field(default_factory=dict)
    """For each file that has been read, the number of rows that its strict parser is sure of."""

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def path(self) -> Path:
        return Path(self.settings.path)

    @cached_property
    def listing(self) -> list[SourceFile]:
        """Every file in the export's folder, whether or not it can be read. A database has none."""
        return list(list_files(self.name, self.path, self.scratch)) if isinstance(self.settings.path, Path) else []

    def files_by_table(self, table_of: Callable[[PurePath], str | None]) -> list[SourceFile]:
        """Return the readable files for whose relative path `table_of` names a part."""
        found = [replace(file, part=part) for file in self.listing if file.format and (part := table_of(file.relative))]
        loose = [file for file in found if not file.member]
        twins, parts = {(file.relative.name, file.size) for file in loose}, {file.part for file in loose}

        def is_spare(file: SourceFile) -> bool:
            """Say whether a zip's member is unpacked already, or is part of a backup beside the tables."""
            zip_path = next(path for path in reversed(file.relative.parents) if path.suffix.lower() == ".zip")
            return (file.relative.name, file.size) in twins or (file.part in parts and not table_of(zip_path))

        return [file for file in found if not (file.member and is_spare(file))]

    def is_metadata(self, file: SourceFile) -> bool:
        """Say whether a file is a known part of such an export that is never needed, and so needs no mention."""
        return False

    @abstractmethod
    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        """Return every file now in the export. `known` has each file that was ever loaded."""

    @abstractmethod
    def read(self, files: list[SourceFile]) -> list[Delivery]:
        """Return the rows of these new or changed files."""
