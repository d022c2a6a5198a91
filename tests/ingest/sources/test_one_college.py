"""The simulated college, exported three ways."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ewmodels.simulator import TIMEZONE, TINY, simulate, write_tables
from ewmodels.simulator.canvas import write_canvas
from ewmodels.simulator.moodle import write_moodle
from ewmodels.simulator.plain_export import REGISTRAR
from tests.ingest.warehouses import contents
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

SETTINGS = (f"timezone={TIMEZONE}", "grades.max=100", "grades.pass_mark=70")


def test_tables_canvas_and_moodle_give_the_same_windows_and_scores(spark, tmp_path):
    college = simulate(replace(TINY, terms=1))
    results = {}
    for kind, write in (("tables", write_tables), ("canvas", write_canvas), ("moodle", write_moodle)):
        site = SiteFolder(tmp_path / kind)
        write(college, site.folder / kind, before=college.today)
        write_tables(college, site.exports, before=college.today, only=["terms"])
        site.init(*SETTINGS, sources=[f"{kind}={site.folder / kind}", f"tables={site.exports}"]).ew("ingest")
        site.ew("score", "--as-of", college.today)
        results[kind] = contents(site, "activity_windows", "course_risk")
    expected = results.pop("tables")
    assert len({row["risk"] for row in expected["course_risk"]}) > 20
    for found in results.values():
        assert found["activity_windows"] == expected["activity_windows"]
        for row, twin in zip(found["course_risk"], expected["course_risk"], strict=True):
            for name, value in twin.items():
                assert row[name] == pytest.approx(value, abs=1e-6), name


def test_a_site_that_starts_in_week_3_trains_without_clicks_and_finds_who_went_quiet(site):
    college = simulate(replace(TINY, students=150))
    today = college.terms[-1].day(18)
    write_canvas(college, site.folder / "canvas", before=today, log_days=30, format="parquet")
    write_tables(college, site.exports, before=today, only=REGISTRAR)
    site.init(*SETTINGS, sources=[f"canvas={site.folder / 'canvas'}", f"tables={site.exports}"]).ew("ingest")
    assert site.value("select min(day) from event_coverage") == str(college.terms[-1].start)
    site.ew("train", "risk", "--as-of", today)
    site.ew("score", "--as-of", today)
    quiet = site.sql(
        f"""
        select method, at_risk, concat(reason_1, reason_2, reason_3) as reasons
        from course_risk join activity_windows using (student_id, course_id)
        where page_views > 0 and day >= '{college.terms[-1].start}'
        group by student_id, course_id, all having count(*) >= 3 and max(day) < '{today - timedelta(10)}'
    """.replace("group by student_id, course_id, all", "group by student_id, course_id, 1, 2, 3")
    )
    assert quiet
    assert all(row["at_risk"] and row["method"] == "cr-node" for row in quiet), quiet
    assert site.value("select avg(at_risk::int) from course_risk") < 0.5
