"""Erases a student from every table that the declarations say could name one, and from every copy within reach.

The record commits first, which keeps the student out of any later ingest. Every step after it can be repeated, so
running the command again finishes an interrupted erasure. It counts as finished only when a last search finds nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from ewmodels.errors import UserError
from ewmodels.ingest.tables import FORMER_IDS, LMS_IDENTITIES, QUARANTINE
from ewmodels.privacy.erased import ErasedStudents, Record, erased_students, store_records
from ewmodels.privacy.person import Ids, count_former_ids, ids_of, own_former_ids
from ewmodels.privacy.search import Search
from ewmodels.privacy.snapshots import note_erasure
from ewmodels.privacy.tables import FORMER
from ewmodels.progress import step
from ewmodels.results import EraseResult
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize
from ewmodels.runtime.threads import in_parallel
from ewmodels.serving.postgres import copy as postgres
from ewmodels.serving.postgres.erasure import erase_in_copy
from ewmodels.serving.worklist.files import default_folder, refresh_folder, remove_lists
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.reader import Reader

UNFINISHED = "The erasure is not finished. When that is put right, run `ew maintain` or erase the student again."


def erase(run: Run, student_id: str, even_if_absent: bool) -> EraseResult:
    earlier = erased_students(run, erasing=True)
    known = {record["id_hash"]: record for record in earlier.records}
    with step("finding the student's rows"):
        attempt = known.get(earlier.hash("student_id", student_id))
        ids = ids_of(run.settings, student_id, erased_before=bool(attempt))
        request = _records(run, earlier, ids)
        # An interrupted attempt may have deleted the rows that tied the other ids to this one.
        request += [record for record in earlier.records if attempt and record["run_id"] == attempt["run_id"]]
        search = Search(run, replace(earlier, records=request))
        found = search.count(search.tables)
    if not (found or even_if_absent or attempt):
        raise UserError(
            "No table holds that id, so nothing was erased. Check it, or give --even-if-absent to clear it from old "
            "table versions and copies, and keep it out from now on."
        )
    new = {"rows_found": sum(found.values())} | ({"run_id": attempt["run_id"]} if attempt else {})
    request = [known.get(record["id_hash"], {**record, **new}) for record in request]
    _warn_of_shared_ids(run, [ids[0][1]], sum(kind == FORMER for kind, _ in ids))
    amended = _carry_out(run, earlier, request, search, found, search.tables)
    if former := len({record["id_hash"] for record in request if record["id_kind"] == FORMER}):
        run.report(f"That includes the rows under {former} former id(s) of the student.")
    run.report("A last search found the student in no table, old version or copy.")
    rows = {table.name: count for table, count in found.items()}
    return EraseResult(**run.result_fields(), rows_by_table=rows, amended_snapshots=amended)


def finish_erasures(run: Run) -> None:
    """Finish each erasure that is marked as unfinished. Only a table that still holds a student loses its history."""
    earlier = erased_students(run)
    if not (request := [record for record in earlier.records if record["finished_at"] is None]):
        return
    with step("looking for erased students again"):
        changes = run.warehouse.read(FORMER_IDS).where(
            Search(run, replace(earlier, records=request)).condition(FORMER_IDS)
        )
        students = [row.student_id for row in changes.select("student_id").distinct().collect()]
        former = own_former_ids(Reader(run.settings), students, erased_before=True) if students else []
        if students:
            _warn_of_shared_ids(run, students, len(former))
        known = {record["id_hash"] for record in earlier.records}
        added = _records(run, earlier, [(FORMER, own) for own in former])
        request += [record for record in added if record["id_hash"] not in known]
        search = Search(run, replace(earlier, records=request))
        found = search.count(search.tables)
        holding = [table for table in search.tables if table in found or search.in_old_files(table)]
    _carry_out(run, earlier, request, search, found, holding)
    students_erased = sum(record["id_kind"] == "student_id" for record in request)
    run.report(f"Looked again for {students_erased:,} erased student(s), and none is left in any table or copy.")


def release_former_ids(run: Run, erased: ErasedStudents) -> None:
    """Stop keeping out an erased student's former id once an LMS has given it to someone else."""
    if taken := erased.is_id("student_id", (FORMER,)):
        ids = run.warehouse.read(LMS_IDENTITIES).where(taken).select("student_id").distinct().collect()
        if hashes := {erased.hash(FORMER, row.student_id) for row in ids}:
            store_records(run, [record for record in erased.records if record["id_hash"] not in hashes])


