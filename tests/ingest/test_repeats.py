from datetime import UTC, date, datetime

import pyarrow as pa
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS
from ewmodels.ingest.events.repeats import without_repeats
from tests.frames import frame


def clicks(spark, *rows):
    click = {
        "student_id": "s",
        "course_id": "c",
        "occurred_at": datetime(2025, 9, 1, tzinfo=UTC),
        "day": date(2025, 9, 1),
    }
    rows = [click | {"source_file": file, "event_id": event_id} for file, event_id in rows]
    return spark.createDataFrame(pa.Table.from_pylist(rows, EVENTS.arrow_schema()))


def test_an_id_counts_once_within_its_source(spark):
    assert without_repeats(clicks(spark, ("lms/a", "1"), ("lms/b", "1"), ("video/a", "1"))).count() == 2


def test_merging_one_file_after_another_keeps_the_fullest_count(spark):
    merged = without_repeats(clicks(spark, *[("t/a", None)] * 3, ("t/b", None)), F.lit(True))
    assert without_repeats(merged.unionByName(clicks(spark, ("t/c", None))), F.lit(True)).count() == 3


def test_an_id_that_repeats_with_other_content_is_no_duplicate(spark):
    rows = """
        source_file,event_id,student_id,course_id,occurred_at
        t/a,1,s,c,2025-09-01 10:00:00.25
        t/b,1,s,c,2025-09-01 10:00:00
        t/b,1,s,c,2025-09-01 11:00:00
        t/b,1,other,c,2025-09-01 10:00:00
        t/b,1,s,d,2025-09-01 10:00:00"""
    assert without_repeats(frame(spark, EVENTS, rows)).count() == 4
