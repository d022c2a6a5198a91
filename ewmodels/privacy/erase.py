"""Erases a student from every table that the declarations say could name one, and from every copy within reach.

The record commits first, which keeps the student out of any later ingest. Every step after it can be repeated, so
running the command again finishes an interrupted erasure.
"""

from datetime import UTC, datetime
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.privacy.erased import ErasedStudents, erased_students
from ewmodels.privacy.snapshots import note_erasure
from ewmodels.privacy.tables import ERASURES, ID_COLUMNS, RAW_COLUMN
from ewmodels.progress import step
from ewmodels.results import EraseResult
from ewmodels.runs.run import Run
from ewmodels.runtime.threads import in_parallel
from ewmodels.serving.postgres import copy as postgres
from ewmodels.warehouse.declaration import Table, all_tables


def erase(run: Run, student_id: str, even_if_absent: bool) -> EraseResult:
    warehouse, settings = run.warehouse, run.settings
    tables = [t for t in all_tables().values() if {*ID_COLUMNS, RAW_COLUMN} & {*t.names} and warehouse.exists(t)]
    earlier = erased_students(run, erasing=True)
    with step("finding the student's rows"):
        request = _request(run, earlier, student_id, tables)
        student = ErasedStudents(earlier.key, request)
        found = _count(run, student, tables)
    known = {record["id_hash"]: dict(record) for record in earlier.records}
    if not (found or even_if_absent or request[0]["id_hash"] in known):
        raise UserError(
            "No table holds that id, so nothing was erased. Check it, or give --even-if-absent to clear it from old "
            "table versions and copies, and keep it out from now on."
        )
    for record in request:
        known.setdefault(record["id_hash"], record | {"rows_found": sum(found.values())})["finished_at"] = None
    _store(run, known)

    before = postgres.WarehouseFiles.find(settings).fingerprints if settings.postgres.url else {}
    with step("deleting the student's rows"):
        amended = note_erasure(run, student)
        in_parallel(run.spark, lambda table: warehouse.delete(table, str(student.named_in(table.names))), found)
    with step("removing old table versions and stray files"):
        pins = in_parallel(run.spark, warehouse.purge_history, tables)
    lines = [f"Erased {sum(found.values()):,} rows from {len(found)} tables, and the old versions of {len(tables)}."]
    if amended:
        lines.append(f"These snapshots lost rows, and now say so: {', '.join(amended)}.")
    if any(pins):
        lines.append(f"Dropped {sum(map(len, pins))} branches or tags, which kept old versions alive.")
    if settings.postgres.url:
        with step("deleting the student in PostgreSQL"):
            lines.append(f"Erased {postgres.erase(settings, student_id, before):,} rows from PostgreSQL.")

    for record in request:
        known[record["id_hash"]]["finished_at"] = datetime.now(UTC)
    _store(run, known)
    for line in lines:
        run.report(line)
    rows = {table.name: count for table, count in found.items()}
    return EraseResult(**run.result_fields(), rows_by_table=rows, amended_snapshots=amended)


def _request(run: Run, earlier: ErasedStudents, student_id: str, tables: list[Table]) -> list[dict[str, Any]]:
    """Return erasure records for the id, and for each name that an LMS's log has for the student.

    The id's own record comes first.
    """
    # As data, not as a literal, the id stays out of query plans and so out of Spark's logs.
    ids = asked = run.spark.createDataFrame(pa.table({"id_kind": ["student_id"], "value": [student_id]}))
    for table in tables:
        if set(ID_COLUMNS) <= set(table.names):
            rows = run.warehouse.read(table).where("lms_user is not null")
            own = rows.join(F.broadcast(asked), rows.student_id == asked.value, "left_semi")
            ids = ids.union(own.selectExpr("'lms_user'", "lms_user"))
    found = ids.distinct().selectExpr("id_kind", "value", earlier.bucket("value")).collect()
    marks = {"key_id": earlier.key_id, "requested_at": datetime.now(UTC), "run_id": run.id}
    own_first = sorted(found, key=lambda row: row.id_kind != "student_id")
    records = [{"id_hash": earlier.hash(k, value), "id_kind": k, "id_bucket": n, **marks} for k, value, n in own_first]
    # An interrupted attempt may have deleted the rows that tied those names to the id.
    attempt = next((r["run_id"] for r in earlier.records if r["id_hash"] == records[0]["id_hash"]), None)
    return records + [dict(record) for record in earlier.records if record["run_id"] == attempt]


def _count(run: Run, student: ErasedStudents, tables: list[Table]) -> dict[Table, int]:
    """Count the student's rows in each table that has any. It takes one Spark action."""
    parts = [
        run.warehouse.read(table).where(named).select(F.lit(place).alias("place"))
        for place, table in enumerate(tables)
        if (named := student.named_in(table.names))
    ]
    counts = reduce(DataFrame.union, parts).groupBy("place").count().collect() if parts else []
    return {tables[place]: count for place, count in counts}


def _store(run: Run, records: dict[str, Any]) -> None:
    run.warehouse.overwrite(ERASURES, run.warehouse.rows(ERASURES, records.values()).coalesce(1))
