import io
import os
from datetime import UTC, datetime

import pytest

from ewmodels.academic.tables import ENROLLMENTS, STUDENTS
from ewmodels.ingest.reading.parsing import SHIFTED
from ewmodels.privacy.erased import ErasedStudents
from ewmodels.serving.postgres import copy
from ewmodels.warehouse.declaration import all_tables
from ewmodels.warehouse.iceberg import upkeep
from tests.college import ANN, BEN, INPUTS, College, october, rows
from tests.stored_files import holding

ALIAS, FORMER = "lms/user-55501", "temp-55502"
NOON = datetime(2025, 10, 1, 12, tzinfo=UTC)


def erased_as(spark, *ids):
    erased = ErasedStudents(spark, b"k" * 32)
    buckets = erased.buckets([value for _, value in ids])
    records = [
        {"id_kind": kind, "id_hash": erased.hash(kind, value), "id_bucket": bucket}
        for (kind, value), bucket in zip(ids, buckets, strict=True)
    ]
    return ErasedStudents(spark, erased.key, records)


def test_spark_recognises_an_erased_id_whole_and_nothing_like_it(spark):
    erased = erased_as(spark, ("student_id", "Zoë 17"), ("student_id", "4711"), ("lms_user", "99"))
    named, others = [("Zoë 17", None), (None, "99")], [("47110", None), ("99", "4711"), (None, None)]
    frame = spark.createDataFrame(named + others, "student_id string, lms_user string")
    assert [tuple(row) for row in frame.where(f"NOT {erased.named_in(frame.columns)}").collect()] == others
    assert ErasedStudents(spark).named_in(frame.columns) is None


def test_a_quarantined_row_is_not_taken_for_a_students_because_a_score_looks_like_their_id(spark):
    erased = erased_as(spark, ("student_id", "10"), ("student_id", "Zoë 17"), ("former_id", "470011"))
    theirs = [
        ("10", "bad date", '{"score":"7"}'),
        (" Ann", SHIFTED, '{"student_id":" Ann","course_id":"10"}'),
        ("21", SHIFTED, '{"line":"x\\tZoë 17\\ty"}'),
        (None, "bad date", '{"actor":"mailto:470011@example.edu"}'),
    ]
    others = [
        ("21", "bad date", '{"score":"10","submitted_at":"2025-10-45"}'),
        ("21", SHIFTED, '{"score":"10"}'),
        (None, "no student", '{"score":"10"}'),
        ("21", "bad date", '{"assignment_id":"470011"}'),
        (None, "bad date", '{"score":"1470011"}'),
        (None, None, None),
    ]
    rows = spark.createDataFrame(theirs + others, "student_id string, problem string, record string")
    kept = erased.with_mentions(rows, spark.createDataFrame([("21",)], "student_id string")).where("not erased")
    assert sorted((row[:3] for row in kept.collect()), key=str) == sorted(others, key=str)


@pytest.mark.slow
def test_erasing_a_short_id_lets_no_refused_file_through(site):
    site.write("terms.csv", "term_id,start_date,end_date\nFA,2025-08-25,2025-12-12\n")
    site.write("courses.csv", "course_id,term_id,course_code\nc,FA,C\n")
    site.write("enrollments.csv", "student_id,course_id\n" + "".join(f"{n},c\n" for n in range(1, 31)))
    site.write("assignments.csv", "assignment_id,course_id,due_at,points\na,c,2025-09-10,10\n")

    def submissions(name, *unreadable):
        lines = (f"{n},a,{'soon' if n in unreadable else '2025-09-09'},10\n" for n in range(1, 31))
        site.write(name, "student_id,assignment_id,submitted_at,score\n" + "".join(lines))

    submissions("submissions_1.csv", 10, 21, 22)
    site.init("timezone=UTC").ew("ingest")
    site.ew("erase", "10", "--yes")
    assert site.value("select list(student_id order by student_id) from quarantine") == ["21", "22"]
    submissions("submissions_2.csv", *range(11, 31))
    assert "20 of 30 rows cannot be used" in site.attempt("ingest").err


@pytest.mark.slow
def test_nothing_is_erased_unasked_or_for_an_unknown_id(own_college, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("erase\n"))
    unasked, unknown = own_college.attempt("erase", ANN), own_college.attempt("erase", "ann", "--yes")
    assert (unasked.code, unknown.code) == (2, 2)
    assert "term_snapshots" in unasked.err
    assert "--even-if-absent" in unknown.err
    assert own_college.value("select count(*) from erasures") == 0


