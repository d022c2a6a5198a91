"""Canvas's rules for work and scores, on the pure transforms. Expected values follow from canvas-lms."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from ewmodels.ingest.sources.canvas.coursework import assignments, submissions
from ewmodels.ingest.sources.canvas.tables import fields_of

TYPES = {"bigint": pa.int64(), "double": pa.float64(), "boolean": pa.bool_(), "timestamp": pa.timestamp("us", "UTC")}
ESSAY, REVIEW, UNTYPED_REVIEW, DISCUSSION, POST, REPLY, OMITTED, OMITTED_POST, DRAFT, DRAFT_POST = range(1, 11)


def at(day, second=0):
    return datetime(2025, 9, day, 12, 0, second, tzinfo=UTC)


def marked(day, score, **more):
    return {"graded_at": at(day), "posted_at": at(day), "score": score, "grader_id": 900} | more


QUIZ = {"submission_type": "online_quiz", "submitted_at": at(9)}
HALF_MARKED = QUIZ | marked(9, 4, workflow_state="pending_review")
# Each student's versions of their essay, by the day on which the export got them.
VERSIONS = {
    "half marked": {10: HALF_MARKED},
    "fully marked": {10: HALF_MARKED, 15: HALF_MARKED | {"workflow_state": "graded", "score": 19, "graded_at": at(14)}},
    "custom": {20: {"custom_grade_status_id": 5, "late_policy_status": "missing"}},
    "custom later": {8: {}, 15: {"custom_grade_status_id": 5}, 20: {"custom_grade_status_id": 6}},
    "custom after a zero": {13: marked(12, 0), 20: marked(12, 0, custom_grade_status_id=5)},
    "missing from the start": {8: {"late_policy_status": "missing"}, 20: {"late_policy_status": "missing"}},
    "missing again": {8: {"late_policy_status": "missing"}, 12: {}, 16: {"late_policy_status": "missing"}},
    "late later": {10: QUIZ, 17: QUIZ | {"late_policy_status": "late"}},
    "cleared": {8: {}, 12: {"late_policy_status": "missing"}, 16: QUIZ},
    "excused": {8: {}, 15: {"excused": True, "graded_at": at(14)}},
    "excused after a mark": {13: marked(12, 3), 18: {"excused": True, "graded_at": at(12)}},
    "unassigned": {8: {}, 15: {"workflow_state": "deleted", "late_policy_status": "missing"}},
    "retook": {11: QUIZ | {"submitted_at": at(10, 30)}, 16: QUIZ | {"submitted_at": at(15)}},
}
NAMES = {f"canvas:{number}": name for number, name in enumerate(VERSIONS)}


@pytest.fixture(scope="module")
def canvas(spark):
    def table(name, rows):
        columns = {field.name: TYPES.get(field.type, pa.string()) for field in fields_of(name)}
        return spark.createDataFrame(pa.Table.from_pylist(rows, pa.schema(columns | {"newest": pa.bool_()})))

    def task(number, points, parent=None, **more):
        row = {"id": number, "context_id": 1, "workflow_state": "published", "due_at": at(10)}
        row |= {"points_possible": points, "parent_assignment_id": parent, "submission_types": '["online_upload"]'}
        return row | more

    tasks = [
        task(ESSAY, 50),
        task(REVIEW, 10, ESSAY, type="PeerReviewSubAssignment"),
        task(UNTYPED_REVIEW, 10, ESSAY, submission_types='["peer_review"]'),
        task(DISCUSSION, 30, only_visible_to_overrides=True),
        task(POST, 20, DISCUSSION),
        task(REPLY, 10, DISCUSSION),
        task(OMITTED, 10, omit_from_final_grade=True),
        task(OMITTED_POST, 10, OMITTED, omit_from_final_grade=False),
        task(DRAFT, 10, workflow_state="unpublished"),
        task(DRAFT_POST, 10, DRAFT),
    ]
    placeholder = {"assignment_id": ESSAY, "workflow_state": "unsubmitted", "cached_due_date": at(10)}
    versions = [
        placeholder | {"id": user, "user_id": user, "ts": at(day), "newest": day == max(own)} | row
        for user, own in enumerate(VERSIONS.values())
        for day, row in own.items()
    ]
    enrolled = {"course_id": 1, "type": "StudentEnrollment", "workflow_state": "active"}
    return {
        "courses": table("courses", [{"id": 1}]),
        "assignment_groups": table("assignment_groups", [{"id": 1}]),
        "assignments": table("assignments", tasks),
        "enrollments": table("enrollments", [enrolled | {"user_id": user} for user in range(len(VERSIONS))]),
        "submissions": table("submissions", versions),
    }


@pytest.fixture(scope="module")
def tasks(canvas):
    rows = assignments(canvas, "canvas").toArrow().to_pylist()
    return {int(row["assignment_id"].removeprefix("canvas:")): row for row in rows}


@pytest.fixture(scope="module")
def work(canvas):
    """Each student's rows, from oldest to newest."""
    rows = submissions(canvas["submissions"], canvas, "canvas").orderBy("delivered").toArrow().to_pylist()
    return {name: [row for row in rows if row["lms_user"] == user] for user, name in NAMES.items()}


def test_a_quiz_has_no_score_until_the_teacher_has_marked_the_rest(work):
    assert [(row["submitted_at"], row["score"]) for row in work["half marked"]] == [(at(9), None)]
    assert [(row["score"], row["posted_at"]) for row in work["fully marked"]] == [(None, None), (19, at(14))]


@pytest.mark.parametrize(
    ("student", "status", "since"),
    [
        ("custom", "none", None),
        ("custom later", "none", at(15)),
        ("custom after a zero", "none", at(12)),
        ("missing from the start", "missing", None),
        ("missing again", "missing", at(16)),
        ("late later", "late", at(17)),
        ("cleared", None, None),
        ("excused", "excused", at(14)),
        ("excused after a mark", "excused", at(18)),
        ("unassigned", "excused", at(15)),
        ("retook", "none", at(10, 30)),
    ],
)
def test_a_status_holds_from_the_version_that_brought_it(work, student, status, since):
    assert (work[student][-1]["status"], work[student][-1]["status_at"]) == (status, since)


def test_checkpoints_replace_their_discussion_but_a_peer_review_stands_beside_its_assignment(tasks):
    weights = {number: row["weight"] for number, row in tasks.items()}
    assert weights == {ESSAY: 50, REVIEW: 10, UNTYPED_REVIEW: 10, POST: 20, REPLY: 10, OMITTED_POST: 0}


def test_checkpoints_are_set_to_those_who_have_their_discussion(tasks):
    assert {number for number, row in tasks.items() if not row["for_everyone"]} == {POST, REPLY}
