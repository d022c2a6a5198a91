"""The guarantees, through `ew`, on one small simulated college."""

import json
from datetime import timedelta

import pytest

import ewmodels
from ewmodels.simulator import TIMEZONE, TINY, simulate, write_tables
from tests.browser import opened
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

COLLEGE = simulate(TINY, seed=0)
TODAY, TERM = COLLEGE.today, COLLEGE.terms[-1]
WEEK_AGO = TODAY - timedelta(7)
RISK_TABLES = ["terms", "courses", "enrollments", "assignments", "submissions", "students", "events"]


@pytest.fixture(scope="module")
def by_starter(spark, tmp_path_factory):
    """A site that published a night a week ago, with no model."""
    site = SiteFolder(tmp_path_factory.mktemp("by-starter"))
    write_tables(COLLEGE, site.exports, before=TODAY, only=RISK_TABLES)
    site.init(f"timezone={TIMEZONE}", "simulated=true").ew("run", "--as-of", WEEK_AGO)
    return site.shared()


@pytest.fixture(scope="module")
def training(by_starter, tmp_path_factory):
    """That site after training, and what the command said."""
    site = by_starter.copy_to(tmp_path_factory.mktemp("trained"))
    outcome = site.ew("train", "risk", "--as-of", TODAY)
    return site.shared(), outcome


@pytest.fixture(scope="module")
def by_model(training, tmp_path_factory):
    """That site after the model has gone live and scored today."""
    site = training[0].copy_to(tmp_path_factory.mktemp("by-model"))
    site.ew("models", "promote", site.value("select model_version from models"))
    site.ew("run", "--as-of", TODAY)
    return site.shared()


@pytest.fixture
def college(by_model, tmp_path):
    return by_model.copy_to(tmp_path)


def night(site, day, leaving_out="run_id"):
    return site.sql(
        f"select * exclude ({leaving_out}) from course_risk where as_of = '{day}' order by student_id, course_id"
    )


def test_the_starter_scores_until_there_is_a_model(by_starter):
    assert by_starter.sql(
        "select distinct method, model_version[:7] as model, calibrated from course_risk_current"
    ) == [{"method": "cr-node", "model": "starter", "calibrated": True}]
    assert by_starter.value("select count(*) from course_risk_current where at_risk") > 0
    assert {"events", "activity_windows", "features", "course_risk"} <= {
        row["suite"] for row in by_starter.sql("from data_quality")
    }


def test_an_implausible_fail_rate_is_refused(college):
    config = college.folder / "ew.toml"
    config.write_text(config.read_text().replace("[risk]", "[risk]\nplausible_fail_rate = [0.9, 1.0]"))
    outcome = college.attempt("train", "risk")
    assert (outcome.code, "implausible" in outcome.err) == (2, True)


def test_training_tests_a_candidate_on_the_latest_finished_term(training):
    college, outcome = training
    assert f"the gate on {COLLEGE.terms[-2].term_id}" in outcome.out
    assert "failed or withdrew" in outcome.err
    assert "lead over the starter" in outcome.out
    (model,) = college.sql("from models")
    assert (model["promoted_at"] is not None) == ("Passed" in outcome.out)
    assert model["outcomes_through"] < str(TERM.start)


def test_everyone_is_scored_once_and_explained(by_model):
    assert " live " in by_model.ew("models", "list").out
    roster = by_model.sql(
        f"""select student_id, course_id from enrollments join courses using (course_id)
            where term_id = '{TERM.term_id}'
            and coalesce(enrolled_at < '{TODAY}', true) and coalesce(dropped_at >= '{TODAY}', true) order by all"""
    )
    assert roster
    assert (
        by_model.sql("select student_id, course_id from course_risk_current where method = 'cr-node' order by all")
        == roster
    )
    gaps = by_model.sql(
        """select any_value(r.base_risk) + sum(contribution) - any_value(risk) as gap, any_value(reason_1) as reason
           from risk_reasons r join course_risk_current using (as_of, student_id, course_id)
           group by student_id, course_id"""
    )
    assert len(gaps) == len(roster)
    assert all(abs(row["gap"]) < 1e-6 and row["reason"] for row in gaps)
    assert by_model.value("select count(risk_change_7d) from course_risk_current") == 0
    assert (
        by_model.value("select count(*) from model_metrics where evaluation = 'drift' and metric = 'shift_risk'") == 1
    )


