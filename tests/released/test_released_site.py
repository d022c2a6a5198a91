"""A site that the first release made goes on under today's code.

These tests use nothing but the `ew` command, so that no change to the code can call for a change here.
`make_site.py` says what the archive holds. Its students are simulated.
"""

import contextlib
import io
import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet
import pytest

from ewmodels.cli.main import main
from tests.stored_files import holding

pytestmark = pytest.mark.slow

NEWEST_NIGHT, NEXT_NIGHT = "2025-11-20", "2025-11-21"
NIGHTLY = ("course_risk", "risk_reasons", "student_risk", "course_summary", "department_summary", "grade_forecast")
FROZEN = ("term_snapshots", "snapshot_register", "models", "model_files")
INPUTS = ("terms", "courses", "enrollments", "assignments", "submissions", "grades", "students", "activity_windows")
ABOUT_THE_DELIVERY = {"source_file", "delivered"}


class ReleasedSite:
    def __init__(self, folder):
        with tarfile.open(Path(__file__).with_name("site-0.1.0.tar.xz")) as archive:
            archive.extractall(folder)
        self.folder = folder
        self.erased = (folder / "erased.txt").read_text()
        self.ew("relocate")

    def ew(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            assert main(["--config", str(self.folder / "site"), *map(str, arguments)]) == 0, err.getvalue()
        return out.getvalue()

    def sql(self, query):
        return json.loads(self.ew("sql", query, "--format", "json"))

    def file(self, table, part="stored"):
        return self.folder / part / f"{table}.parquet"

    def columns(self, table, part="stored"):
        return pyarrow.parquet.read_schema(self.file(table, part)).names

    def differences(self, table, where="true", without=()):
        """How many rows the table has lost and gained, in the columns that the first release had."""
        columns = ", ".join(f'"{name}"' for name in self.columns(table) if name not in without)
        then, now = (f"select {columns} from {rows} where {where}" for rows in (f"'{self.file(table)}'", table))
        (counts,) = self.sql(
            f"select (select count(*) from ({then} except all {now})) as lost, "
            f"(select count(*) from ({now} except all {then})) as gained"
        )
        return counts["lost"], counts["gained"]


@pytest.fixture(scope="module")
def carried_on(spark, tmp_path_factory):
    """The site after one more night, whose exports still hold the erased student, and after maintenance."""
    site = ReleasedSite(tmp_path_factory.mktemp("released"))
    shutil.copytree(site.folder / "next_day", site.folder / "site", dirs_exist_ok=True)
    # The first release took the first days of this holiday for ordinary ones, and its scores are compared.
    settings = site.folder / "site/ew.toml"
    settings.write_text(settings.read_text() + "\n[ingest]\ncovered_days = [2025-11-19, 2025-11-20]\n")
    site.ew("run", "--as-of", NEXT_NIGHT)
    site.ew("forecast", "--term", "2026SP", "--as-of", NEXT_NIGHT)
    site.ew("maintain")
    return site


def test_every_table_opens_whole(tmp_path):
    site = ReleasedSite(tmp_path)
    tables = [file.stem for file in (tmp_path / "stored").iterdir()]
    assert len(tables) > 30
    assert {table: site.differences(table) for table in tables} == dict.fromkeys(tables, (0, 0))
    assert site.ew("status", "--as-of", NEWEST_NIGHT).startswith("Fresh")


def test_the_same_exports_give_the_same_input_tables(spark, tmp_path):
    site = ReleasedSite(tmp_path)
    site.ew("ingest")
    for table in (*INPUTS, "events"):
        assert site.differences(table, without={*ABOUT_THE_DELIVERY, "audit"}) == (0, 0), table
    groups = "select student_id, json_merge_patch(audit, '{\"email\": null}') from"
    assert site.sql(f"{groups} '{site.file('students')}' except select student_id, json(audit) from students") == []


def test_the_upgrade_removes_personal_columns_from_every_version_and_checks_the_erasure_again(spark, tmp_path):
    site = ReleasedSite(tmp_path)
    (tmp_path / "site/registrar/students.csv").unlink()
    warehouse = tmp_path / "site/warehouse"
    # What that release's erasure could leave behind, where a branch's retention kept a file.
    left = pyarrow.table({"student_id": [site.erased]})
    pyarrow.parquet.write_table(left, warehouse / "ew/enrollments/data/left.parquet")
    assert holding(warehouse, "@example.edu")
    assert "Looked again for 1 erased student" in site.ew("ingest")
    assert holding(warehouse, "@example.edu", site.erased) == []
    assert site.differences("students", without={"audit"}) == (0, 0)


@pytest.mark.parametrize("table", NIGHTLY)
def test_published_nights_stay_identical(carried_on, table):
    assert pyarrow.parquet.read_metadata(carried_on.file(table)).num_rows > 0
    assert carried_on.differences(table, f"as_of <= '{NEWEST_NIGHT}'") == (0, 0)


@pytest.mark.parametrize("table", FROZEN)
def test_snapshots_and_models_stay_identical(carried_on, table):
    assert pyarrow.parquet.read_metadata(carried_on.file(table)).num_rows > 0
    assert carried_on.differences(table) == (0, 0)


def test_the_snapshot_matches_its_checksum(carried_on):
    assert "rows match checksum" in carried_on.ew("snapshot", "verify", "week-4")


def test_the_erased_student_stays_out(carried_on):
    assert carried_on.erased in (carried_on.folder / "site/registrar/students.csv").read_text()
    tables = carried_on.sql(
        "select distinct table_name from information_schema.columns where column_name = 'student_id'"
    )
    assert len(tables) > 10
    for table in (row["table_name"] for row in tables):
        assert carried_on.sql(f"select student_id from {table} where student_id = '{carried_on.erased}'") == [], table


def test_the_old_risk_model_gives_the_same_score_for_the_same_inputs(carried_on):
    columns = carried_on.columns("course_risk", "next_night")
    inputs = columns[columns.index("num_submissions") :]
    same_inputs = " and ".join(f"now.{name} is not distinct from old.{name}" for name in inputs)
    (found,) = carried_on.sql(f"""
        select count(*) as scored, count(*) filter ({same_inputs}) as comparable,
               max(abs(now.risk - old.risk)) filter ({same_inputs}) as gap,
               bool_and(now.model_version = old.model_version) as same_model
        from '{carried_on.file("course_risk", "next_night")}' old
        left join course_risk now using (as_of, student_id, course_id) where as_of = '{NEXT_NIGHT}'""")
    assert found["same_model"] and found["comparable"] > found["scored"] / 2 > 100
    assert found["gap"] < 1e-5


def test_the_old_grade_model_gives_the_same_forecast(carried_on):
    (found,) = carried_on.sql(f"""
        select count(*) as forecasts, count(*) filter (now.model_version = old.model_version) as by_the_same_model,
               max(abs(now.predicted_grade - old.predicted_grade)) as grade_gap,
               max(abs(now.fail_probability - old.fail_probability)) as chance_gap
        from '{carried_on.file("grade_forecast", "next_night")}' old
        left join grade_forecast now using (as_of, term_id, student_id, course_code) where as_of = '{NEXT_NIGHT}'""")
    assert found["by_the_same_model"] == found["forecasts"] > 100
    assert found["grade_gap"] < 1e-3 and found["chance_gap"] < 1e-5
