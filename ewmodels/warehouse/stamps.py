"""Stamps a derived table's commit with what it was made from, so that the two can never disagree."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.runtime.threads import in_parallel
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import Stamp, Warehouse

FEW_PARTITIONS = 3


@dataclass(frozen=True)
class Rewrite:
    """Rows that are ready to replace a table, or some of its partitions."""

    table: Table
    rows: DataFrame
    stamp: Stamp
    partitions: list[date] | list[str] | None = None
    after: Sequence[Rewrite] = ()
    """The rewrites that must commit before this one, because its stamp speaks for them too."""

    def commit(self, warehouse: Warehouse) -> None:
        in_parallel(warehouse.spark, lambda rewrite: rewrite.commit(warehouse), self.after)
        where = None if self.partitions is None else F.col(str(self.table.partition_by)).isin(self.partitions)
        # Gathering rows by partition is a wasted shuffle when each task can write to them all.
        few = self.partitions is not None and len(self.partitions) <= FEW_PARTITIONS
        warehouse.overwrite(self.table, self.rows, where, stamp=self.stamp, laid_out=few)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def nights_stamp(published: Mapping[date, str], last: date | None = None) -> Stamp:
    """Return a stamp of the published nights and their runs. Its size does not grow with the nights."""
    last = last or max(published, default=date.min)
    earlier = sorted(night for night in published.items() if night[0] < last)
    return {"last": str(last), "last_run": published.get(last), "earlier": digest(earlier)}


def first_change(stamp: Stamp, published: Mapping[date, str]) -> date | None:
    """Return the night from which `published` may differ from what was stamped, or None if it could be any."""
    if "last" not in stamp:
        return None
    last = date.fromisoformat(stamp["last"])
    now = nights_stamp(published, last)
    if now["earlier"] != stamp["earlier"]:
        return None
    return last + timedelta(now["last_run"] == stamp["last_run"])
