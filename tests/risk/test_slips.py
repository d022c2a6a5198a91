"""What a night and the model store do when a site's settings or commands are slightly wrong."""

from datetime import date

import pytest

from ewmodels.modelling import registry
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import open_run
from ewmodels.serving.publish.first_flags import first_flags
from ewmodels.serving.tables import ENROLLMENT_OUTCOMES
from tests.frames import frame
from tests.stored_files import holding

GRADES = "student_id,term_id,course_code,grade\n"


def college(site, grades):
    terms = ("old,2025-01-01,2025-05-01", "now,2025-09-01,2025-12-01", "next,2026-01-10,2026-05-01")
    site.write("terms.csv", "\n".join(["term_id,start_date,end_date", *terms]))
    site.write("courses.csv", "course_id,term_id,course_code\nc,now,C\n")
    site.write("enrollments.csv", "student_id,course_id\na,c\nb,c\n")
    site.write("grades.csv", GRADES + grades)
    return site.init("timezone=UTC")


@pytest.mark.slow
def test_grades_on_another_scale_stop_the_night(site):
    outcome = college(site, "a,old,B,3\nb,old,B,8\n").attempt("run", "--as-of", "2025-09-02")
    assert outcome.code == 2
    assert "outside the scale of 0 to 4" in outcome.err


@pytest.mark.slow
def test_a_forecast_that_fails_holds_up_no_risk_table_and_shows_in_the_status(site):
    outcome = college(site, "a,old,B,3\nb,old,B,XQ\na,next,D,\n").attempt("run", "--as-of", "2025-09-02")
    assert (outcome.code, site.value("select status from runs")) == (6, "partial")
    assert site.value("select count(*) from course_risk_current") == 2
    assert "unknown code (XQ)" in site.ew("status", "--as-of", "2025-09-02").out


@pytest.mark.slow
def test_a_model_trained_for_the_past_serves_only_the_past(site):
    with open_run(site.init().settings, "train") as run:
        for year in (2025, 2023):
            known = {"outcomes_through": date(year, 5, 1), "as_of": date(year, 8, 1), "terms": [str(year)]}
            content = {"kind": "risk", "config": {}, "weights": b"", "note": "", "run_id": run.id}
            registry.save(run.warehouse, promote=True, **known, **content)
        versions = registry.versions(run.warehouse)
    assert [registry.live(versions, date(year, 9, 1)).terms for year in (2024, 2025)] == [["2023"], ["2025"]]


@pytest.mark.slow
def test_a_deleted_model_leaves_its_weights_in_no_file_and_the_live_one_is_refused(site):
    with open_run(site.init().settings, "train") as run:
        for year in (2024, 2025):
            known = {"outcomes_through": date(year, 5, 1), "as_of": date(year, 8, 1), "terms": [str(year)]}
            content = {"kind": "risk", "config": {}, "weights": f"weights of {year}".encode(), "note": ""}
            registry.save(run.warehouse, promote=True, run_id=run.id, **known, **content)
    old, live = site.value("select list(model_version order by trained_at) from models")
    assert "is live" in site.attempt("models", "delete", live).err
    site.ew("models", "delete", old)
    assert site.value("select model_version from models") == live
    assert holding(site.warehouse_folder, "weights of 2025") and not holding(site.warehouse_folder, "weights of 2024")


def test_a_first_flag_outlasts_its_deleted_night_when_an_earlier_night_is_filled(spark):
    nights = "student_id,course_id,as_of,at_risk\na,c,2025-09-01,false\na,c,2025-10-01,true"
    stored = "student_id,course_id,first_scored_on,first_flagged_on\na,c,2025-09-05,2025-09-09"
    frames = frame(spark, COURSE_RISK, nights), frame(spark, ENROLLMENT_OUTCOMES, stored)
    (row,) = first_flags(*frames, [date(2025, 9, 1), date(2025, 10, 1)]).collect()
    assert (row.first_scored_on, row.flag.as_of) == (date(2025, 9, 1), date(2025, 9, 9))
