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


@dataclass(frozen=True)
class TableFiles:
    """The files of a table's latest version."""

    identity: str
    """A text that tells this table from every other, including a copy of it in another folder."""
    files: list[DataFile]
    remote: Callable[[], Any] | None
    """A function that opens the files as an Arrow dataset, if they are not on this machine."""


class FileFinder(Protocol):
    def find(self, table: Table) -> TableFiles | None:
        """Return the table's files, or None if the table has not been created."""
