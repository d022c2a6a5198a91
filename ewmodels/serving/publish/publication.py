"""Tracks what has been scored and forecast, which every derived table must come to reflect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.quality.validate import with_key_copies
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.stamps import Rewrite, digest, first_change
from ewmodels.warehouse.store import Stamp, conform


@dataclass
class Publication:
    run: Run
    newest: date
    published: dict[date, str]
    """The run that scored each night of `course_risk`."""
    _frames: dict[str, DataFrame] = field(default_factory=dict)

    def read(self, table: Table) -> DataFrame:
        if table.name not in self._frames:
            self._frames[table.name] = self.run.warehouse.read(table)
        return self._frames[table.name]

    def read_nights(self, table: Table, nights: list[date]) -> DataFrame:
        return self.read(table).where(F.col("as_of").isin(nights))

    def versions(self, *tables: Table) -> str:
        return digest(*map(self.run.warehouse.version, tables))

    def checked(self, rows: DataFrame, table: Table) -> DataFrame:
        rows = materialize(conform(rows, table))
        self.run.check(with_key_copies(rows, table), table)
        return rows

    def replace_if_changed(self, table: Table, made_from: str, build: Callable[[], DataFrame]) -> list[Rewrite]:
        """Plan the rewrite of an unpartitioned table, unless it was already made from `made_from`."""
        stamp = {"inputs": made_from}
        return [] if self.run.warehouse.stamp(table) == stamp else [Rewrite(table, build(), stamp)]

    def stale_nights(self, table: Table, stamp: Stamp, source: Mapping[date, str] | None = None) -> list[date]:
        """Return the nights in which a table differs from `source`, by default those of `course_risk`.

        On a usual night its stamp alone tells.
        """
        source = self.published if source is None else source
        if first := first_change(stamp, source):
            return sorted(night for night in {*source, date.fromisoformat(stamp["last"])} if night >= first)
        derived = self.run.warehouse.nights(table)
        return sorted(night for night in {*source, *derived} if source.get(night) != derived.get(night))
