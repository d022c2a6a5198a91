from datetime import UTC, datetime

import pyarrow as pa

from ewmodels.academic.tables import COURSES, SUBMISSIONS
from ewmodels.ingest.records.latest import latest_versions, ranked_submissions, winners


def latest_submissions(new, stored):
    settled, ranked = ranked_submissions(new, stored, lambda held: held)
    return settled.unionByName(winners(ranked))


def on(day):
    return datetime(2025, 9, day, tzinfo=UTC)


def test_a_submission_keeps_its_first_time_and_score_and_a_replaced_row_never_stands_alone(spark):
    first = {"assignment_id": "a", "submitted_at": on(1), "score": 4.0, "posted_at": on(2), "delivered": "1"}
    stored = [first | {"student_id": student, "replaced": True} for student in ("same", "again", "removed")]
    new = {"replaced": False, "delivered": "2"}
    rows = [
        *stored,
        first | new | {"student_id": "same"},
        first | new | {"student_id": "again", "submitted_at": on(5), "score": 9.0, "posted_at": on(6)},
        first | {"student_id": "elsewhere", "replaced": False},
    ]
    schema = SUBMISSIONS.arrow_schema().append(pa.field("replaced", pa.bool_()))
    rows = spark.createDataFrame(pa.Table.from_pylist(rows, schema))
    fresh = rows.where("delivered = '2'").drop("replaced")
    found = latest_submissions(fresh, rows.where("delivered = '1'")).toArrow()
    names = ["student_id", "submitted_at", "score", "first_score", "first_posted_at"]
    assert sorted(tuple(row.values()) for row in found.select(names).to_pylist()) == [
        ("again", on(1), 9.0, 4.0, on(2)),
        ("elsewhere", on(1), 4.0, None, None),
        ("same", on(1), 4.0, None, None),
    ]


def test_a_key_given_twice_is_kept_once_even_where_the_file_is_as_long_as_before(spark):
    def rows(*students):
        listed = [{"student_id": student, "assignment_id": "a", "delivered": "1"} for student in students]
        return spark.createDataFrame(pa.Table.from_pylist(listed, SUBMISSIONS.arrow_schema()))

    stored = rows("x", "y").selectExpr("*", "true as replaced")
    assert [row.student_id for row in latest_submissions(rows("x", "x"), stored).collect()] == ["x"]


def test_only_the_newest_files_own_rows_can_conflict(spark):
    titles = [("same", "1", "old"), ("same", "2", "new"), ("same", "2", "new"), ("two", "2", "a"), ("two", "2", "b")]
    listed = [dict(zip(("course_id", "delivered", "title"), row, strict=True)) for row in titles]
    rows = spark.createDataFrame(pa.Table.from_pylist(listed, COURSES.arrow_schema()))
    found = latest_versions(rows.selectExpr("*", "false as replaced"), COURSES).collect()
    assert {row.course_id: row.conflicting for row in found} == {"same": False, "two": True}
