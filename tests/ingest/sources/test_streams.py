"""Caliper and xAPI."""

import hashlib
import json
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from ewmodels.ingest.sources.kinds import KINDS
from ewmodels.settings.sources import CanvasSettings, StreamSettings

VIEWED, VOIDED = "http://id.tincanapi.com/verb/viewed", "http://adlnet.gov/expapi/verbs/voided"
COURSE = {"id": "https://lms.example/course/view.php?id=2"}


def read(spark, kind, folder, lms=None, **settings):
    with tempfile.TemporaryDirectory() as scratch:
        source = KINDS[kind](
            StreamSettings(kind=kind, path=folder, **settings), spark, "America/Chicago", Path(scratch)
        )
        source.lms = lms
        return source.read(source.files({}))[0].rows.toArrow().to_pylist()


def counted(rows):
    return [(row["lms_user"], row["lms_course"], row["kind"]) for row in rows if not row["note"] and not row["problem"]]


def statement(name, user="a", verb=VIEWED, **more):
    row = {"id": name, "actor": {"account": {"name": user}}, "verb": {"id": verb}, "object": COURSE}
    return row | {"timestamp": "2025-09-02T10:00:00"} | more


def test_canvas_sends_global_ids_and_says_when_someone_is_acting_as_the_user(spark, tmp_path):
    actor = {"id": "urn:instructure:canvas:user:210700000000000048"}
    event = {
        "id": "urn:uuid:1",
        "type": "NavigationEvent",
        "action": "NavigatedTo",
        "eventTime": "2025-09-02T10:00:00.000Z",
    }
    event |= {"actor": actor, "group": {"id": "urn:instructure:canvas:course:210700000000000565"}}
    masked = event | {"actor": actor | {"extensions": {"com.instructure.canvas": {"real_user_id": "1"}}}}
    lines = [json.dumps({"data": [each]}) for each in (event, masked, event)]
    (tmp_path / "a.jsonl").write_text("\n".join([*lines[:2], lines[2][:-9], ""]))
    rows = read(spark, "caliper", tmp_path, CanvasSettings(kind="canvas", path=tmp_path, shard=21070))
    assert counted(rows) == [("canvas:48", "565", "view")]
    assert [row["problem"] for row in rows if row["problem"]] == ["the line is not JSON"]


def test_statements_are_all_read_however_their_file_separates_or_wraps_them(spark, tmp_path):
    def texts(user, **options):
        return [json.dumps(statement(f"{user}{n}", user), **options) for n in range(3)]

    files = {
        "glued": "".join(texts("glued")),
        "pretty": "\n".join(texts("pretty", indent=2)),
        "later": "{}\n{}{}".format(*texts("later")),
        "locker": "\n".join(f'{{"voided": false, "statement": {text}}}' for text in texts("locker")),
    }
    for name, text in files.items():
        (tmp_path / f"{name}.json").write_text(text)
    assert Counter(counted(read(spark, "xapi", tmp_path))) == {(f"xapi:{name}", "2", "view"): 3 for name in files}


def test_a_statement_with_no_id_is_known_by_its_line_as_it_was_written(spark, tmp_path):
    (tmp_path / "a.jsonl").write_text(line := json.dumps(statement(None)))
    assert read(spark, "xapi", tmp_path)[0]["event_id"] == f"{hashlib.md5(line.encode()).hexdigest()}-1"


def test_the_course_may_be_in_jiscs_extension_or_be_an_open_edx_key(spark, tmp_path):
    page, jisc = {"id": "https://lms.example/mod/page/view.php?id=9"}, "http://xapi.jisc.ac.uk/"
    statements = [
        statement("1", object=page, context={"extensions": {f"{jisc}courseArea": {f"{jisc}vle_mod_id": "7"}}}),
        statement("2", object={"id": "https://lms.example/course/course-v1:Uni+CS1+2025"}),
    ]
    (tmp_path / "a.json").write_text(json.dumps(statements))
    assert sorted(course for _, course, _ in counted(read(spark, "xapi", tmp_path))) == ["7", "Uni+CS1+2025"]


def test_a_statements_actor_course_and_time_each_have_several_forms(spark, tmp_path):
    page = {"id": "https://lms.example/mod/page/view.php?id=9"}
    statements = [
        statement("1", actor={"mbox": "mailto:a@example.edu"}),
        statement(
            "2", object=page, context={"contextActivities": {"grouping": COURSE}}, timestamp="2025-09-02T17:00:00+02:00"
        ),
        statement("3", verb="https://example.edu/verbs#read"),
        statement("4", actor={"objectType": "Group", "account": {"name": "team"}}),
        statement("5", object=page),
    ]
    (tmp_path / "page.json").write_text(json.dumps({"statements": statements, "more": ""}, indent=2))
    rows = sorted(read(spark, "xapi", tmp_path, kinds={"read": "view"}), key=lambda row: row["event_id"])
    assert counted(rows) == [("xapi:a@example.edu", "2", "view"), ("xapi:a", "2", "view"), ("xapi:a", "2", "view")]
    assert rows[0]["occurred_at"] == rows[1]["occurred_at"]


@pytest.mark.slow
def test_statements_wait_for_the_roster_and_a_later_void_cancels_one(site):
    site.write("terms.csv", "term_id,start_date,end_date\nt,2025-09-01,2025-12-01\n")
    site.write("courses.csv", "course_id,term_id,course_code\n2,t,C\n")
    site.write("enrollments.csv", "student_id,course_id\na,2\n")
    twice = [statement(None, "b")] * 2
    site.write("../xapi/1.json", json.dumps([statement("kept"), statement("mistake"), *twice]))
    site.init("timezone=UTC", sources=[f"tables={site.exports}", f"xapi={site.folder / 'xapi'}"]).ew("ingest")
    views = "select student_id, page_views from activity_windows order by 1"
    assert site.sql(views) == [{"student_id": "a", "page_views": 2}]

    void = statement(
        "v", "admin", VOIDED, object={"objectType": "StatementRef", "id": "mistake"}, timestamp="2025-09-09T00:00:00Z"
    )
    site.write("../xapi/2.jsonl", json.dumps(void))
    site.write("enrollments.csv", "student_id,course_id\na,2\nb,2\n")
    site.ew("ingest")
    assert site.sql(views) == [{"student_id": "a", "page_views": 1}, {"student_id": "b", "page_views": 2}]


@pytest.mark.slow
def test_the_caliper_standards_examples(spark, outside_data):
    rows = read(spark, "caliper", outside_data / "event-samples/caliper-1.1")
    assert not [row for row in rows if row["problem"]]
    # Views: the two single events, the thinned envelope and two in the batch.
    assert Counter(counted(rows)) == {("caliper:554433", "7", "view"): 5, ("caliper:554433", "7", "student_message"): 1}


@pytest.mark.slow
def test_the_moodle_plugins_examples_name_their_course_but_have_no_time(spark, outside_data):
    rows = read(spark, "xapi", outside_data / "event-samples/xapi-moodle")
    assert Counter(counted(rows)) == {("xapi:1", "2", "view"): 1, ("xapi:1", "2", "student_message"): 2}
    assert {row["occurred_at"] for row in rows} == {None}
