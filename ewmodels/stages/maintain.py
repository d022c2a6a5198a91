"""Applies retention, and keeps the tables small and quick to read."""

from datetime import timedelta

from ewmodels.progress import step
from ewmodels.runtime.threads import side_by_side
from ewmodels.stages.publish import publish
from ewmodels.stages.retention import apply_retention
from ewmodels.stages.run import Run
from ewmodels.warehouse import upkeep
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.reader import Reader
from ewmodels.warehouse.stamps import read_stamp
from ewmodels.warehouse.tables import all_tables

STRAY_AGE = timedelta(days=1)
"""A younger file may belong to another engine's write in progress."""


def maintain(run: Run, dry_run: bool) -> None:
    warehouse, reader, keep = run.warehouse, Reader(run.settings), run.settings.retention
    if keep.history_days and not dry_run:
        # An enrolment's first flag must reach `enrollment_outcomes` before its night is deleted.
        publish(run)
    deleted = apply_retention(run, dry_run)
    if not deleted:
        run.report(
            "No rows are past retention."
            if keep.event_days or keep.history_days
            else "Retention is not set, so no rows are deleted."
        )
    if dry_run:
        return
    if deleted and keep.history_days:
        publish(run)

    age = timedelta(keep.version_days)

    def tidy(table: Table) -> tuple[int, int, int]:
        if not (stored := reader.stored(table)):
            return 0, 0, 0
        # A derived table's partitions are written whole, so they gather no small files.
        merged = 0 if read_stamp(warehouse, table) else upkeep.compact(warehouse, table, stored)
        versions = len(stored.refresh().snapshots())
        upkeep.expire_versions(warehouse, table, age)
        expired = versions - len(stored.refresh().snapshots())
        return merged, expired, upkeep.remove_strays(warehouse, table, stored, min(STRAY_AGE, age))

    with step("compacted the tables and expired their old versions"):
        merged, expired, strays = map(sum, zip(*side_by_side(run.spark, tidy, all_tables().values()), strict=True))
    run.report(
        f"Merged away {merged:,} small files, expired {expired:,} table versions older than {keep.version_days} days "
        f"and removed {strays:,} stray files."
    )
