"""A student's history follows them to a new id, and erasure takes all of it and nobody else's."""

import json

import pytest

from tests.sites import SiteFolder
from tests.stored_files import holding

pytestmark = pytest.mark.slow
TEMPORARY, FINAL = "temp-90003", "sis-90003"


class SmallCanvas(SiteFolder):
    def export(self, table, day, rows):
        """A job of the `dap` client. `rows` are by key."""
        meta = {"ts": f"2025-09-{day}T00:00:00Z"} | ({"action": "U"} if day > 20 else {})
        lines = (json.dumps({"key": {"id": key}, "value": row, "meta": meta}) + "\n" for key, row in rows.items())
        self.write(f"{table}/job_{day}/part-0.json", "".join(lines))

    def enrol(self, day, ids):
        member = {"course_id": 10, "course_section_id": 10, "type": "StudentEnrollment", "workflow_state": "active"}
        self.export("enrollments", day, {user: member | {"user_id": user} for user in ids})
        self.export("pseudonyms", day, {user: {"user_id": user, "sis_user_id": own} for user, own in ids.items()})

    def scored(self):
        return self.value("select list(student_id || ' ' || day(as_of) order by student_id, as_of) from course_risk")


@pytest.fixture(scope="module")
def renamed(spark, tmp_path_factory):
    """Two nights, between which the one student who has done no work was given a new id."""
    site = SmallCanvas(tmp_path_factory.mktemp("renamed"))
    dates = {"start_at": "2025-08-25T00:00:00Z", "end_at": "2025-12-12T00:00:00Z"}
    site.export("enrollment_terms", 20, {1: {"sis_source_id": "FA", **dates}})
    site.export("courses", 20, {10: {"enrollment_term_id": 1, "workflow_state": "available", "sis_source_id": "bio"}})
    due = "2025-09-10T23:59:59Z"
    work = {"context_id": 10, "workflow_state": "published", "due_at": due, "points_possible": 10}
    site.export("assignments", 20, {n: work | {"submission_types": ["online_upload"]} for n in (71, 72, 73)})
    done = {"workflow_state": "submitted", "submitted_at": "2025-09-09T10:00:00Z"}
    owed = [
        {"assignment_id": n, "user_id": user, "cached_due_date": due}
        | (done if user < 3 else {"workflow_state": "unsubmitted"})
        for n in (71, 72, 73)
        for user in (1, 2, 3)
    ]
    site.export("submissions", 20, dict(enumerate(owed, 1)))
    site.enrol(20, {1: "a", 2: "b", 3: TEMPORARY})
    # A tenth of three students, which is all that the starter would flag here, is nobody.
    site.init("timezone=UTC", "risk.starter=false", sources=[f"canvas={site.exports}"])
    site.ew("run", "--as-of", "2025-09-20")
    site.enrol(21, {3: FINAL})
    site.ew("run", "--as-of", "2025-09-21")
    return site.shared()


def test_history_follows_a_changed_id(renamed):
    since = renamed.value(f"select flagged_since from student_risk_current where student_id = '{FINAL}'")
    firsts = renamed.sql("select student_id, first_flagged_on from enrollment_outcomes where flagged")
    assert (since, firsts) == ("2025-09-20", [{"student_id": FINAL, "first_flagged_on": "2025-09-20"}])
    for asked in (FINAL, TEMPORARY):
        explained = json.loads(renamed.ew("explain", asked, "--format", "json").out)
        assert (explained["student_id"], len(explained["courses"][0]["path"])) == (FINAL, 2)


def test_erasure_takes_every_id_of_the_person_and_keeps_out_their_next(renamed, tmp_path):
    site = renamed.copy_to(tmp_path / "site")
    site.ew("erase", TEMPORARY, "--yes")
    assert holding(site.warehouse_folder, TEMPORARY, FINAL, "canvas:3") == []

    site.enrol(22, {3: "sis-90099", 4: TEMPORARY})
    site.ew("ingest")
    assert site.value("select list(student_id order by student_id) from enrollments") == ["a", "b", TEMPORARY]
    assert site.value("select list(id_kind order by id_kind) from erasures") == ["lms_user", "student_id"]


@pytest.mark.parametrize(
    ("erased", "left"),
    [(FINAL, [f"{TEMPORARY} 22"]), (TEMPORARY, [f"{FINAL} 21", f"{FINAL} 22", f"{TEMPORARY} 20"])],
)
def test_an_id_that_passed_to_someone_else_is_erased_for_one_holder_only(reused, tmp_path, erased, left):
    site = reused.copy_to(tmp_path / "site")
    site.ew("erase", erased, "--yes")
    assert site.scored()[6:] == left


@pytest.fixture(scope="module")
def reused(renamed, tmp_path_factory):
    site = renamed.copy_to(tmp_path_factory.mktemp("reused"))
    site.enrol(22, {4: TEMPORARY})
    site.ew("run", "--as-of", "2025-09-22")
    return site.shared()
