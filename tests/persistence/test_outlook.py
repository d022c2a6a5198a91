"""All three models on one simulated college, from training to one student's story."""

from dataclasses import replace

import pytest

from ewmodels.simulator import PASS_MARK, TIMEZONE, TINY, simulate, write_tables
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

COLLEGE = simulate(replace(TINY, students=400, turnover=0.15, views_a_session=0.2), seed=0)
TODAY, TERM, COMING = COLLEGE.today, COLLEGE.terms[-1].term_id, COLLEGE.coming.term_id
SCORES = ("course_risk", "grade_forecast", "leaving_risk", "student_outlook", "course_outlook", "worklist")


@pytest.fixture(scope="module")
def college(spark, tmp_path_factory):
    site = SiteFolder(tmp_path_factory.mktemp("outlook"))
    write_tables(COLLEGE, site.exports, before=TODAY, only=COLLEGE.tables(TODAY))
    site.init(f"timezone={TIMEZONE}", "grades.max=100", f"grades.pass_mark={PASS_MARK}", "simulated=true").ew("ingest")
    for kind in ("grades", "persistence"):
        # With so few students the gate is a matter of chance.
        if "is live" not in site.ew("train", kind, "--as-of", TODAY).out:
            site.ew("models", "promote", site.value(f"select model_version from models where kind = '{kind}'"))
    site.ew("run", "--as-of", TODAY)
    return site.shared()


def scores(site):
    return {name: site.sql(f"select * exclude (run_id) from {name} order by all") for name in SCORES}


def test_nothing_from_after_the_night_reaches_any_of_the_three_models(college, tmp_path):
    site = college.copy_to(tmp_path)
    write_tables(COLLEGE, site.exports, before=None, only=COLLEGE.tables(TODAY))
    # The stored forecast would stand if its inputs were the same, so another setting makes the night work it out again.
    settings = site.folder / "ew.toml"
    settings.write_text(settings.read_text().replace("\n[grades]", "\n[grades]\ncodes = {XX = 'audit'}"))
    assert "Forecast" in site.ew("run", "--as-of", TODAY).out
    assert site.value(f"select count(grade) from grades where term_id = '{TERM}'") > 500
    before, after = scores(college), scores(site)
    for name in SCORES:
        assert before[name], name
        for old, new in zip(before[name], after[name], strict=True):
            assert new | {"inputs_checksum": 0} == pytest.approx(old | {"inputs_checksum": 0}, abs=2e-4), name


def test_past_risks_come_from_a_model_that_had_not_seen_their_term(college):
    terms = college.sql(
        "select term_id, count(distinct as_of) n, min(model_version)[:7] model from past_risks group by 1"
    )
    assert sorted(map(tuple, map(dict.values, terms))) == [(t.term_id, 2, "starter") for t in COLLEGE.terms[:-1]]


def test_students_who_are_doing_badly_now_get_lower_forecasts_and_higher_chances_of_leaving(college):
    (found,) = college.sql("""
        with now as (select student_id, avg(risk - base_risk) as worse, max(risk) as risk from course_risk group by 1)
        select corr(worse, predicted_grade) filter (method like '%new-student') as forecast,
               corr(risk, leave_probability) as leaving, min(provisional_courses) as provisional,
               bool_and(dfw_probability > fail_probability) as dfw
        from now join grade_forecast using (student_id) join leaving_risk using (student_id)""")
    assert (found["forecast"] < -0.4, found["leaving"] > 0.3, found["provisional"] > 0, found["dfw"]) == (True,) * 4


def test_the_outlook_has_every_student_of_the_term_and_says_who_has_not_registered(college):
    def students(term):
        return {row["student_id"] for row in college.sql(f"select student_id from grades where term_id = '{term}'")}

    rows = {row["student_id"]: row for row in college.sql("from student_outlook_current")}
    assert {student for student, row in rows.items() if row["leave_probability"]} == students(TERM)
    assert (
        {student for student, row in rows.items() if row["registered_next_term"] is False}
        == students(TERM) - students(COMING)
        != set()
    )
    for row in (rows[student] for student in students(COMING)):
        assert row["credits_low"] <= row["expected_credits"] <= row["credits_high"] <= row["registered_credits"]
        assert row["gpa_low"] < row["expected_gpa"] < row["gpa_high"]


def test_the_course_outlook_adds_up_the_running_and_the_coming_courses(college):
    totals = "select stage, round(sum(expected_failures), 6) as total from course_outlook group by 1 order by 1"
    assert [row["total"] for row in college.sql(totals)] == [
        college.value("select round(sum(fail_probability), 6) from grade_forecast"),
        college.value("select round(sum(risk), 6) from course_risk"),
    ]


def test_explain_tells_the_whole_story_on_one_screen(college):
    student = college.value("""
        select student_id from worklist_current join student_outlook_current using (student_id)
        where leave_at_risk and registered_next_term order by length(other_courses) desc nulls last limit 1""")
    told = college.ew("explain", student).out
    for part in ("on the list of adviser", "FLAGGED, ", "chance of not returning", f"Registered for {COMING}", "DFW"):
        assert part in told
    assert len(told.splitlines()) <= 45


def test_a_snapshot_holds_the_outlook_and_a_backtest_writes_its_card(college, tmp_path):
    site = college.copy_to(tmp_path)
    site.ew("snapshot", "create", "now", "--term", TERM, "--as-of", TODAY)
    assert site.value("select count(leave_probability) = count(*) and count(expected_gpa) > 0 from term_snapshots")
    term = COLLEGE.terms[1].term_id
    assert "after the term" in site.ew("backtest", "persistence", "--test-term", term).out
    card = (site.folder / f"reports/backtest-persistence-{term}.html").read_text()
    assert ("first_generation" in card, card.count("<svg"), "Not a forward test" in card) == (True, 5, False)
