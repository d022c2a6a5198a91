import shutil
from dataclasses import replace

import pytest

from ewmodels.academic.tables import STUDENTS, TERMS
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.tables import RUNS
from ewmodels.runtime import session
from ewmodels.warehouse.access import open_warehouse
from tests.campus import FIRST_NIGHT, Campus

pytestmark = pytest.mark.slow


def warehouse_of(site):
    return open_warehouse(session.start(site.settings), site.settings)


def files_of(site):
    return {file: file.read_bytes() for file in (site.folder / "warehouse").rglob("*") if file.is_file()}


def test_a_new_column_reaches_an_existing_table_and_its_rows_stay(site):
    older = replace(STUDENTS, columns=tuple(column for column in STUDENTS.columns if column.name != "adviser_id"))
    site.init().settings.warehouse.path.mkdir()
    warehouse = warehouse_of(site)
    warehouse.append(older, warehouse.rows(older, [{"student_id": "a", "program": "Law"}]))
    query = "select student_id, adviser_id, program from students order by all"
    old_row = {"student_id": "a", "adviser_id": None, "program": "Law"}
    assert site.sql(query) == [old_row]

    warehouse, new_row = warehouse_of(site), {"student_id": "b", "adviser_id": "T1", "program": "Art"}
    warehouse.append(STUDENTS, warehouse.rows(STUDENTS, [new_row]))
    assert site.sql(query) == [old_row, new_row]
    assert warehouse.iceberg(STUDENTS).properties()["write.parquet.stats-enabled.column.adviser_id"] == "false"


def test_a_warehouse_of_a_newer_format_is_refused_by_writers_and_readers(campus):
    warehouse = warehouse_of(campus)
    warehouse.spark.sql(f"ALTER TABLE {warehouse.name(RUNS)} SET TBLPROPERTIES ('ewmodels.format' = '99')")
    before = files_of(campus)
    for command in ("ingest", "status"):
        outcome = campus.attempt(command)
        assert outcome.code == 2 and "has format 99" in outcome.err and "Upgrade ewmodels" in outcome.err
    assert files_of(campus) == before


def test_a_copy_is_refused_until_relocated_and_then_leaves_the_original_alone(first_night, tmp_path):
    original = files_of(first_night)
    copy = Campus(shutil.copytree(first_night.folder, tmp_path / "a copy"))
    for command in ("ingest", "status"):
        outcome = copy.attempt(command)
        assert outcome.code == 2 and "Run `ew relocate`" in outcome.err

    assert copy.ew("relocate").out.startswith("Relocated")
    assert copy.ew("relocate").out.startswith("Nothing")
    warehouse = warehouse_of(copy)
    assert warehouse.nights(COURSE_RISK) == {FIRST_NIGHT: first_night.value("select run_id from runs")}
    warehouse.overwrite(TERMS, warehouse.rows(TERMS, []))
    warehouse.iceberg(TERMS).expireSnapshots().expireOlderThan(2**62).commit()
    assert copy.value("select count(*) from terms") == 0
    assert files_of(first_night) == original


def test_a_moved_warehouse_keeps_every_row_even_if_relocating_was_interrupted(campus, tmp_path):
    contents = campus.contents()
    moved = Campus(campus.folder.rename(tmp_path / "moved"))
    data = next(moved.folder.glob("warehouse/ew/runs/data/*.parquet"))
    aside = data.rename(tmp_path / "aside")
    outcome = moved.attempt("relocate")
    assert outcome.code == 2 and f"{data} is missing" in outcome.err

    aside.rename(data)
    moved.ew("relocate")
    assert moved.contents() == contents
