"""The forward test on real transcripts: train before 2016-2, and forecast it."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.outlook import coverage
from ewmodels import Site
from ewmodels.runtime import session
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow
KEY = ["student_id", "course_code"]


def forecasts(site):
    site.ew("forecast", "--term", "2016-2")
    return pd.DataFrame(site.sql("SELECT * EXCLUDE (run_id) FROM grade_forecast ORDER BY student_id, course_code"))


@pytest.fixture(scope="module")
def ufrn(spark, outside_data, tmp_path_factory):
    site = SiteFolder(tmp_path_factory.mktemp("ufrn"))
    for name in ("terms.csv", "grades.csv"):
        site.write(name, (outside_data / "ufrn" / name).read_text())
    site.init("grades.max=10", "grades.pass_mark=5").ew("ingest")
    site.ew("train", "grades", "--as-of", "2016-08-01")
    site.ew("run", "--as-of", "2016-08-01")
    forecast = forecasts(site)
    return site.shared(), pd.read_csv(site.exports / "grades.csv", dtype=str), forecast


def test_every_registration_is_forecast_better_than_by_the_baseline(ufrn):
    _, grades, forecast = ufrn
    assert len(forecast) == 2767
    graded = grades.assign(grade=pd.to_numeric(grades.grade, errors="coerce")).dropna()
    returning = graded.student_id.isin(graded.student_id[graded.term_id < "2016-2"])
    rows = (
        graded[returning & (graded.term_id == "2016-2")].groupby(KEY).grade.max().reset_index().merge(forecast, on=KEY)
    )
    assert len(rows) == 2442
    assert (rows.predicted_grade - rows.grade).abs().mean() / 10 < 0.188
    assert roc_auc_score(rows.grade < 5, rows.fail_probability) > 0.772
    assert 0.75 <= rows.grade.between(rows.grade_low, rows.grade_high).mean() <= 0.85


def test_the_outlooks_intervals_hold_about_four_in_five_courses_and_students(ufrn):
    inside = coverage(Site.open(ufrn[0].folder), "2016-2")["inside"]
    assert 0.7 <= inside["coming courses"] <= 0.9
    assert 0.7 <= inside["students' mean grades"] <= 0.9


def test_the_terms_own_grades_and_the_batches_change_no_forecast(ufrn, tmp_path, monkeypatch):
    site, grades, before = ufrn[0].copy_to(tmp_path), ufrn[1].copy(), ufrn[2]
    own = grades.index[grades.term_id == "2016-2"]
    grades.loc[own] = grades.loc[own].assign(grade=[["", "0", "W", "CR"][n % 4] for n in range(len(own))])
    grades.sample(frac=1, random_state=0).to_csv(site.exports / "grades.csv", index=False)
    site.ew("ingest")
    assert site.value("SELECT count(*) FROM grades WHERE term_id = '2016-2' AND grade = 'CR'") > 500

    def start_in_small_batches(*arguments, start=session.start):
        spark = start(*arguments)
        spark.conf.set("spark.sql.adaptive.enabled", "false")
        spark.conf.set("spark.sql.shuffle.partitions", "3")
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "37")
        return spark

    monkeypatch.setattr(session, "start", start_in_small_batches)
    pd.testing.assert_frame_equal(forecasts(site), before, atol=2e-4)
