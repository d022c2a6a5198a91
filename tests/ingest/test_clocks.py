"""Two classes of 40, one of which has a break, and a small session that overlaps and outlasts them."""

from collections import Counter
from datetime import date, timedelta

import pyarrow as pa
import pytest

from ewmodels.academic.roster import course_calendar
from ewmodels.academic.tables import COURSES, TERMS
from ewmodels.ingest.events.clocks import LEAD_DAYS, Logs, course_clocks
from ewmodels.settings.sources import IngestSettings
from tests.frames import frame

SPANS = {"nursing": (0, 27, 40), "law": (0, 27, 40), "winter": (23, 40, 8)}
BREAK, OUTAGE, LOST, VOUCHED = [14, 15, 16, 17], 24, 5, 16


def day(n):
    return date(2025, 9, 1) + timedelta(n)


@pytest.fixture(scope="module")
def unknown_days(spark):
    rows = [
        {"course_id": course, "day": day(n), "block": 2 + student % 4, "page_views": 9, "day_views": 9}
        for course, (first, last, size) in SPANS.items()
        for n in range(first, last + 1)
        for student in range(4 if course == "nursing" and n in BREAK else size)
        if not (n == OUTAGE and student % 4 == 0)
    ]
    views = Counter(row["day"] for row in rows for _ in range(9))
    settings = IngestSettings(covered_days=[day(VOUCHED)], uncovered_days=[day(LOST)])
    logs = Logs(spark.createDataFrame(pa.Table.from_pylist(rows)), views, settings)
    dated = "".join(f"{course},t,{day(first)},{day(last)}\n" for course, (first, last, _) in SPANS.items())
    courses = frame(spark, COURSES, f"course_id,term_id,start_date,end_date\n{dated}")
    calendar = course_calendar(courses, frame(spark, TERMS, "term_id,start_date,end_date\nt,2025-09-01,2025-12-01"))
    stays = [
        {"course_id": course, "first": day(first), "last": day(last)}
        for course, (first, last, size) in SPANS.items()
        for _ in range(size)
    ]
    stays = spark.createDataFrame(pa.Table.from_pylist(stays))

    def between(since, until):
        clocks = course_clocks(logs, calendar, stays, day(since), day(until)).join(calendar, "course", "inner")
        running = {row.course_id: row.clock[LEAD_DAYS:] for row in clocks.collect()}
        return {
            course: [SPANS[course][0] + n for n in range(len(clock) - 1) if clock[n + 1] == clock[n]]
            for course, clock in running.items()
        }

    return between


def test_each_course_has_its_own_unknown_days_and_the_settings_overrule_them(unknown_days):
    assert unknown_days(0, 40) == {"nursing": [LOST, 14, 15, 17, OUTAGE], "law": [LOST, OUTAGE], "winter": [OUTAGE]}


def test_a_clock_does_not_depend_on_the_other_courses_or_nights_that_are_asked_for(unknown_days):
    assert unknown_days(23, 25) == {"winter": [OUTAGE]}
