"""What ingest asks of a source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession

from ewmodels.warehouse.declaration import Table


@dataclass(frozen=True)
class SourceFile:
    name: str
    """`source/path`, with the path relative to the source: the `source_file` of its rows."""
    path: Path
    part: str
    """Which of the export's tables it holds."""


@dataclass(frozen=True)
class Delivery:
    """Rows for one input table, which replace all that the named files gave before."""

    table: Table
    rows: DataFrame
    """Any of the table's columns, and `source_file`. A row with a `problem` goes to quarantine with its `record`."""
    files: list[SourceFile]


class Source(Protocol):
    def files(self) -> list[SourceFile]:
        """Every file now in the export."""

    def read(self, spark: SparkSession, files: list[SourceFile], scratch: Path) -> list[Delivery]:
        """The rows of these new or changed files. `scratch` is a folder that lasts until they are stored."""
