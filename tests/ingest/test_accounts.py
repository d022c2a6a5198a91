"""One untidy delivery, in which every row and every enrolment must be accounted for."""

import json

import pytest

from tests.campus import FIRST_NIGHT, SECOND_NIGHT, STUDENTS, Campus
from tests.ingest.warehouses import miscounted_files

pytestmark = pytest.mark.slow

LEFT, UNLISTED, MISSPELT, ONE_SLIP, IMPOSSIBLE, EPOCH = STUDENTS[:6]
OTHER_COURSES = [("NOTERM", "XX", "N", "", ""), ("BACKW", "FA", "B", "2025-12-01", "2025-10-20")]
OTHER_COURSES += [("OLD", "FA", "O", "2025-10-20", "2025-10-25"), ("GUESTS", "FA", "G", "", "2099-12-31")]


@pytest.fixture(scope="module")
def untidy(spark, tmp_path_factory):
    site = Campus(tmp_path_factory.mktemp("untidy")).found()
    courses = [("BIO-FA", "FA", "BIO", "", ""), *OTHER_COURSES]
    site.deliver("courses.csv", "course_id,term_id,course_code,start_date,end_date", courses)
    dropped = {LEFT: "2025-10-25", EPOCH: "1970-01-01"}
    elsewhere = [(STUDENTS[9], course, "") for course in ("NOTERM", "BACKW", "NOCOURSE", "GUESTS")]
    elsewhere.append((STUDENTS[9], "OLD", "2026-06-01"))
    header = "student_id,course_id,dropped_at"
    site.deliver("enrollments_2025-10-20.csv", header, [(student, "BIO-FA", "") for student in STUDENTS] + elsewhere)
    site.deliver(
        "enrollments_2025-10-27.csv", header, [(s, "BIO-FA", dropped.get(s)) for s in STUDENTS if s != UNLISTED]
    )
    (site.exports / "enrollments.csv").unlink()

    for log in (site.exports / "events").iterdir():
        log.write_text(log.read_text().replace(MISSPELT, MISSPELT.upper()))
    more = [(ONE_SLIP.upper(), "BIO-FA", "2025-10-30 10:00"), *[("visitor", "GUESTS", "2025-10-30 10:00")] * 20]
    more += [(ONE_SLIP, "BIO-FA", "2025-10-21 10:00")] * 20 + [(EPOCH, "BIO-FA", "1970-01-01 00:00")]
    site.deliver("events/more.csv", "student_id,course_id,occurred_at", more)

    work = [("essay", "BIO-FA", "2025-10-28", 10), ("copied", "OLD", "2024-10-28", 10)]
    site.deliver("assignments.csv", "assignment_id,course_id,due_at,points_possible", work)
    scores = {IMPOSSIBLE: -999, EPOCH: 80}
    handed_in = [(student, "essay", "2025-10-27", scores.get(student, 7)) for student in STUDENTS]
    handed_in += [handed_in[-1], (STUDENTS[9], "unknown", "2025-10-27", 7)]
    handed_in += [(student, "copied", "2024-10-27", 7) for student in STUDENTS[10:15]]
    site.deliver("submissions.csv", "student_id,assignment_id,submitted_at,score", handed_in)
    site.write("marks.xls", "<html>")

    check = site.ew("check").out
    night = site.ew("run", "--as-of", FIRST_NIGHT).err
    return site.shared(), check, night, site.ew("status", "--as-of", FIRST_NIGHT).out


def pairs(site, query):
    return dict(tuple(row.values()) for row in site.sql(query))


def test_each_files_counts_add_up_and_are_those_of_the_stored_rows(untidy):
    site, check, _, status = untidy
    assert miscounted_files(site) == []
    reasons = pairs(site, "select source_file[8:], reasons from file_counts where reasons != '{}'")
    assert {name: json.loads(counts) for name, counts in reasons.items()} == {
        "courses.csv": {"placeholders": {"end_date": 1}},
        "enrollments_2025-10-20.csv": {"left_out": {"a later file has other values for its key": 1}},
        "enrollments_2025-10-27.csv": {"placeholders": {"dropped_at": 1}},
        "events/more.csv": {"quarantined": {"`occurred_at` is years away from every term": 1}},
        "submissions.csv": {"placeholders": {"score": 1}},
    }
    for shown in check, status:
        assert "enrollments 2 64 35 28 1 0 1" in " ".join(shown.split())
        assert "submissions 1 37 36 1 0 0 1" in " ".join(shown.split())
        assert "marks.xls" in shown


