"""Expected values follow from Canvas's rules, not from the reader."""

import json
import shutil

import pytest

from tests.ingest.sources.canvas_account import canvas_site, enroll, first_night, job, request, second_night
from tests.ingest.warehouses import contents
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow


def snapshot(site):
    def by(key, query):
        return {row.pop(key): row for row in site.sql(query)}

    views = "select student_id, count(*) as n from events where kind = 'view' group by 1"
    return {
        "courses": by("course_id", "select * from courses"),
        "enrolled": by("student_id", "select * from enrollments where course_id = 'bio'"),
        "concluded": site.sql("select dropped_at, final_score from enrollments where course_id = 'canvas:14'"),
        "tasks": by("assignment_id", "select * from assignments"),
        "work": by("student_id", "select * from submissions where assignment_id = 'canvas:1'"),
        "set to": site.sql("select student_id from submissions where assignment_id = 'canvas:2'"),
        "views": {student: row["n"] for student, row in by("student_id", views).items()},
        "messages": site.sql("select student_id, kind from events where kind != 'view' order by 1"),
        "held": {row["event_id"] for row in site.sql("select event_id from held_events")},
        "placeholders": site.value("select sum(placeholders) from file_counts where table_name = 'assignments'"),
        "covered": site.sql("select day from event_coverage order by day"),
    }


@pytest.fixture(scope="module")
def nights(spark, tmp_path_factory):
    site = SiteFolder(tmp_path_factory.mktemp("canvas"))
    first_night(site)
    said = canvas_site(site, site.folder)
    first = snapshot(site) | {"said": said.err}
    second_night(site)
    site.ew("ingest")
    return first, snapshot(site), site.shared()


@pytest.fixture
def first(nights):
    return nights[0]


@pytest.fixture
def second(nights):
    return nights[1]


def day(text):
    return text and text[:10]


def test_pings_polls_failures_masquerading_staff_and_the_test_student_are_not_activity(first):
    assert first["views"]["plain"] == 3
    assert not {"teacher", "test"} & (
        first["views"].keys() | first["enrolled"].keys() | first["held"] | first["work"].keys()
    )


def test_a_student_who_uses_only_the_app_has_a_view_in_each_five_minutes(first, second):
    assert first["views"]["app"] == second["views"]["app"] == 2


def test_an_id_from_another_shard_is_someone_else(first):
    assert "foreign" in first["held"]
    assert "global" not in first["held"]


def test_a_conversation_counts_for_whoever_opened_it_and_only_between_student_and_teacher(first):
    kinds = [(row["student_id"], row["kind"]) for row in first["messages"]]
    assert kinds == [("app", "instructor_message"), ("moved", "instructor_message"), ("plain", "student_message")]


def test_a_day_with_only_messages_is_not_covered(first):
    assert first["covered"] == [{"day": "2025-09-07"}, {"day": "2025-09-08"}]


def test_sandboxes_and_unpublished_courses_are_left_out(first):
    assert first["courses"].keys() == {"bio", "canvas:14"}
    assert "Left out 2 of canvas's courses: no dated term, not published" in first["said"]


def test_the_registrar_names_and_dates_a_course(first):
    course = first["courses"]["bio"]
    assert [course[name] for name in ("course_code", "start_date", "end_date")] == [
        "BIO101",
        "2025-09-01",
        "2025-12-05",
    ]


def test_a_courses_own_dates_count_where_canvas_enforces_them(first):
    assert first["courses"]["canvas:14"]["start_date"] == "2025-09-15"


def test_a_cross_listed_student_keeps_their_own_code_and_their_earlier_views(first):
    assert (first["enrolled"]["guest"]["course_code"], first["enrolled"]["plain"]["course_code"]) == ("ECO101", None)
    assert first["views"]["guest"] == 1


@pytest.mark.parametrize(
    ("student", "left"),
    [
        ("moved", None),  # a deleted enrolment beside a live one
        ("removed", "2025-09-09"),  # and not the day in December when the W was posted
        ("concluded", "2025-09-09"),
        ("finished", None),  # concluded in the last week
        ("held", None),  # inactive in Canvas, enrolled at the registrar
        ("guest", "2025-10-01"),  # active in Canvas, dropped at the registrar
        ("withdrew", "2025-09-15"),  # active in Canvas, with a W
    ],
)
def test_when_a_student_left(first, student, left):
    assert day(first["enrolled"][student]["dropped_at"]) == left


def test_concluding_a_course_ends_it_and_drops_nobody_and_an_unused_gradebook_fails_nobody(first):
    assert first["courses"]["canvas:14"]["end_date"] == "2025-10-17"
    assert first["concluded"] == [{"dropped_at": None, "final_score": None}]


def test_the_total_is_the_course_row_or_the_teachers_override(first):
    assert [first["enrolled"][student]["final_score"] for student in ("plain", "app")] == [60, 75]


def test_weights_follow_the_groups(first):
    # 60% is shared 10:30, 40% goes to the exam, and nothing to the group of no weight or the omitted task.
    assert [first["tasks"][f"canvas:{n}"]["weight"] for n in range(1, 6)] == [15, 45, 40, 0, 0]
    assert "canvas:6" not in first["tasks"]


def test_paper_work_expects_no_submission_but_a_new_quiz_does(first):
    assert [first["tasks"][f"canvas:{n}"]["expects_submission"] for n in range(1, 5)] == [True, True, False, True]


