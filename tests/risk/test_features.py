"""One small site, with every expected value worked out by hand. Its courses start on 1 January."""

import math
from datetime import date, timedelta

import pytest
from pyspark.sql import functions as F

from ewmodels.academic import outcomes
from ewmodels.academic.attempts import attempts
from ewmodels.academic.roster import course_calendar, nightly_cuts
from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, EVENTS, SUBMISSIONS, TERMS
from ewmodels.ingest.events.clocks import Logs, course_clocks
from ewmodels.ingest.events.windows import activity_windows, with_day_views
from ewmodels.risk.crnode.sequence import observations
from ewmodels.risk.features.assembly import Facts, explained_rows, features
from ewmodels.risk.features.cuts import class_sizes
from ewmodels.risk.inputs import PAPER_INPUTS, VECTOR
from ewmodels.risk.progress_notes import with_progress_notes
from ewmodels.risk.rows import RiskRows
from ewmodels.runtime.frames import materialize
from ewmodels.settings.sources import IngestSettings
from tests.frames import frame

EARLY, CUT, AFTER_OUTAGE = date(2024, 1, 6), date(2024, 1, 11), date(2024, 1, 21)
OUTAGE = {date(2024, 1, day) for day in range(11, 20)}


@pytest.fixture(scope="module")
def found(spark):
    terms = frame(spark, TERMS, "term_id,start_date,end_date\nold,2023-09-01,2023-12-01\nnow,2024-01-01,2024-03-01")
    courses = frame(spark, COURSES, "course_id,term_id,course_code\nM0,old,M\nM,now,M\nstudio,now,S\nP,now,P\nW,now,W")
    enrollments = frame(
        spark,
        ENROLLMENTS,
        "student_id,course_id,enrolled_at,dropped_at,outcome\n"
        "a,M,2023-12-22,,\nb,M,,,\nquiet,M,,,\nleaves,M,,2024-01-11 00:00,\nleft,M,,2024-01-10 23:59,\n"
        "joins,M,2024-01-11 00:00,,\nb,M0,,,fail\nb,P,,2024-01-08,\n"
        "there,W,,,\nnew,W,2024-01-06,,\nback,W,2024-01-07,2024-01-04,\n"
        + "".join(f"s{n},studio,,,\n" for n in range(8)),
    )
    events = frame(
        spark,
        EVENTS,
        """
        student_id,course_id,occurred_at,kind,count
        a,M,2023-12-30 10:00,,5
        a,M,2024-01-02 09:01,,1
        a,M,2024-01-02 09:03,,1
        a,M,2024-01-02 09:20,student_message,
        a,M,2024-01-09 21:00,,6
        a,M,2024-01-10 10:00,instructor_message,
        a,M,2024-01-11 00:00,,100
        b,M,2024-01-10 23:59,,3
        s0,studio,2024-01-09 12:00,,1
        """,
    )
    assignments = frame(
        spark,
        ASSIGNMENTS,
        """
        assignment_id,course_id,due_at,points_possible,weight,expects_submission,for_everyone,compulsory
        one,M,2024-01-03 12:00,10,10,,,
        two,M,2024-01-08 12:00,20,30,,,
        three,M,2024-01-09 12:00,10,10,,,
        exam,M,2024-01-07 12:00,100,50,false,,
        later,M,2024-01-30 12:00,10,10,,,
        extra,M,2024-01-04 12:00,10,10,,false,
        tick,M,,1,0,false,,
        copied,W,2023-01-03 12:00,10,10,,,
        practice,W,2024-01-03 12:00,0,0,,,
        hurdle,W,2024-01-09 12:00,10,0,,,true
        third,W,2024-01-03 12:00,10,10,,,
        fifth,W,2024-01-05 12:00,10,10,,,
        ninth,W,2024-01-09 12:00,10,10,,,
        sketch,studio,2024-01-04 12:00,10,10,,,
        folio,studio,2024-02-20 12:00,10,2.5,,,
        """,
    )
    assignments = assignments.withColumn("title", F.expr("if(assignment_id = 'one', null, initcap(assignment_id))"))
    submissions = frame(
        spark,
        SUBMISSIONS,
        """
        student_id,assignment_id,submitted_at,posted_at,score,due_at,status
        a,one,2024-01-02 10:00,,9,,
        a,two,2024-01-09 12:00,2024-01-10 05:00,10,,
        a,three,2024-01-12 12:00,,10,,
        b,one,,,,,excused
        b,two,,,,2024-01-15 12:00,
        b,three,2024-01-09 11:00,2024-01-20 00:00,7,,
        b,exam,,,60,,
        there,copied,2024-01-03 11:00,,9,,
        new,third,2024-01-08 11:00,,9,,
        new,fifth,,2024-01-07 00:00,0,,
        b,tick,,2024-01-03 12:00,0,,
        """,
    )
    calendar = materialize(course_calendar(courses, terms))
    lms = outcomes.lms_results(attempts(enrollments, calendar, "UTC", 3), "UTC", 70, 3)
    covered = {date(2023, 12, 1) + timedelta(n) for n in range(60)} - OUTAGE
    windows = materialize(with_day_views(activity_windows(events, "UTC")))
    results = materialize(outcomes.attempt_results(lms, None))
    logs = Logs(windows, {}, IngestSettings(covered_days=sorted(covered), uncovered_days=sorted(OUTAGE)))
    stays = calendar.selectExpr("course_id", "start_date as first", "end_date as last")
    clocks = course_clocks(logs, calendar, stays, date(2024, 1, 1), AFTER_OUTAGE)
    facts = Facts(calendar, enrollments, windows, assignments, submissions, results, clocks, "UTC")
    cuts = materialize(class_sizes(enrollments, nightly_cuts(calendar, [EARLY, CUT, AFTER_OUTAGE]), "UTC"))
    computed = features(facts, cuts, materialize)
    rows = with_progress_notes(explained_rows(computed), computed.work).collect()
    return {(row.student_id, row.as_of): row for row in rows if row.course_id != "P"}


