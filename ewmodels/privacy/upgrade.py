"""Brings a warehouse from format 1 to format 2, after an ingest has read its files again.

Each step can be repeated, and the ledger's format is raised last, so the next ingest finishes an interrupted upgrade.
"""

from pyspark.sql import functions as F

from ewmodels.academic.tables import STUDENTS
from ewmodels.errors import UserError
from ewmodels.ingest.records.audit import is_personal, with_groups_only
from ewmodels.ingest.tables import QUARANTINE, SOURCE_FILES
from ewmodels.modelling.tables import MODEL_METRICS
from ewmodels.privacy.erase import finish_erasures
from ewmodels.privacy.erased import erased_students, store_records
from ewmodels.progress import step
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize
from ewmodels.runtime.threads import in_parallel
from ewmodels.warehouse.declaration import FORMAT_VERSION, all_tables

AUDIT_IN_RECORD = r',?"audit":"(?:[^"\\]++|\\.)*+"'


def is_due(run: Run) -> bool:
    return run.warehouse.format_of(SOURCE_FILES) < FORMAT_VERSION


def upgrade(run: Run) -> None:
    warehouse = run.warehouse
    with step("upgrading the warehouse"):
        _remove_personal_columns(run)
        if records := erased_students(run).records:
            store_records(run, [{**record, "finished_at": None} for record in records])
        in_parallel(run.spark, warehouse.raise_format, [t for t in all_tables().values() if t is not SOURCE_FILES])
        warehouse.raise_format(SOURCE_FILES)
    run.report(f"Upgraded the warehouse to format {FORMAT_VERSION}.")
    try:
        finish_erasures(run)
    except UserError as error:
        # Tonight's scores need not wait. Each ingest warns, and `ew maintain` fails, until this is put right.
        run.warn(str(error))


def _remove_personal_columns(run: Run) -> None:
    """Remove the columns of `students` that no audit can use, from each place that has held them."""
    warehouse = run.warehouse
    if not warehouse.exists(STUDENTS):
        return
    students, left_out = with_groups_only(warehouse.read(STUDENTS))
    changed = {STUDENTS: students} if left_out else {}
    if left_out:
        run.warn(left_out)
    quarantined = warehouse.read(QUARANTINE)
    if not quarantined.where(F.col("record").rlike(AUDIT_IN_RECORD)).isEmpty():
        changed[QUARANTINE] = quarantined.withColumn("record", F.regexp_replace("record", AUDIT_IN_RECORD, ""))
    metrics = warehouse.read(MODEL_METRICS)
    audited = metrics.where(F.col("group_by").startswith("audit.")).select("group_by").distinct().collect()
    if personal := [name for (name,) in audited if is_personal(name.removeprefix("audit."))]:
        changed[MODEL_METRICS] = metrics.where(~F.coalesce(F.col("group_by").isin(personal), F.lit(False)))
    for table, rows in changed.items():
        warehouse.overwrite(table, materialize(rows))
    for table in filter(warehouse.exists, (STUDENTS, QUARANTINE, MODEL_METRICS)):
        warehouse.purge_history(table)
        if (leftovers := warehouse.leftovers(table)).openers:
            run.warn(f"Old files of `{table.name}` may still hold personal columns. {leftovers.cause}")
