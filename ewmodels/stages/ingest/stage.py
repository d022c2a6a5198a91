"""Everything is read and checked before anything is written, and the ledger commits last."""

import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from functools import partial, reduce
from pathlib import Path

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.features.clock import BLOCK_SECONDS, local_day, local_second
from ewmodels.features.coverage import covered_days
from ewmodels.features.latest import latest_versions
from ewmodels.features.windows import activity_windows, without_repeats
from ewmodels.progress import say, step
from ewmodels.runtime.session import hold
from ewmodels.sources.kinds import open_sources
from ewmodels.sources.source import Delivery
from ewmodels.stages.ingest.ledger import Ledger
from ewmodels.stages.ingest.screen import refuse_bad_files, with_problems
from ewmodels.stages.run import Run
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.tables.ingest import EVENT_COVERAGE, QUARANTINE
from ewmodels.warehouse.tables.inputs import ACTIVITY_WINDOWS, EVENTS, INPUT_TABLES

Write = Callable[[], None]


def ingest(run: Run) -> None:
    ledger = Ledger(run)
    with tempfile.TemporaryDirectory(prefix="ew-") as scratch:
        deliveries: list[Delivery] = []
        for source in open_sources(run.settings):
            if fresh := ledger.fresh(source.files()):
                deliveries += source.read(run.spark, fresh, Path(scratch))
        writes: list[Write] = []
        set_aside: list[DataFrame] = []
        loaded: Counter[str] = Counter()
        for table in INPUT_TABLES.values():
            if not (parts := [delivery for delivery in deliveries if delivery.table is table]):
                continue
            with step(f"read and checked {table.name}"):
                names = sorted({file.name for part in parts for file in part.files})
                rows = reduce(DataFrame.unionByName, [with_problems(part.rows, table) for part in parts])
                # Spark's columnar cache holds events more compactly than a checkpoint.
                rows = _with_day(run, rows).persist() if table is EVENTS else hold(rows)
                counts = _count(run, rows, table)
                refuse_bad_files(counts, run.settings.ingest.max_bad_share)
                for count in counts:
                    loaded["set aside" if count.problem else table.name] += count.rows
                if any(count.problem for count in counts):
                    set_aside.append(rows.where("problem is not null").withColumn("table_name", F.lit(table.name)))
                good = rows.where("problem is null").select(*table.names)
                if table is EVENTS:
                    writes += _events(run, good, names, [count for count in counts if not count.problem], ledger)
                else:
                    writes.append(_keyed(run, good, table, names, ledger))
        if not loaded and not ledger.before:
            raise UserError(f"The sources in {run.settings.file} hold no rows. Export them again.")
        if writes:
            with step("stored them"):
                for write in writes:
                    write()
                _quarantine(run, set_aside, sorted({file.name for part in deliveries for file in part.files}))
    run.spark.catalog.clearCache()
    ledger.commit()
    if bad := loaded.pop("set aside", 0):
        say(f"Warning: {bad:,} rows could not be used; table `quarantine` has each with its reason.")
    run.report("Loaded " + (", ".join(f"{rows:,} {name}" for name, rows in loaded.items()) or "nothing new") + ".")


def _with_day(run: Run, events: DataFrame) -> DataFrame:
    if not run.settings.timezone:
        raise UserError(f'A site with events needs a time zone. Add `timezone = "Region/City"` to {run.settings.file}.')
    return events.withColumn("day", local_day("occurred_at", run.settings.zone))


def _count(run: Run, rows: DataFrame, table: Table) -> list[Row]:
    groups = ["source_file", "problem", *(["day"] if table is EVENTS else [])]
    return rows.groupBy(*groups).agg(F.count("*").alias("rows")).collect()


def _keyed(run: Run, new: DataFrame, table: Table, files: list[str], ledger: Ledger) -> Write:
    order = [F.lit(text) for name in files for text in (name, f"{ledger.after[name].modified_ns:020d} {name}")]
    new = new.withColumns({"delivered": F.create_map(*order)[F.col("source_file")], "replaced": F.lit(False)})
    stored = run.warehouse.read(table).withColumn("replaced", F.col("source_file").isin(files))
    rows = hold(latest_versions(new.unionByName(stored), table))
    run.check(rows, table)
    return partial(run.warehouse.overwrite, table, rows)


def _events(run: Run, new: DataFrame, files: list[str], counts: list[Row], ledger: Ledger) -> list[Write]:
    warehouse, zone = run.warehouse, run.settings.zone
    days = {day for name in files if name in ledger.before for day in ledger.before[name].days}
    days |= {count.day for count in counts}
    for name in files:
        ledger.after[name].days = sorted({count.day for count in counts if count.source_file == name})
    if not days:
        return []
    touched = F.col("day").isin(sorted(days))
    run.check(new, EVENTS)
    events = warehouse.read(EVENTS).where(touched & ~F.col("source_file").isin(files)).unionByName(new)
    windows = hold(activity_windows(without_repeats(events), zone))
    run.check(windows, ACTIVITY_WINDOWS)

    block = F.floor(local_second("occurred_at", zone) % 86400 / BLOCK_SECONDS)
    volumes = events.groupBy(F.substring_index("source_file", "/", 1).alias("source"), "day").agg(
        F.sum(F.coalesce("count", F.lit(1))).alias("events"),
        F.min(block).alias("first_block"),
        F.max(block).alias("last_block"),
    )
    kept = warehouse.read(EVENT_COVERAGE).where(~touched).drop("covered")
    coverage = [row.asDict() for row in kept.unionByName(volumes).collect()]
    site: Counter = Counter()
    for row in coverage:
        site[row["day"]] += row["events"]
    covered = covered_days(site, max(days | site.keys()) + timedelta(1), run.settings.ingest)
    flagged = warehouse.rows(EVENT_COVERAGE, [row | {"covered": row["day"] in covered} for row in coverage])
    return [
        partial(warehouse.overwrite, EVENTS, events, touched),
        partial(warehouse.overwrite, ACTIVITY_WINDOWS, windows, touched),
        partial(warehouse.overwrite, EVENT_COVERAGE, flagged.coalesce(1)),
    ]


def _quarantine(run: Run, set_aside: list[DataFrame], files: list[str]) -> None:
    if set_aside or run.warehouse.count(QUARANTINE):
        rows = run.warehouse.read(QUARANTINE).where(~F.col("source_file").isin(files))
        for more in set_aside:
            rows = rows.unionByName(more.withColumn("run_id", F.lit(run.id)), allowMissingColumns=True)
        run.warehouse.overwrite(QUARANTINE, rows)
