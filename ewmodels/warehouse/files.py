"""Defines the interface through which a table's Parquet files are found with no JVM, whatever the table's format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ewmodels.warehouse.declaration import Table


@dataclass(frozen=True)
class DataFile:
    """A Parquet file. It never changes, and its name is never used again."""

    location: str
    partition: str
    """The value of the table's first partition column, or `all` if it has none."""
    open: Callable[[], Any]
    """A function that opens it, without any rows that have been marked as deleted."""
    deletes: tuple[str, ...] = ()
    """The files that hold such marks."""


@dataclass(frozen=True)
class TableFiles:
    """The files of a table's latest version."""

    identity: str
    """A text that tells this table from every other, including a copy of it in another folder."""
    files: list[DataFile]
    dataset: Callable[[], Any] | None
    """A function that opens the table as an Arrow dataset, if its files are elsewhere or have deleted rows."""


class FileFinder(Protocol):
    def find(self, table: Table) -> TableFiles | None:
        """Return the table's files, or None if the table has not been created."""