def test_an_enrollment_is_current_from_before_the_cut_until_it(found):
    current = {student for (student, day), row in found.items() if day == CUT and row.course_id == "M"}
    assert current == {"a", "b", "quiet", "leaves"}


def test_the_papers_eleven_inputs(found):
    assert {name: found["a", CUT][name] for name in PAPER_INPUTS} == pytest.approx(
        {
            "total_activity_time": 3 * 300,
            "current_score": (10 * 90 + 30 * 50) / 40,
            "num_submissions": 2,
            "avg_submission_score": (90 + 50) / 2,
            "num_late": 1,
            "num_missing": 1,
            "student_messages": 1,
            "instructor_messages": 1,
            "completion_rate": 2 / (3 + 1),
            "early_warning_score": 2 * 1 + 1,
            "engagement_variability": 2 / (4 + 1),  # daily views of 2 and 6
        }
    )


def test_the_sequence_holds_each_fact_in_the_window_in_which_it_became_known(found):
    row = found["a", CUT]
    values, mask = observations(RiskRows.of([row.inputs], [row.sequence]))
    assert values[mask > 0].tolist() == [
        [2, 90, 0, 1, 32, 0],
        [0, 0, 1, 0, 204, 172],
        [6, 0, 0, 0, 212, 8],
        [0, 50, 0, 0, 220, 8],
    ]


def test_work_is_missing_only_once_due_and_a_score_counts_only_once_posted(found):
    early = found["a", EARLY]
    assert (early.num_missing, early.num_submissions, early.current_score) == (0, 1, 90)
    assert found["b", EARLY].current_score is None
    assert found["b", CUT].avg_submission_score == 60
    assert found["b", AFTER_OUTAGE].avg_submission_score == 65


def test_a_mark_for_practice_is_no_part_of_the_course_score(found):
    assert (found["b", EARLY].lowest_score, found["b", CUT].lowest_score) == (None, 60)


def test_excused_extended_paper_and_unassigned_work_is_not_missing(found):
    assert found["b", CUT].num_missing == 0
    assert found["b", AFTER_OUTAGE].num_missing == 1
    assert found["quiet", CUT].num_missing == 3


