"""`ew forecast`, `ew train grades` and `ew backtest grades` on one small simulated college."""

import dataclasses
from datetime import timedelta

import pytest

from ewmodels.simulator import MEDIUM, PASS_MARK, simulate, write_tables
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow
COLLEGE = simulate(dataclasses.replace(MEDIUM, students=300, catalogue=24, lms=False, untidy=0), seed=0)
TODAY, COMING, RUNNING = COLLEGE.today, COLLEGE.coming.term_id, COLLEGE.terms[-1]
FINISHED = [term.term_id for term in COLLEGE.terms[:-1]]


@pytest.fixture(scope="module")
def ingested(spark, tmp_path_factory):
    site = SiteFolder(tmp_path_factory.mktemp("college"))
    write_tables(COLLEGE, site.exports, before=TODAY, format="csv", only=("terms", "grades"))
    with (site.exports / "grades.csv").open() as file:
        header = file.readline().replace('"', "").strip().split(",")
    late = {"student_id": "transfer", "term_id": COMING, "posted_at": str(TODAY + timedelta(3))}
    extra = [late | {"course_code": "CREDITED", "grade": "TR"}, late | {"course_code": "BRAND-NEW", "posted_at": ""}]
    with (site.exports / "grades.csv").open("a") as file:
        file.writelines(",".join(row.get(name, "") for name in header) + "\n" for row in extra)
    site.init("grades.max=100", f"grades.pass_mark={PASS_MARK}").ew("ingest")
    return site.shared()


@pytest.fixture
def college(ingested, tmp_path):
    return ingested.copy_to(tmp_path)


def forecast_days(site):
    return site.sql(
        "SELECT as_of, count(*) AS n, max(model_version) AS model FROM grade_forecast GROUP BY 1 ORDER BY 1"
    )


def test_the_night_forecasts_with_the_baseline_then_the_model_and_only_when_something_changed(college):
    registrations = college.value(f"SELECT count(*) FROM grades WHERE term_id = '{COMING}'")
    assert "building the grade matrices" in college.ew("forecast", "--as-of", TODAY).err
    assert college.value("SELECT bool_and(method LIKE 'baseline%') FROM grade_forecast")

    unchanged = college.ew("forecast", "--as-of", TODAY + timedelta(1))
    assert "Nothing to forecast" in unchanged.out
    assert "building the grade matrices" not in unchanged.err

    assert "is live" in college.ew("train", "grades", "--as-of", TODAY).out
    (model,) = college.sql("SELECT * FROM models")
    assert model["terms"] == FINISHED
    assert model["outcomes_through"] < str(RUNNING.start)
    assert college.value("SELECT count(DISTINCT contender) FROM model_metrics WHERE evaluation = 'gate'") == 2
    assert college.value("SELECT max(rank) FROM prior_courses") <= 20
    assert not college.value("SELECT config LIKE '%S0000%' FROM model_files")

    # By then the transfer credit has been posted, so that course is no longer a registration.
    college.ew("forecast", "--as-of", TODAY + timedelta(4))
    assert forecast_days(college) == [
        {"as_of": str(TODAY), "n": registrations, "model": None},
        {"as_of": str(TODAY + timedelta(4)), "n": registrations - 1, "model": model["model_version"]},
    ]
    (row,) = college.sql("SELECT * FROM grade_forecast WHERE student_id = 'transfer' AND model_version IS NOT NULL")
    assert (row["method"], row["grades_through_term"]) == ("a2gp-new-student-and-course", FINISHED[-1])
    assert 30 < row["grade_low"] < row["predicted_grade"] < row["grade_high"] <= 100


def test_a_backtest_measures_three_contenders_and_says_when_it_is_not_forward(college):
    outcome = college.ew("backtest", "grades", "--test-term", FINISHED[1], "--terms", f"{FINISHED[0]},{FINISHED[2]}")
    card = (college.folder / f"reports/backtest-grades-{FINISHED[1]}.html").read_text()
    assert f"not a forward test: training used {FINISHED[2]}" in outcome.out
    assert "not a forward test" in card
    assert card.count("<svg") >= 5
    measured = "SELECT count(value) FROM model_metrics WHERE evaluation = 'backtest' AND metric = 'mae' AND group_by "
    assert college.value(measured + "IS NULL") == 3
    assert college.value(measured + "= 'course'") >= 3
    assert (college.value(measured + "= 'ablation'"), "without its three modules" in card) == (2, True)


def test_where_few_fail_the_weakest_forecasts_are_still_flagged(college):
    settings = college.folder / "ew.toml"
    settings.write_text(settings.read_text().replace(f"pass_mark = {PASS_MARK}", "pass_mark = 1"))
    college.ew("forecast", "--as-of", TODAY)
    share, highest = "avg(at_risk::int)", "max(predicted_grade) filter (at_risk)"
    assert 0.03 < college.value(f"SELECT {share} FROM grade_forecast") <= 0.05
    assert college.value(f"SELECT {highest} <= min(predicted_grade) filter (not at_risk) FROM grade_forecast")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["train", "grades", "--as-of", "2205-01-01"], "has not begun"),
        (["forecast", "--term", "1999"], "no term '1999'"),
        (["train", "grades", "--as-of", TODAY, "--terms", RUNNING.term_id], "not known as of"),
        (["backtest", "grades", "--test-term", FINISHED[1], "--terms", FINISHED[1]], "names the test term"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(college, command, cause):
    outcome = college.attempt(*command)
    assert outcome.code == 2
    assert cause in outcome.err


def test_a_scale_of_its_own_needs_a_pass_mark_of_its_own(site):
    outcome = site.attempt("init", site.folder / "new", f"--source=tables={site.folder}", "--set=grades.max=100")
    assert outcome.code == 2
    assert "set grades.pass_mark" in outcome.err
