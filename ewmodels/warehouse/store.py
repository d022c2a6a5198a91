"""Defines the interface through which Spark reads and writes tables, whatever their format."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import date, timedelta
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Row, SparkSession

from ewmodels.warehouse.declaration import Table

type Stamp = dict[str, Any]
"""What a commit's rows were made from. It is stored in the commit itself."""


class StoredFile(NamedTuple):
    """A data file of a partitioned table that has a `run_id`."""

    partition: Row
    run_id: str
    rows: int


class Tidied(NamedTuple):
    files_merged: int = 0
    versions_expired: int = 0
    strays_removed: int = 0
    tables_not_cleaned: int = 0
    """The tables whose owner has forbidden the deletion of files."""


class Leftovers(NamedTuple):
    """The Parquet files that a table's folder or old versions hold, and that a query of the table does not show."""

    openers: list[Callable[[], Any]]
    cause: str
    """Why such files would have outlasted `purge_history`, and what to do."""


class Warehouse(ABC):
    """A site's tables. A table is created when it is first written, and reads as empty until then.

    Several threads may use one at once; start them with `runtime.threads.in_parallel`.
    """

    spark: SparkSession

    @abstractmethod
    def exists(self, table: Table) -> bool: ...

    @abstractmethod
    def read(self, table: Table) -> DataFrame: ...

    @abstractmethod
    def version(self, table: Table) -> int | None:
        """Return the id of the table's latest commit."""

    @abstractmethod
    def count(self, table: Table) -> int:
        """Return the number of rows, from metadata where that tells."""

    @abstractmethod
    def files(self, table: Table) -> list[StoredFile]:
        """List a partitioned table's files, from metadata."""

    @abstractmethod
    def stamp(self, table: Table) -> Stamp:
        """Return the stamp of the latest commit. It is empty if that commit was given none."""

    @abstractmethod
    def note(self, table: Table, name: str) -> str | None:
        """Return a value that `set_note` stored with the table. Unlike a stamp, it outlasts later commits."""

    @abstractmethod
    def set_note(self, table: Table, name: str, value: str) -> None: ...

    @abstractmethod
    def append(self, table: Table, rows: DataFrame, *, laid_out: bool = False) -> None:
        """Add rows in one commit. `laid_out` says that they need no gathering by partition first."""

    @abstractmethod
    def overwrite(
        self,
        table: Table,
        rows: DataFrame,
        where: Column | None = None,
        *,
        stamp: Stamp | None = None,
        laid_out: bool = False,
    ) -> None:
        """Replace the whole table, or the partitions that `where` selects, in one commit. No rows empties them."""

    @abstractmethod
    def overwrite_unchanged(self, table: Table, rows: DataFrame, where: Column, since: int | None) -> None:
        """Do as `overwrite` does, but fail if another writer has touched those rows after the version `since`."""

    @abstractmethod
    def delete(self, table: Table, condition: str) -> None:
        """Delete the rows for which a SQL condition is true."""

    @abstractmethod
    def tidy(self, table: Table, keep_versions: timedelta) -> Tidied:
        """Merge small files, expire the versions that are older than `keep_versions`, and remove stray files."""

    @abstractmethod
    def purge_history(self, table: Table) -> list[str]:
        """Remove every trace of earlier versions, and return the names of the branches and tags that had to go."""

    @abstractmethod
    def leftovers(self, table: Table) -> Leftovers: ...

    @abstractmethod
    def format_of(self, table: Table) -> int:
        """Return the table's format version. That of a table which is yet to be created is the current one."""

    @abstractmethod
    def raise_format(self, table: Table) -> None:
        """Record that the table has been migrated to the current format."""

    @abstractmethod
    def shared_lock(self) -> AbstractContextManager[None]:
        """Keep out writers on other machines, where `access.write_lock` cannot."""

    def rows(self, table: Table, rows: Iterable[Mapping[str, Any]]) -> DataFrame:
        """Make a DataFrame of a few rows from the driver. A column that is left out is empty."""
        # Through Arrow they become a local relation, which needs no Python worker.
        return self.spark.createDataFrame(pa.Table.from_pylist(list(rows), table.arrow_schema()))

    def nights(self, table: Table) -> dict[date, str]:
        """Return the run that wrote each night of a table that is partitioned by `as_of`."""
        return {file.partition.as_of: file.run_id for file in self.files(table)}

    def night_sizes(self, table: Table) -> Counter[date]:
        """Return the number of rows in each night of such a table."""
        sizes: Counter[date] = Counter()
        for file in self.files(table):
            sizes[file.partition.as_of] += file.rows
        return sizes


def conform(rows: DataFrame, table: Table) -> DataFrame:
    """Select the table's columns in its order and types. Those that `rows` lacks are empty."""
    present = set(rows.columns)
    return rows.selectExpr(
        *(f"CAST({f'`{c.name}`' if c.name in present else 'NULL'} AS {c.type}) AS `{c.name}`" for c in table.columns)
    )
