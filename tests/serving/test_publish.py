from datetime import date

import pytest

from ewmodels.errors import CheckFailed
from ewmodels.warehouse.stamps import Rewrite, first_change, nights_stamp
from tests.college import ANN, BEN, CAT, DAN, EVE, FORMULA, INPUTS, College, night, october

pytestmark = pytest.mark.slow


def test_the_list_rolls_both_models_up_to_one_row_a_student(college):
    columns = "student_id, courses, courses_at_risk, max_risk, worst_course_id, forecast_courses_at_risk"
    assert college.pairs(f"select {columns}, forecast_worst_course from student_risk_current order by 1") == [
        (ANN, 2, 2, 0.8, "HIST-F", 1, "STAT"),
        (BEN, 1, 1, 0.9, "MATH-F", None, None),
        (CAT, 2, 0, 0.3, "MATH-F", None, None),
        (EVE, 0, 0, None, None, 1, "STAT"),
    ]


def test_students_are_ranked_within_their_advisers_caseload(college):
    ranks = college.pairs("select adviser_id, caseload_rank, student_id from student_risk_current order by all")
    assert ranks == [("kim", 1, BEN), ("kim", 2, ANN), ("lee", 1, CAT), (None, 1, EVE)]


def test_flagged_since_restarts_after_a_clear_night_and_with_a_new_term(college):
    found = college.pairs("select student_id, flagged_since, newly_at_risk from student_risk_current where at_risk")
    assert sorted(found) == [(ANN, "2025-10-01", False), (BEN, "2025-10-12", True)]


def test_a_night_has_the_forecast_that_stood_then_and_only_for_the_next_term(college):
    query = f"select as_of, max_fail_probability from student_risk where student_id = '{ANN}' order by 1"
    assert college.pairs(query) == [
        ("2025-05-01", None),
        ("2025-10-01", None),
        ("2025-10-05", 0.1),
        ("2025-10-12", 0.7),
    ]
    assert college.pairs("select distinct as_of, term_id from grade_forecast_current") == [("2025-10-10", "2026SP")]


def test_summaries_tie_to_the_scores(college):
    counts = "enrollments, enrollments_at_risk, enrollments_unscored"
    last = "where as_of = '2025-10-12' order by 1"
    assert college.pairs(f"select course_id, {counts}, round(mean_risk, 2) from course_summary {last}") == [
        ("ART-F", 1, 0, 1, None),
        ("HIST-F", 1, 1, 0, 0.8),
        ("MATH-F", 3, 2, 0, 0.6),
    ]
    assert college.pairs(f"select department, students, students_at_risk from department_summary {last}") == [
        (FORMULA, 1, 1),
        ("Science", 3, 2),
        ("Unassigned", 1, 0),
    ]


def test_outcomes_cover_leavers_and_follow_the_registrar(college):
    columns = "student_id, outcome, outcome_known_on, first_scored_on, first_flagged_on, days_of_warning"
    assert college.pairs(f"select {columns} from enrollment_outcomes where outcome is not null order by 1") == [
        (ANN, "fail", "2025-05-10", "2025-05-01", "2025-05-01", 8),
        (BEN, "pass", "2025-05-10", "2025-05-01", None, None),
        (DAN, "withdrawn", "2025-09-10", None, None, None),
    ]
    assert college.value("select count(*) from enrollment_outcomes") == len(INPUTS["enrollments"])


def test_dimensions_hold_every_student_and_order_terms_by_date(college):
    assert college.pairs("select student_id from dim_student order by 1") == [(ANN,), (BEN,), (CAT,), (DAN,), (EVE,)]
    assert college.pairs("select term_id from dim_term order by term_order") == [("2025SP",), ("2025FA",), ("2026SP",)]
    art = college.pairs("select title, department, end_date from dim_course where course_id = 'ART-F'")
    assert art == [("ART", "Unassigned", "2025-12-12")]


def test_status_is_fresh_after_a_publish_of_scores_that_no_finished_run_recorded(college):
    assert college.value("select count(*) from runs where command in ('run', 'score')") == 0
    status = college.attempt("status", "--as-of", october(12))
    assert (status.code, status.out.splitlines()[0]) == (0, "Fresh: the tables are as of 2025-10-12.")
    assert "not published" not in status.out


def test_publishing_again_writes_nothing(own_college):
    before = own_college.versions()
    assert own_college.publish().summary[0] == "Already published as of 2025-10-12: 4 students."
    assert own_college.versions() == before


