"""Applies retention, and keeps the tables small and quick to read."""

from datetime import timedelta

from ewmodels.privacy.erase import finish_erasures
from ewmodels.privacy.retention import apply_retention
from ewmodels.progress import step
from ewmodels.runs.run import Run
from ewmodels.runtime.threads import in_parallel
from ewmodels.serving.publish.stage import publish
from ewmodels.warehouse.declaration import Table, all_tables
from ewmodels.warehouse.store import Tidied


def maintain(run: Run, dry_run: bool) -> None:
    keep = run.settings.retention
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

    with step("compacting the tables and expiring their old versions", parts=len(all_tables())) as tidying:

        def tidy(table: Table) -> Tidied:
            done = run.warehouse.tidy(table, timedelta(keep.version_days))
            tidying.advance()
            return done

        merged, expired, strays, spared = map(
            sum, zip(*in_parallel(run.spark, tidy, all_tables().values()), strict=True)
        )
    run.report(
        f"Merged away {merged:,} small files, expired {expired:,} table versions older than {keep.version_days} days "
        f"and removed {strays:,} stray files."
    )
    if spared:
        run.warn(
            f"{spared:,} table(s) have `gc.enabled` set to false, so their old versions and stray files were kept."
        )
    finish_erasures(run)
