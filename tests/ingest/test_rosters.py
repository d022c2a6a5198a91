"""What a later roster says of the students whom it lacks."""

from datetime import date
from pathlib import Path

import pytest

from ewmodels.academic.tables import ENROLLMENTS
from ewmodels.ingest.records.latest import ranked_versions, winners
from ewmodels.ingest.records.rosters import with_unlisted
from ewmodels.settings.sources import TablesSettings
from tests.frames import frame

ROSTERS = {
    ("whole", "2025-09-01"): "a b c d gone",
    ("whole", "2025-09-08"): "a b c d",
    ("whole", "2025-09-15"): "a b c d new",
    ("added-to", "2025-09-01"): "a b c",
    ("added-to", "2025-09-08"): "e f g h",
    ("not-named-again", "2025-09-01"): "a b",
}


@pytest.mark.parametrize(
    ("rosters", "unlisted", "dropped"),
    [
        (None, {"whole gone"}, set()),
        ("whole", set(), {"whole gone", "added-to a", "added-to b", "added-to c"}),
        ("changes", set(), set()),
    ],
)
def test_a_guess_only_marks_a_student_and_the_setting_drops_them_on_the_rosters_date(spark, rosters, unlisted, dropped):
    lines = [f"{s},{course},t/{day},{day}" for (course, day), students in ROSTERS.items() for s in students.split()]
    rows = frame(spark, ENROLLMENTS, "\n".join(["student_id,course_id,source_file,delivered", *lines]))
    ranked = ranked_versions(rows.selectExpr("*", "false as replaced"), ENROLLMENTS)
    sources = {"t": TablesSettings(kind="tables", path=Path("/exports"), rosters=rosters)}
    found = winners(with_unlisted(ranked, sources, "UTC")).toArrow()
    found = {f"{row['course_id']} {row['student_id']}": row for row in found.to_pylist()}
    assert len(found) == 15
    assert {who: row["unlisted_on"] for who, row in found.items() if row["unlisted_on"]} == dict.fromkeys(
        unlisted, date(2025, 9, 8)
    )
    assert {who: row["dropped_at"].date() for who, row in found.items() if row["dropped_at"]} == dict.fromkeys(
        dropped, date(2025, 9, 8)
    )