@pytest.mark.parametrize(
    ("published", "expected"),
    [
        ({1: "a", 2: "b", 3: "c"}, october(3)),
        ({1: "a", 2: "again"}, october(2)),
        ({1: "a"}, october(2)),
        ({1: "again", 2: "b"}, None),
        ({2: "b"}, None),
    ],
)
def test_a_stamp_tells_the_first_night_that_changed(published, expected):
    stamp = nights_stamp({october(1): "a", october(2): "b"})
    assert first_change(stamp, {october(day): run for day, run in published.items()}) == expected


def test_the_tables_follow_a_term_through_a_crash_a_backfill_and_its_end(spark, tmp_path, monkeypatch):
    """One story, since each publish takes seconds."""
    site = College(tmp_path).fill()
    site.publish()
    first = site.versions()
    spring = site.sql("from enrollment_outcomes where term_id = '2025SP' order by all")
    since = f"select as_of, flagged_since from student_risk where student_id = '{CAT}' and at_risk order by 1"
    flags = "select student_id, first_flagged_on from enrollment_outcomes where course_id = 'MATH-F' and flagged"

    # A failed check publishes nothing, in any table.
    site.put_night(october(13), night(13, 0.6, 0.8, 1.5, 0.6, None, run="run-bad"))
    with pytest.raises(CheckFailed, match="`max_risk` is between 0 and 1"):
        site.publish()
    assert site.versions() | {"course_risk": 0} == first | {"course_risk": 0}

    # A crash among the commits leaves some tables behind, and the next run catches them up.
    site.put_night(october(13), night(13, 0.6, 0.8, 0.9, 0.6, None, run="run-2"))
    commit = Rewrite.commit

    def crash(rewrite, warehouse):
        if rewrite.table.name in ("student_risk_current", "course_summary", "enrollment_outcomes", "worklist_current"):
            raise OSError("No space left on device")
        commit(rewrite, warehouse)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Rewrite, "commit", crash)
        site.publish()
    assert site.value("select max(as_of) from student_risk_current") == "2025-10-12"
    site.publish()
    for table in (
        "student_risk_current",
        "course_risk_current",
        "course_summary",
        "department_summary",
        "risk_reasons",
        "worklist",
        "worklist_current",
    ):
        assert site.pairs(f"select max(as_of), max_by(run_id, as_of) from {table}") == [("2025-10-13", "run-2")]
    assert site.value(f"select flagged_since from student_risk_current where student_id = '{ANN}'") == "2025-10-01"
    assert site.sql("from enrollment_outcomes where term_id = '2025SP' order by all") == spring
    assert all(site.versions()[name] == first[name] for name in ("dim_term", "dim_student", "grade_forecast_current"))

    # A filled night and a replaced one reach the history, and leave the current list alone.
    current = site.versions()["student_risk_current"]
    site.put_night(october(3), night(3, 0.6, 0.3, 0.4, 0.7, None, run="run-3"))
    site.put_night(october(1), night(1, 0.6, 0.3, 0.1, 0.2, None, run="run-3"))
    site.publish()
    assert site.versions()["student_risk_current"] == current
    assert site.pairs(since) == [("2025-10-03", "2025-10-03"), ("2025-10-13", "2025-10-13")]
    assert sorted(site.pairs(flags)) == [(ANN, "2025-10-01"), (BEN, "2025-10-12"), (CAT, "2025-10-03")]
    assert site.value("select sum(enrollments_at_risk) from course_summary where as_of = '2025-10-01'") == 1

    # Between terms the list holds forecasts alone. Results arrive, and Ben vanishes from the export.
    results = [row | {"outcome": "pass"} for row in INPUTS["enrollments"] if row["student_id"] in (ANN, CAT)]
    site.put(enrollments=results)
    site.publish(date(2025, 12, 20))
    assert site.value("select count(*) from course_risk_current") == 0
    assert site.value("select count(*) from worklist_current") == 0
    assert "No course is running, so nobody is listed." in site.ew("worklist").out
    listed = site.pairs("select as_of, student_id, courses, run_id from student_risk_current order by all")
    assert listed == [("2025-12-20", ANN, 0, "run-f"), ("2025-12-20", EVE, 0, "run-f")]
    ended = "select student_id, outcome, first_flagged_on from enrollment_outcomes where course_id = 'MATH-F'"
    assert sorted(site.pairs(ended)) == [
        (ANN, "pass", "2025-10-01"),
        (BEN, None, "2025-10-12"),
        (CAT, "pass", "2025-10-03"),
    ]