def _warn_of_shared_ids(run: Run, current_ids: list[str], own: int) -> None:
    if (shared := count_former_ids(Reader(run.settings), current_ids) - own) > 0:
        run.warn(
            f"{shared:,} former id(s) may belong to someone else as well, so under those only the scores from the "
            "student's own time are erased. If such an id was never anyone else's, erase it too."
        )


def _records(run: Run, erased: ErasedStudents, ids: Ids) -> list[Record]:
    marks = {"key_id": erased.key_id, "requested_at": datetime.now(UTC), "run_id": run.id}
    buckets = erased.buckets([value for _, value in ids]) if ids else []
    return [
        {"id_hash": erased.hash(kind, value), "id_kind": kind, "id_bucket": bucket, **marks}
        for (kind, value), bucket in zip(ids, buckets, strict=True)
    ]


def _carry_out(
    run: Run,
    earlier: ErasedStudents,
    request: Sequence[Record],
    search: Search,
    found: dict[Table, int],
    purged: list[Table],
) -> list[str]:
    """Delete the rows in `found` and the history of `purged`, and return the snapshots that lost rows."""
    settings = run.settings
    store_records(run, [*earlier.records, *({**record, "finished_at": None} for record in request)])
    before = postgres.WarehouseFiles.find(settings).fingerprints if settings.postgres.url else {}
    amended = note_erasure(run, search)
    # The link between a person's ids goes last, since another attempt would need it.
    pins = _remove(run, search, found, [table for table in purged if table is not FORMER_IDS])
    lines = [f"Erased {sum(found.values()):,} rows from {len(found)} tables, and the old versions of {len(purged)}."]
    if settings.postgres.url:
        with step("deleting the student in PostgreSQL"):
            try:
                lines.append(f"Erased {erase_in_copy(settings, search, before):,} rows from PostgreSQL.")
            except UserError as error:
                raise type(error)(f"{error} {UNFINISHED}") from None
    remove_lists(default_folder(settings))
    lines += filter(None, [refresh_folder(settings)])
    pins += _remove(run, search, found, [table for table in purged if table is FORMER_IDS])
    store_records(run, [*earlier.records, *({**record, "finished_at": datetime.now(UTC)} for record in request)])
    if amended:
        lines.append(f"These snapshots lost rows, and now say so: {', '.join(amended)}.")
    if pins:
        lines.append(f"Dropped {len(pins)} branches or tags, which kept old versions alive.")
    for line in lines:
        run.report(line)
    return amended


def _remove(run: Run, search: Search, found: dict[Table, int], tables: list[Table]) -> list[str]:
    """Delete the students from these tables and their history, and return the branches and tags that had to go."""
    warehouse, holding = run.warehouse, [table for table in tables if table in found]

    def delete(table: Table) -> None:
        if table is QUARANTINE:
            warehouse.overwrite(table, materialize(search.marked(table, warehouse.read(table)).where("not erased")))
        else:
            warehouse.delete(table, search.condition(table))

    if not tables:
        return []
    with step("deleting the student's rows, old table versions and stray files"):
        in_parallel(run.spark, delete, holding)
        pins = in_parallel(run.spark, warehouse.purge_history, tables)
    with step("looking for the student again"):
        for table in search.count(tables):
            raise UserError(
                f"Table `{table.name}` has the student again, as if another engine writes to it. {UNFINISHED}"
            )
        causes = dict(zip(tables, in_parallel(run.spark, search.in_old_files, tables), strict=True))
        if left := [table for table in tables if causes[table]]:
            names = ", ".join(f"`{table.name}`" for table in left)
            raise UserError(
                f"The student is still in old files of {names}. As for `{left[0].name}`: {causes[left[0]]} {UNFINISHED}"
            )
    return [name for names in pins for name in names]