def test_work_is_owed_only_if_it_counts_and_fell_due_while_the_student_was_in_the_class(found):
    rows = [found[student, CUT] for student in ("there", "new", "back")]
    assert [(row.num_missing, row.num_late) for row in rows] == [(4, 0), (2, 0), (3, 0)]
    assert (found["new", CUT].current_score, ("back", EARLY) in found) == (90, False)


def test_recent_activity(found):
    row = found["a", CUT]
    assert (row.views, row.views_before_start, row.views_7d, row.views_14d) == (8, 5, 6, 13)
    assert (row.active_days_7d, row.active_days_14d, row.days_silent) == (1, 3, 1)
    assert (row.weight_missed, row.days_overdue) == pytest.approx((10 / 50, 2))


def test_a_student_who_never_came_is_silent_since_the_start(found):
    assert (found["quiet", CUT].days_silent, found["quiet", CUT].views, found["quiet", CUT].sequence) == (10, 0, [])


def test_an_outage_is_not_silence(found):
    assert (found["b", AFTER_OUTAGE].days_silent, found["b", AFTER_OUTAGE].views_7d) == (1, 3)


def test_a_course_that_hardly_uses_the_lms_has_unknown_activity_and_no_missing_work(found):
    row = found["s1", CUT]
    assert (row.days_silent, row.views_14d, row.num_missing) == (None, None, 0)


def test_history_counts_a_result_from_when_it_was_known(found):
    early, later = found["b", EARLY], found["b", CUT]
    assert (early.earlier_attempts, early.courses_not_passed, early.course_load) == (1, 1, 2)
    assert (later.earlier_attempts, later.courses_not_passed, later.course_load) == (1, 2, 1)


def test_ranks_and_the_typical_classmate(found):
    # Missing work in the class is 1, 0, 3 and 3; only two of the four have a score.
    assert [found[student, CUT].rank_num_missing for student in ("b", "a", "quiet")] == [1 / 8, 3 / 8, 6 / 8]
    assert found["quiet", CUT].rank_current_score is None
    assert found["quiet", CUT].typical[VECTOR.index("num_missing")] == 1
    assert math.isclose(found["a", CUT].class_left, 1 / 5, rel_tol=1e-6)


def test_a_gap_is_the_distance_from_the_classs_mean(found):
    inputs = {name: dict(zip(VECTOR, found[name, CUT].inputs, strict=True)) for name in ("a", "b", "quiet", "leaves")}
    assert inputs["a"]["gap_views"] == pytest.approx(math.log(9) - (math.log(9) + math.log(4)) / 4, abs=1e-5)
    assert inputs["a"]["gap_current_score"] == pytest.approx(
        (60 - (60 + inputs["b"]["current_score"]) / 2) / 20, abs=1e-5
    )
    assert inputs["quiet"]["gap_current_score"] is None


def test_missing_work_is_named_with_the_students_own_deadline(found):
    assert [found[key].missing_work for key in (("a", EARLY), ("a", CUT), ("b", AFTER_OUTAGE), ("quiet", CUT))] == [
        None,
        "Three (due 9 Jan)",
        "Two (due 15 Jan)",
        "from assignment one (due 3 Jan) to Three (due 9 Jan)",
    ]


def test_the_notes_tell_the_last_week_and_what_is_still_open(found):
    # Of a weight of 110, `one` is done, and work that is handed in after the night is still open.
    assert found["a", EARLY].still_to_come == "91% of the work set so far is still open; next is Exam (due 7 Jan)"
    assert found["a", CUT].still_to_come == "9% of the work set so far is still open; next is Later (due 30 Jan)"
    assert found["b", CUT].still_to_come == "40% of the work set so far is still open; next is Two (due 15 Jan)"
    assert found["s1", CUT].still_to_come == "20% of the grade is still open; next is Folio (due 20 Feb)"
    assert found["a", CUT].what_changed == "missed 1 deadline; handed in 1 assignment; got a score of 50%"
    assert found["quiet", AFTER_OUTAGE].what_changed is None


def test_the_clock_tells_how_long_it_has_run_since_an_outage(found):
    assert (found["b", CUT].unbroken_days, found["b", AFTER_OUTAGE].unbroken_days) == (40, 1)