@pytest.mark.slow
def test_an_interrupted_erasure_resumes_and_leaves_the_id_in_no_file(spark, tmp_path, postgres, monkeypatch):
    # A row in each table that could name a student, including any that is declared later.
    own = {"student_id": ANN, "lms_user": ALIAS, "day": october(1), "occurred_at": NOON}
    filled = {*College.FILLED, "term_snapshots", *(table.name for table in copy.FOR_BI)}
    tables = {name: [own] for name, table in all_tables().items() if "student_id" in table.names and name not in filled}
    tables["leaving_risk"] = [own | {"as_of": october(12), "leave_probability": 0.1, "run_id": "run-1"}]
    tables["former_ids"] = [own | {"former_id": FORMER, "course_id": "MATH-F", "run_id": "run-0"}]
    tables["held_events"] = [own | {"student_id": None}, own | {"student_id": None, "lms_user": "lms/other"}]
    tables["quarantine"] += rows("record", (f'{{"line":"broken,{ANN},x"}}',), (f'{{"line":"broken,{BEN},x"}}',))
    site = College(tmp_path).fill(**tables)
    monkeypatch.setenv("EW_POSTGRES_PASSWORD", postgres.password)
    site.configure(f'[postgres]\nurl = "{postgres.create_database("erasure", owner="loader")}"')
    site.publish()
    site.ew("snapshot", "create", "census", "--term", "2025FA", "--as-of", "2025-10-12")

    # What others may leave behind: a tag, retention on the main branch, bounds in a manifest, a crashed run's
    # file, and a row policy that hides every row from the table's owner.
    enrollments, students = site.warehouse.iceberg(ENROLLMENTS), site.warehouse.iceberg(STUDENTS)
    enrollments.manageSnapshots().createTag("audit", enrollments.currentSnapshot().snapshotId()).commit()
    bounds = students.updateProperties().set("write.metadata.metrics.column.student_id", "full")
    bounds.remove("write.parquet.stats-enabled.column.student_id").commit()
    site.put(students=site.sql("from students"))
    site.put(students=site.sql("from students"))
    site.warehouse.iceberg(STUDENTS).manageSnapshots().setMinSnapshotsToKeep("main", 10).commit()
    with postgres.connect("erasure") as database:
        database.execute("alter table ew.course_risk enable row level security, force row level security")
    original = next(file for file in holding(site.warehouse_folder, ANN) if file.suffix == ".parquet")
    original.with_name("orphan.parquet").write_bytes(original.read_bytes())
    assert {file.suffix for file in holding(site.warehouse_folder, ANN)} == {".parquet", ".avro"}
    others = {
        name: f"select count(*) from {name} where student_id != '{ANN}'"
        for name, table in all_tables().items()
        if "student_id" in table.names
    }
    kept = {name: site.value(query) for name, query in others.items()}

    def disk_full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "forget_history", disk_full)
        patch.delenv("EW_DEBUG", raising=False)
        assert "The disk is full" in site.attempt("erase", ANN, "--yes").err
    assert site.value("select count(finished_at) from erasures") == 0
    assert holding(site.warehouse_folder, ANN)

    monkeypatch.setattr("sys.stdin", io.StringIO(f"{ANN}\n"))
    outcome = site.ew("erase", "-", "--yes")
    assert holding(site.warehouse_folder, ANN, ALIAS, FORMER, (site.folder / "ew.key").read_text().strip()) == []
    assert ANN not in outcome.out + outcome.err
    assert all(words in outcome.out for words in ("source exports", "exported snapshots", "trained weights"))
    assert {name: site.value(query) for name, query in others.items()} == kept
    assert (site.value("select lms_user from held_events"), site.value("select count(*) from quarantine")) == (
        "lms/other",
        1,
    )
    assert site.pairs("select count(*), count(finished_at) from erasures") == [(3, 3)]

    amended = "select row_count, erased_rows, checksum != original_checksum from snapshot_register"
    assert site.pairs(amended) == [(3, 2, True)]
    assert "Erasure has removed 2 more" in site.ew("snapshot", "verify").out
    with postgres.connect("erasure") as database:
        for table in [*(f"ew.{table.name}" for table in copy.FOR_BI), "pg_stats"]:
            assert ANN not in repr(database.execute(f"select t::text from {table} t").fetchall())
        assert database.execute("select count(*) from ew.student_risk_current").fetchone() == (3,)
        assert database.execute("select relname from pg_class where relforcerowsecurity").fetchall() == [
            ("course_risk",)
        ]

    # The old export is read again, with a row that would be quarantined.
    site.write("enrollments.csv", f"student_id,course_id,final_score\n{ANN},ART-F,\n{ANN},BIO-S,oops\n{BEN},ART-F,\n")
    site.write("terms.csv", "term_id,start_date,end_date\n2025FA,2025-08-25,2025-12-12\n")
    site.write("courses.csv", "course_id,term_id,course_code\nART-F,2025FA,ART\n")
    key = (site.folder / "ew.key").rename(site.folder / "lost")
    assert "Restore that key" in site.attempt("ingest").err
    key.rename(site.folder / "ew.key")
    site.ew("ingest")
    assert site.value(f"select count(*) from enrollments where student_id = '{BEN}' and course_id = 'ART-F'") == 1
    assert site.pairs("select rows_read, left_out from file_counts where table_name = 'enrollments'") == [(3, 2)]
    assert holding(site.warehouse_folder, ANN) == []


@pytest.mark.slow
def test_an_erasure_fails_while_files_that_it_may_not_delete_hold_the_student(own_college):
    site, spark = own_college, own_college.warehouse.spark
    enrollments, students = site.warehouse.name(ENROLLMENTS), site.warehouse.name(STUDENTS)
    spark.sql(f"ALTER TABLE {enrollments} SET TBLPROPERTIES ('gc.enabled' = 'false')")
    # A renamed table keeps its folder, which the next `students` then shares.
    spark.sql(f"ALTER TABLE {students} RENAME TO ew.students_of_2024")
    del site.warehouse
    site.put(students=INPUTS["students"])
    for file in (site.warehouse_folder / "ew/students").rglob("*"):
        os.utime(file, (0, 0))

    refused = site.attempt("erase", ANN, "--yes")
    assert refused.code == 2 and "still in old files of `enrollments`, `students`" in refused.err
    assert "gc.enabled" in refused.err and site.value("select count(finished_at) from erasures") == 0
    spark.sql(f"ALTER TABLE {enrollments} SET TBLPROPERTIES ('gc.enabled' = 'true')")
    refused = site.attempt("maintain")
    assert refused.code == 2 and "as when a table was renamed" in refused.err
    assert len(spark.table(f"{students}_of_2024").collect()) == 3

    spark.sql(f"DROP TABLE {students}_of_2024 PURGE")
    assert "none is left" in site.ew("maintain").out
    assert holding(site.warehouse_folder, ANN) == []
