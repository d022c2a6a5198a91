from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from ewmodels.simulator import MEDIUM, PASS_MARK, TIMEZONE, TINY, TRANSCRIPTS, simulate, write_tables


@pytest.fixture(scope="module")
def demo():
    return simulate(MEDIUM)


def frames(college, before=None):
    return {name: table.to_pandas() for name, table in college.tables(before).items()}


def events(college, **when):
    return pd.concat(table.to_pandas().astype({"course_id": str}) for _, table in college.events(**when))


def test_the_seed_decides_everything():
    assert simulate(TINY, seed=1).tables() == simulate(TINY, seed=1).tables() != simulate(TINY, seed=2).tables()
    assert list(simulate(TINY).events()) == list(simulate(TINY).events())


def test_keys_are_unique(demo):
    tables = frames(demo)
    assert not tables["enrollments"].duplicated(["student_id", "course_id", "enrolled_at"]).any()
    assert not tables["submissions"].duplicated(["student_id", "assignment_id"]).any()
    assert tables["assignments"].assignment_id.is_unique


def test_about_a_quarter_fail_or_withdraw(demo):
    shares = frames(demo)["enrollments"].outcome.value_counts(normalize=True)
    assert 0.25 < shares["fail"] + shares["withdrawn"] < 0.30


def test_early_marks_predict_the_outcome_only_in_part(demo):
    early = frames(demo, demo.today)
    work = early["submissions"].merge(early["assignments"], on="assignment_id")
    marks = (work.score / work.points_possible).groupby([work.student_id, work.course_id]).mean().rename("mark")
    ended = frames(demo)["enrollments"].join(marks, on=["student_id", "course_id"]).dropna(subset="mark")
    ended = ended[ended.course_id.str.endswith(demo.terms[-1].term_id)]
    assert 0.7 < roc_auc_score(ended.outcome == "pass", ended.mark) < 0.92


def test_prerequisites_are_passed_first_and_only_failures_are_retaken(demo):
    needs = {
        code: demo.catalogue.code[p]
        for code, p in zip(demo.catalogue.code, demo.catalogue.prerequisite, strict=True)
        if p >= 0
    }
    grades = frames(demo)["grades"].query("credits > 0")
    passed = set()
    for term in sorted(demo.terms + demo.short_terms, key=lambda term: term.start):
        rows = list(grades[grades.term_id == term.term_id].itertuples())
        assert all((row.student_id, needs[row.course_code]) in passed for row in rows if row.course_code in needs)
        assert not any((row.student_id, row.course_code) in passed for row in rows)
        passed |= {
            (row.student_id, row.course_code) for row in rows if row.grade != "W" and int(row.grade) >= PASS_MARK
        }
    assert grades.course_code.isin(needs).any()
    assert grades.duplicated(["student_id", "course_code"]).any()


def test_a_cut_holds_no_later_fact(demo):
    cut = pd.Timestamp(demo.today, tz=TIMEZONE)
    tables = frames(demo, demo.today)
    for table in tables.values():
        for column in {"enrolled_at", "dropped_at", "posted_at", "submitted_at"} & set(table):
            assert table[column].max() < cut
    for name, column in (("submissions", "score"), ("enrollments", "outcome"), ("grades", "grade")):
        assert (tables[name][column].isna() == tables[name].posted_at.isna()).all()
    assert (tables["grades"].term_id == demo.coming.term_id).any()


def test_activity_follows_the_clock_the_week_and_the_holiday(demo):
    term = demo.terms[-1]
    local = events(demo, since=term.start).occurred_at.dt.tz_convert(TIMEZONE)
    hours, days = local.dt.hour.value_counts(), local.dt.date.value_counts()
    assert hours[14] > 5 * hours[5]
    assert (local.dt.day_of_week == 1).sum() > 1.3 * (local.dt.day_of_week == 5).sum()
    assert days[term.day(term.holiday.start)] < days[term.day(term.holiday.start - 7)] / 2
    assert local.min().utcoffset() != local.max().utcoffset()


def test_nobody_clicks_after_dropping(demo):
    last = (
        events(demo, since=demo.terms[-1].start).groupby(["student_id", "course_id"], observed=True).occurred_at.max()
    )
    dropped = (
        frames(demo)["enrollments"]
        .drop_duplicates(["student_id", "course_id"], keep="last")
        .join(last, on=["student_id", "course_id"])
        .dropna(subset=["dropped_at", "occurred_at"])
    )
    assert len(dropped) > 20
    assert (dropped.occurred_at < dropped.dropped_at).all()


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_further_day_adds_one_file_and_touches_no_other(tmp_path, format):
    college = simulate(TINY)
    write_tables(college, tmp_path, before=college.today, format=format)
    first = {path.name: path.stat().st_mtime_ns for path in (tmp_path / "events").iterdir()}
    write_tables(college, tmp_path, before=college.today + timedelta(days=1), format=format)
    second = {path.name: path.stat().st_mtime_ns for path in (tmp_path / "events").iterdir()}
    assert [name for name, _ in second.items() - first.items()] == [f"{college.today}.{format}"]


def test_a_file_holds_one_local_day_even_when_the_clocks_change(tmp_path):
    write_tables(simulate(TINY), tmp_path, only=["events"])
    table = pq.read_table(tmp_path / "events" / "2025-11-02.parquet")
    assert table.schema.field("student_id").type == pa.string()
    assert set(table.to_pandas().occurred_at.dt.tz_convert(TIMEZONE).dt.date) == {date(2025, 11, 2)}


def test_transcripts_alone_have_no_lms_tables(tmp_path):
    write_tables(simulate(replace(TRANSCRIPTS, students=200)), tmp_path)
    assert {path.stem for path in tmp_path.iterdir()} == {"terms", "grades", "students"}