@pytest.mark.parametrize("model", ["own", "starter"])
def test_the_future_and_the_batches_change_no_score_and_a_rerun_touches_only_its_night(college, spark, model):
    if model == "starter":
        college.ew("models", "rollback")
        college.ew("run", "--as-of", TODAY)
    before, older = night(college, TODAY), night(college, WEEK_AGO, "backfilled")
    events = college.value("select count(*) from events")
    write_tables(COLLEGE, college.exports, before=None, only=RISK_TABLES)
    changed = {
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
        "spark.sql.adaptive.coalescePartitions.enabled": "false",
    }
    usual = {key: spark.conf.get(key) for key in changed}
    try:
        for key, value in changed.items():
            spark.conf.set(key, value)
        ewmodels.Site.open(college.folder, spark).run(TODAY)
    finally:
        for key, value in usual.items():
            spark.conf.set(key, value)
    assert college.value("select count(*) from events") > events
    for row, earlier in zip(night(college, TODAY), before, strict=True):
        assert row == pytest.approx(earlier, abs=1e-5)
    assert night(college, WEEK_AGO, "backfilled") == older


def test_a_backfill_fills_gaps_keeps_published_nights_and_leaves_the_current_table(college):
    older, current = night(college, WEEK_AGO, "backfilled"), college.sql("from course_risk_current order by all")
    college.ew("run", "--as-of", WEEK_AGO - timedelta(1), "--until", WEEK_AGO + timedelta(1))
    assert [
        row["backfilled"] for row in college.sql("select distinct as_of, backfilled from course_risk order by 1")
    ] == [True, False, True, False]
    assert night(college, WEEK_AGO, "backfilled") == older
    assert college.sql("from course_risk_current order by all") == current
    assert college.value("select count(distinct as_of) from risk_reasons") == 4


def test_a_failed_check_publishes_nothing(college):
    write_tables(COLLEGE, college.exports, before=TODAY + timedelta(1), only=RISK_TABLES)
    own = college.folder / "expectations"
    own.mkdir()
    check = {
        "type": "expect_column_values_to_be_between",
        "kwargs": {"column": "risk", "max_value": 0},
        "description": "nobody is at risk",
    }
    (own / "course_risk.json").write_text(json.dumps({"expectations": [check]}))
    before = college.sql("from course_risk order by all"), college.sql("from course_risk_current order by all")
    outcome = college.attempt("run", "--as-of", TODAY + timedelta(1))
    assert (outcome.code, "nobody is at risk" in outcome.err) == (3, True)
    assert (
        college.sql("from course_risk order by all"),
        college.sql("from course_risk_current order by all"),
    ) == before
    assert college.value("select status from runs order by started_at desc limit 1") == "check_failed"


def test_after_the_term_the_current_table_is_empty_and_its_scores_are_reviewed(college):
    write_tables(COLLEGE, college.exports, before=None, only=RISK_TABLES)
    college.ew("run", "--as-of", TERM.end + timedelta(20))
    assert college.value("select count(*) from course_risk_current") == 0
    found = college.value(
        "select value from model_metrics where evaluation = 'outcomes' "
        f"and metric = 'fail_rate' and group_value = '{TODAY}'"
    )
    expected = college.value(
        "select avg((outcome != 'pass')::int) from course_risk "
        f"join enrollments using (student_id, course_id) where as_of = '{TODAY}'"
    )
    assert found == pytest.approx(expected)


def test_a_rollback_returns_to_the_starter(college):
    assert "the starter" in college.ew("models", "rollback").out
    assert college.value("select count(promoted_at) from models") == 0


def test_the_backtests_card_opens_in_a_browser(college):
    write_tables(COLLEGE, college.exports, before=None, only=RISK_TABLES)
    college.write("students_2.csv", "student_id\nhas-no-audit-columns\n")
    college.ew("ingest")
    college.ew("backtest", "risk", "--test-term", TERM.term_id)
    assert college.value("select count(distinct contender) from model_metrics where evaluation = 'backtest'") == 5
    with opened(college.folder / f"reports/backtest-risk-{TERM.term_id}.html") as page:
        text = page.inner_text("body")
        assert "simulated" in text.lower()
        assert "too few to tell" in text
        assert "first_generation" in text
        assert page.locator("svg").count() == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--as-of", "2999-01-01"], "has not begun"), (["--as-of", "2024-02-01", "--until", "2024-01-01"], "is before")],
)
def test_impossible_nights_are_refused(by_starter, arguments, cause):
    outcome = by_starter.attempt("run", *arguments)
    assert (outcome.code, cause in outcome.err) == (2, True)
