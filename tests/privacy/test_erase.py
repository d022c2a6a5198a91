import contextlib
import io
import sqlite3
from datetime import UTC, datetime

import pytest
from pyarrow import parquet
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO

from ewmodels.academic.tables import ENROLLMENTS, STUDENTS
from ewmodels.privacy.erased import ErasedStudents
from ewmodels.serving.postgres import copy
from ewmodels.warehouse.declaration import all_tables
from ewmodels.warehouse.iceberg import upkeep
from tests.college import ANN, BEN, College, october, rows

ALIAS = "lms/user-55501"
NOON = datetime(2025, 10, 1, 12, tzinfo=UTC)


def decoded(file):
    """All that a file holds, as text: its values, its metadata and its raw bytes."""
    text = file.read_bytes().decode("latin-1")
    if text.startswith("PAR1"):
        content = parquet.ParquetFile(file)
        text += repr(content.read().to_pylist()) + repr(content.metadata.to_dict())
    elif text.startswith("Obj\x01"):
        with AvroFile(PyArrowFileIO().new_input(str(file))) as records:
            text += repr(list(records))
    elif text.startswith("SQLite"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            text += "".join(database.iterdump())
    else:
        assert file.name.endswith((".metadata.json", ".crc", "lock")), f"cannot decode {file}"
    return text


def holding(site, *texts):
    files = [file for file in site.settings.warehouse.path.rglob("*") if file.is_file()]
    return [file for file in files if any(map(decoded(file).__contains__, texts))]


def test_spark_recognises_an_erased_id_whole_and_nothing_like_it(spark):
    erased = ErasedStudents(b"k" * 32)
    ids = [("student_id", "Zoë 17"), ("student_id", "4711"), ("lms_user", "99")]
    buckets = spark.createDataFrame(ids, "kind string, value string").selectExpr(erased.bucket("value")).collect()
    records = [
        {"id_kind": kind, "id_hash": erased.hash(kind, value), "id_bucket": bucket}
        for (kind, value), (bucket,) in zip(ids, buckets, strict=True)
    ]
    named = [
        ("Zoë 17", None, None),
        (None, "99", None),
        (None, None, '{"line":"x\\tZoë 17\\ty"}'),
        ("shifted", None, '{"actor":"mailto:4711@example.edu"}'),
    ]
    others = [("47110", None, '{"score":"14711"}'), ("99", "4711", None), (None, None, None)]
    frame = spark.createDataFrame(named + others, "student_id string, lms_user string, record string")
    kept = frame.where(f"NOT {ErasedStudents(erased.key, records).named_in(frame.columns)}")
    assert [tuple(row) for row in kept.collect()] == others
    assert erased.named_in(frame.columns) is None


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
    tables["held_events"] = [own | {"student_id": None}, own | {"student_id": None, "lms_user": "lms/other"}]
    tables["quarantine"] += rows("record", (f'{{"line":"broken,{ANN},x"}}',), (f'{{"line":"broken,{BEN},x"}}',))
    site = College(tmp_path).fill(**tables)
    monkeypatch.setenv("EW_POSTGRES_PASSWORD", postgres.password)
    site.configure(f'[postgres]\nurl = "{postgres.create_database("erasure")}"')
    site.publish()
    site.ew("snapshot", "create", "census", "--term", "2025FA", "--as-of", "2025-10-12")

    # What others may leave behind: a tag, bounds in a manifest, and a crashed run's file.
    enrollments, students = site.warehouse.iceberg(ENROLLMENTS), site.warehouse.iceberg(STUDENTS)
    enrollments.manageSnapshots().createTag("audit", enrollments.currentSnapshot().snapshotId()).commit()
    bounds = students.updateProperties().set("write.metadata.metrics.column.student_id", "full")
    bounds.remove("write.parquet.stats-enabled.column.student_id").commit()
    site.put(students=site.sql("from students"))
    original = next(file for file in holding(site, ANN) if file.suffix == ".parquet")
    original.with_name("orphan.parquet").write_bytes(original.read_bytes())
    assert {file.suffix for file in holding(site, ANN)} == {".parquet", ".avro"}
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
    assert holding(site, ANN)

    monkeypatch.setattr("sys.stdin", io.StringIO(f"{ANN}\n"))
    outcome = site.ew("erase", "-", "--yes")
    assert holding(site, ANN, ALIAS, (site.folder / "ew.key").read_text().strip()) == []
    assert ANN not in outcome.out + outcome.err
    assert all(words in outcome.out for words in ("source exports", "exported snapshots", "trained weights"))
    assert {name: site.value(query) for name, query in others.items()} == kept
    assert (site.value("select lms_user from held_events"), site.value("select count(*) from quarantine")) == (
        "lms/other",
        1,
    )
    assert site.pairs("select count(*), count(finished_at) from erasures") == [(2, 2)]

    amended = "select row_count, erased_rows, checksum != original_checksum from snapshot_register"
    assert site.pairs(amended) == [(3, 2, True)]
    assert "Erasure has removed 2 more" in site.ew("snapshot", "verify").out
    with postgres.connect("erasure") as database:
        for table in [*(f"ew.{table.name}" for table in copy.FOR_BI), "pg_stats"]:
            assert ANN not in repr(database.execute(f"select t::text from {table} t").fetchall())
        assert database.execute("select count(*) from ew.student_risk_current").fetchone() == (3,)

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
    assert holding(site, ANN) == []