def test_an_implausible_date_is_read_as_none_and_counted(first):
    assert first["tasks"]["canvas:5"]["due_at"] is None
    assert first["placeholders"] == 2  # The other is points of "NaN".


@pytest.mark.parametrize(
    ("student", "status", "from_day"),
    [
        ("grace", "none", "2025-09-11"),  # a quiz 60 seconds after the deadline
        ("late", None, None),  # and 61
        ("zeroed", "none", "2025-09-12"),  # a teacher's zero clears "missing" from when it was typed
        ("automatic", None, None),
        ("excused", "excused", None),
        ("undated", "none", None),
    ],
)
def test_late_and_missing_follow_canvas(first, student, status, from_day):
    assert (first["work"][student]["status"], day(first["work"][student]["status_at"])) == (status, from_day)


def test_a_placeholder_is_no_submission_unless_it_says_whose_work_it_is(first):
    assert "plain" not in first["work"]
    assert (first["tasks"]["canvas:2"]["for_everyone"], first["set to"]) == (False, [{"student_id": "plain"}])


def test_a_student_has_their_own_due_date(first):
    assert day(first["work"]["extended"]["due_at"]) == "2025-09-15"


def test_a_score_counts_once_it_is_posted(first):
    assert first["work"]["unposted"]["score"] is None
    assert (first["work"]["zeroed"]["score"], day(first["work"]["zeroed"]["posted_at"])) == (0, "2025-09-13")


def test_a_leavers_deleted_work_is_still_their_history(first):
    assert day(first["work"]["removed"]["submitted_at"]) == "2025-09-08"


def test_resubmitting_does_not_make_early_work_late(second):
    assert day(second["work"]["again"]["submitted_at"]) == "2025-09-09"


def test_a_student_with_no_sis_id_is_scored_and_keeps_their_views_on_getting_one(first, second):
    assert "canvas:8" in first["enrolled"]
    assert (first["views"]["canvas:8"], second["views"]["named"]) == (1, 1)
    assert "canvas:8" not in second["views"].keys() | second["enrolled"].keys()


def test_views_wait_for_the_roster_and_a_delete_takes_a_row_away(first, second):
    assert (first["held"], second["held"]) == ({"foreign", "newcomer"}, {"foreign", "erased"})
    assert second["views"]["newcomer"] == 1
    assert "erased" not in second["enrolled"]


def test_a_newer_snapshot_removes_the_rows_it_lacks(second):
    # The exam's group is gone; the others weigh 60 and 20.
    assert [second["tasks"][f"canvas:{n}"]["weight"] for n in range(1, 5)] == [18.75, 56.25, 0, 25]


def test_two_nights_equal_a_rebuild(nights, site):
    canvas_site(site, nights[2].folder)
    tables = ("enrollments", "submissions", "events", "held_events", "activity_windows", "lms_identities")
    assert contents(site, *tables) == contents(nights[2], *tables)


def test_a_log_saved_over_an_older_one_keeps_the_days_that_canvas_forgot(nights, tmp_path):
    site = nights[2].copy_to(tmp_path)
    job(site, "web_logs", "rolling", [request("newer", "moved")])
    site.ew("ingest")
    assert site.value("select sum(page_views) from activity_windows where student_id = 'moved'") == 2


@pytest.mark.parametrize(
    ("gone", "message"),
    [("enrollments/job_a", "is gone, and no later snapshot of `enrollments`"), ("courses", "has no courses. Download")],
)
def test_a_table_that_would_lose_rows_stops_the_run(nights, tmp_path, gone, message):
    site = nights[2].copy_to(tmp_path)
    shutil.rmtree(site.folder / "canvas" / gone)
    outcome = site.attempt("ingest")
    assert outcome.code == 2
    assert message in outcome.err


def test_the_registrars_own_rows_join_canvass_and_outlast_their_file_without_freezing_them(site):
    first_night(site)
    for name in ("enrollments.csv", "grades.csv"):
        (site.exports / name).unlink()
    site.write("assignments.csv", "assignment_id,course_id,expects_submission\npaper,bio,false\n")
    listed = [{"student_id": student, "course_id": "bio", "credit_load": 15} for student in ("plain", "removed")]
    site.write("enrollments.jsonl", "\n".join(map(json.dumps, listed)))
    canvas_site(site, site.folder)
    left = "select list(student_id) from enrollments where credit_load = 15 and dropped_at is not null"
    assert site.value(left) == ["removed"]

    (site.exports / "enrollments.jsonl").unlink()
    job(site, "enrollments", "b", [enroll("removed")], ts="2025-09-21T00:00:00Z", action="U")
    site.ew("ingest")
    assert site.value("select count(*) from enrollments where credit_load = 15 and dropped_at is null") == 2
    assert site.value("select count(*) from assignments where assignment_id = 'paper'") == 1


def test_a_stream_beside_the_log_is_refused_until_the_site_says_which_counts(site):
    first_night(site)
    (site.folder / "stream").mkdir()
    (site.folder / "stream/events.json").write_text("[]")
    site.init("timezone=UTC", sources=[f"canvas={site.folder / 'canvas'}", f"caliper={site.folder / 'stream'}"])
    assert "Set `sources.canvas.count_views`" in site.attempt("ingest").err
