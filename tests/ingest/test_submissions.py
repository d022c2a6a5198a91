"""Submissions are filed by term, and follow their assignment when it arrives late or moves."""

import pytest

from tests.ingest.warehouses import data_files
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

WORK = "student_id,assignment_id,submitted_at,score\n"


def filed(site):
    rows = site.sql("select assignment_id, term_id, score from submissions")
    return sorted(tuple(row.values()) for row in rows)


def test_a_night_rewrites_its_own_term_and_refiles_work_whose_assignment_changes_term(spark, tmp_path):
    site = SiteFolder(tmp_path)
    site.write("terms.csv", "term_id,start_date,end_date\nold,2025-01-01,2025-05-01\nnow,2025-09-01,2025-12-01\n")
    site.write("courses.csv", "course_id,term_id,course_code\nc0,old,C\nc,now,C\n")
    site.write("enrollments.csv", "student_id,course_id\na,c0\na,c\n")
    site.write("assignments.csv", "assignment_id,course_id\nspring,c0\nautumn,c\n")
    site.write("submissions/2025-05-01.csv", WORK + "a,spring,2025-02-01 10:00,1\n")
    site.init("timezone=UTC")
    site.ew("ingest")

    before = data_files(site)
    site.write("submissions/2025-09-03.csv", WORK + "a,autumn,2025-09-02 10:00,2\na,early,2025-09-02 10:00,3\n")
    site.ew("ingest")
    assert filed(site) == [("autumn", "now", 2), ("early", "", 3), ("spring", "old", 1)]
    written = {path.parent.name for path in data_files(site) - before if "submissions" in path.parts}
    assert written == {"term_id=now", "term_id="}

    site.write("assignments.csv", "assignment_id,course_id\nspring,c\nearly,c\n")
    site.ew("ingest", "--accept-shrink")
    assert filed(site) == [("autumn", "", 2), ("early", "now", 3), ("spring", "now", 1)]
