import csv

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from ewmodels.serving.snapshot_tables import TERM_SNAPSHOTS
from ewmodels.serving.snapshots.checksum import checksum
from tests.college import ANN, BEN, CAT, EVE, FORMULA, ROSTER

slow = pytest.mark.slow


def read_csv(file):
    with file.open(newline="") as text:
        return list(csv.DictReader(text))


def test_a_checksum_ignores_order_and_empty_columns_and_nothing_else():
    def of(**columns):
        return checksum(pa.table(columns), ["id"])

    original = of(id=["a", "bc"], risk=[0.5, None])
    assert of(id=["bc", "a"], added=pa.nulls(2, pa.string()), risk=[None, 0.5]) == original
    changed = [of(id=["ab", "c"], risk=[0.5, None]), of(id=["a", "bc"], risk=[None, 0.5])]
    assert original not in [*changed, of(id=["a", "bc"], risk=[0.5 + 1e-15, None])]


@slow
def test_a_snapshot_copies_risk_inputs_and_forecasts_and_ties_to_the_roster(college):
    columns = "risk, num_missing, adviser_id, fail_probability, forecast_as_of, forecast_courses_at_risk"
    math = "from term_snapshots where snapshot = 'census' and course_id = 'MATH-F' order by student_id"
    assert college.pairs(f"select student_id, {columns} {math}") == [
        (ANN, 0.6, 3, "kim", 0.4, "2025-08-20", 1),
        (BEN, 0.9, 3, "kim", None, None, None),
        (CAT, 0.3, 0, "lee", None, None, None),
    ]
    tie = "select row_count, roster_count, not_on_roster, not_published, model_versions from snapshot_register"
    assert college.pairs(f"{tie} where snapshot = 'census'") == [(5, 5, 0, 0, ["grades-1", "risk-1"])]
    assert "census" in college.ew("snapshot", "list").out


@slow
def test_before_a_term_a_snapshot_holds_its_forecasts(own_college):
    own_college.ew("snapshot", "create", "outlook", "--term", "2026SP", "--as-of", "2025-10-12")
    query = (
        "select student_id, course_code, fail_probability from term_snapshots where snapshot = 'outlook' order by all"
    )
    assert own_college.pairs(query) == [(ANN, "LAW", 0.2), (ANN, "STAT", 0.7), (EVE, "STAT", 0.6)]


@slow
@pytest.mark.parametrize(
    ("name", "term", "as_of", "message"),
    [
        ("CENSUS", "2025FA", "2025-10-05", "never reused"),
        ("../up", "2025FA", "2025-10-05", "letters, digits"),
        ("new", "2025FA", "2025-10-06", "nearest published nights: 2025-10-01, 2025-10-05"),
        ("new", "FALL", "2025-10-05", "2025SP, 2025FA, 2026SP"),
    ],
)
def test_it_refuses_a_used_name_and_a_date_with_nothing_published(own_college, name, term, as_of, message):
    before = own_college.warehouse.version(TERM_SNAPSHOTS)
    outcome = own_college.attempt("snapshot", "create", name, "--term", term, "--as-of", as_of)
    assert outcome.code == 2
    assert message in outcome.err
    assert own_college.warehouse.version(TERM_SNAPSHOTS) == before


@slow
def test_the_census_needs_only_a_date_and_is_taken_once(own_college):
    own_college.configure('[snapshots]\ncensus_dates = {2025FA = "2025-10-05"}')
    assert "No census snapshot is due" in own_college.ew("snapshot", "census", "--as-of", "2025-10-04").out
    assert "5 rows of 2025FA as of 2025-10-05" in own_college.ew("snapshot", "census", "--as-of", "2025-10-07").out
    assert "No census snapshot is due" in own_college.ew("snapshot", "census", "--as-of", "2025-10-08").out


@slow
def test_a_missed_census_night_fails_on_later_days_unless_the_site_began_after_it(own_college):
    def census_on(day):
        own_college.configure(f'[snapshots]\ncensus_dates = {{2025FA = "{day}"}}')
        return own_college.attempt("snapshot", "census", "--as-of", "2025-10-12")

    # The term's published nights are 1, 5 and 12 October.
    missed = census_on("2025-10-03")
    assert missed.code == 2
    assert "`ew run --as-of 2025-10-03` fills that night" in missed.err
    too_early = census_on("2025-09-30")
    assert too_early.code == 0
    assert "No census snapshot of 2025FA" in too_early.out


@slow
def test_each_format_has_the_rows_and_a_codebook_and_a_formula_stays_text(college, tmp_path):
    for form in ("csv", "parquet", "xlsx"):
        college.ew("snapshot", "export", "census", "--out", tmp_path / f"fall.{form}")
    stored = parquet.read_table(tmp_path / "fall.parquet")
    assert checksum(stored, TERM_SNAPSHOTS.key) == college.value(
        "select checksum from snapshot_register where snapshot = 'census'"
    )
    rows = read_csv(tmp_path / "fall.csv")
    assert [(row["student_id"], row["course_id"]) for row in rows] == sorted(ROSTER)
    assert (rows[0]["department"], rows[-1]["program"]) == (f"'{FORMULA}", 'a "b",\nc')
    codebook = read_csv(tmp_path / "fall.codebook.csv")
    assert [entry["name"] for entry in codebook if entry["kind"] == "column"] == list(rows[0])

    book = openpyxl.load_workbook(tmp_path / "fall.xlsx")
    cell = book["data"].cell(2, TERM_SNAPSHOTS.names.index("department") + 1)
    assert (cell.value, cell.data_type) == (FORMULA, "s")
    assert (book["data"].max_row, book["codebook"].max_row) == (len(rows) + 1, len(codebook) + 1)
    assert "exists" in college.attempt("snapshot", "export", "census", "--out", tmp_path / "fall.csv").err


@slow
def test_pseudonyms_are_stable_within_a_study_and_depend_on_the_key(own_college, tmp_path, monkeypatch):
    def students(*study):
        own_college.ew(
            "snapshot", "export", "census", "--out", tmp_path / "p.csv", "--overwrite", "--pseudonyms", *study
        )
        text = (tmp_path / "p.csv").read_text() + (tmp_path / "p.codebook.csv").read_text()
        assert not any(person in text for person in (ANN, BEN, CAT, ",kim,", ",lee,"))
        return [row["student_id"] for row in read_csv(tmp_path / "p.csv")]

    first = students()
    assert students() == first == sorted(first)
    assert len(set(first)) == 3
    assert not set(first) & set(students("another-study"))
    monkeypatch.setenv("EW_PRIVACY_KEY", "k" * 32)
    assert not set(first) & set(students())


@slow
def test_an_aggregate_of_a_tiny_term_withholds_even_its_size(college, tmp_path):
    college.ew("snapshot", "export", "census", "--aggregate", "department", "--out", tmp_path)
    rows = read_csv(tmp_path / "census-by-department.csv")
    assert [(row["row_kind"], row["enrollments"]) for row in rows] == [("suppressed", "")] * 3 + [("total", "")]
    assert "row_count" not in (tmp_path / "census-by-department.codebook.csv").read_text()