def test_every_enrolment_is_scored_or_has_a_reason(untidy):
    site, check, night, status = untidy
    counts = pairs(site, "select concat_ws(' ', fate, course_id, reason), enrollments from roster_counts")
    assert counts == {
        "scored cr-node": 28,
        "unscored id mismatch": 1,
        "unscored not on the latest roster": 1,
        "left out the student has left": 1,
        "left out the course has ended": 1,
        "left out NOTERM the course's term is not in `terms`": 1,
        "left out NOCOURSE the course is not in `courses`": 1,
        "left out BACKW the course ends before it starts": 1,
    }
    assert sum(counts.values()) == site.value("select count(*) from enrollments")
    for shown in check, night, status:
        assert all(f": {course}." in shown for course in ("NOTERM", "NOCOURSE", "BACKW"))
        assert "missing from their course's latest roster" in shown
        assert not any(student in shown.lower() for student in STUDENTS)
    assert "Ready" not in check


def test_a_gap_in_the_data_flags_nobody_and_one_stray_row_withholds_nothing(untidy):
    site = untidy[0]
    unscored = pairs(site, "select student_id, method from course_risk where risk is null and not at_risk")
    assert unscored == {MISSPELT: "id mismatch", UNLISTED: "not on the latest roster"}


def test_ids_that_join_nobody_are_counted_by_course_with_the_likely_cause(untidy):
    site, check, night, status = untidy
    found = pairs(site, "select concat_ws(' ', source, table_name, course_id, ids), likely_cause from unmatched_ids")
    assert {name: " ".join(cause.split()[:4]) for name, cause in found.items()} == {
        "tables events BIO-FA 2": "an id differs from",
        "tables events GUESTS 1": "the id is on",
        "tables submissions 1": "the assignment is unknown",
        "tables submissions OLD 5": "the student is enrolled",
    }
    assert all("only in leading zeros, letter case" in shown for shown in (check, night, status))


def test_a_placeholder_is_no_value_and_the_rest_of_its_row_counts(untidy):
    site = untidy[0]
    row = f"select num_missing, current_score from course_risk where student_id = '{IMPOSSIBLE}'"
    assert site.sql(row) == [{"num_missing": 0, "current_score": None}]
    assert site.value(f"select record from quarantine where student_id = '{IMPOSSIBLE}'").endswith('"score":-999.0}')
    assert site.value(f"select method from course_risk where student_id = '{EPOCH}'") == "cr-node"
    assert site.value("select min(day) from event_coverage") == "2025-10-20"


@pytest.mark.parametrize(
    "check",
    [
        "assignments days_from_term",
        "enrollments days_from_term",
        "submissions days_from_term",
        "submissions percent",
        "unmatched_ids share",
    ],
)
def test_an_expectation_about_the_delivery_trips(untidy, check):
    assert check in pairs(untidy[0], "select suite || ' ' || column_name, 1 from data_quality where not success")


def test_a_surge_in_views_and_a_jump_in_the_share_flagged_each_warn(campus):
    # With no past grades, the starter would flag a tenth at most.
    campus.add_settings("risk.starter = false")
    campus.deliver_day(FIRST_NIGHT, repeats=4)
    campus.deliver("assignments.csv", "assignment_id,course_id,due_at", [("a", "BIO-FA", FIRST_NIGHT)])
    campus.deliver(
        "submissions.csv", "student_id,assignment_id,submitted_at", [(s, "a", FIRST_NIGHT) for s in STUDENTS[:18]]
    )
    assert campus.value("select count(*) from data_quality where not success") == 0
    campus.ew("run", "--as-of", SECOND_NIGHT)
    assert pairs(campus, "select column_name, severity from data_quality where not success") == {
        "volume_ratio": "warn",
        "flagged_jump": "warn",
    }


def test_dates_that_a_mistyped_term_made_look_false_come_back_with_its_correction(site):
    site.write("terms.csv", "term_id,start_date,end_date\nt,2052-09-01,2052-12-01\n")
    site.write("grades.csv", "student_id,term_id,course_code,grade,posted_at\na,t,C,A,2025-12-05\n")
    assert "`posted_at` is years away from the row's term" in site.init("timezone=UTC").ew("ingest").err
    site.write("terms.csv", "term_id,start_date,end_date\nt,2025-09-01,2025-12-01\n")
    site.ew("ingest")
    assert site.value("select posted_at::date from grades") == "2025-12-05"
