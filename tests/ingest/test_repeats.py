from datetime import UTC, date, datetime

import pyarrow as pa
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS
from ewmodels.ingest.events.repeats import without_repeats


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
