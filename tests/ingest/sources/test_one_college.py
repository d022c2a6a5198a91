"""The simulated college, exported three ways."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ewmodels.academic.records import AcademicRecords
from ewmodels.runs.run import open_run
from ewmodels.simulator import TIMEZONE, TINY, UNTIDY, simulate, write_tables
from ewmodels.simulator.canvas import write_canvas
from ewmodels.simulator.moodle import write_moodle
from ewmodels.simulator.plain_export import REGISTRAR
from tests.ingest.warehouses import contents
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

SETTINGS = (f"timezone={TIMEZONE}", "grades.max=100", "grades.pass_mark=70")
FACTS = ("term_id", "no_attempt", "retake_in_term", "outcome", "missing")
NOT_CARRIED = {
    "tables": (),
    # Deleting a leaver's quiz erases the sign that it was half marked, so its points enter the class's mean.
    "canvas": ("score_gap", "norm_score_gap"),
    # The transcript has whole numbers, and Moodle has totals of its own.
    "moodle": ("earlier_grade", "norm_earlier_grade"),
}


def by_enrollment(rows):
    return {(row["student_id"], row["course_id"]): row for row in rows}


def academic_facts(site, today, scores):
    """What the product decided about each enrolment, under the names that the truth has."""
    with open_run(site.settings, "outcomes") as run:
        rows = by_enrollment(row.asDict() for row in AcademicRecords(run).outcomes(today).collect())
    return {
        key: row | {"retake_in_term": row["session"] > 0, "missing": scores.get(key, {}).get("num_missing")}
        for key, row in rows.items()
    }


def differences(kind, found, expected, names):
    for key in sorted(found.keys() | expected.keys()):
        if key not in found or key not in expected:
            yield f"{kind} {key}: {'unexpected' if key in found else 'absent'}"
            continue
        for name in names:
            if found[key][name] != pytest.approx(expected[key][name], abs=1e-6):
                yield f"{kind} {key}: {name} is {found[key][name]}, not {expected[key][name]}"


def test_tables_canvas_and_moodle_give_the_true_attempts_outcomes_and_missing_work(spark, tmp_path):
    """`test_every_kind_of_untidiness_occurs` shows what this college holds."""
    college = simulate(UNTIDY)
    truth, today = by_enrollment(college.truth(college.today).to_pylist()), college.today
    wrong, scores, windows = [], {}, {}
    for kind, write in (("tables", write_tables), ("canvas", write_canvas), ("moodle", write_moodle)):
        site = SiteFolder(tmp_path / kind)
        write(college, site.folder / kind, before=today)
        write_tables(college, site.exports, before=today, only=["terms"])
        # The rule reads none of `NOT_CARRIED`, so its risks must be equal too.
        sources = [f"{kind}={site.folder / kind}", f"tables={site.exports}"]
        site.init(*SETTINGS, "risk.starter=false", sources=sources).ew("ingest")
        site.ew("score", "--as-of", today, "--only", "risk")
        stored = contents(site, "activity_windows", "course_risk")
        scores[kind], windows[kind] = by_enrollment(stored["course_risk"]), stored["activity_windows"]
        wrong += differences(kind, academic_facts(site, today, scores[kind]), truth, FACTS)
        names = [name for name in stored["course_risk"][0] if name not in NOT_CARRIED[kind]]
        wrong += differences(kind, scores[kind], scores["tables"], names)
        wrong += [f"{kind}: other activity windows"] * (windows[kind] != windows["tables"])
    assert not wrong, "\n".join(wrong)
    assert len({row["risk"] for row in scores["tables"].values()}) > 20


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
