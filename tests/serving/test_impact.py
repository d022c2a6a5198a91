import pandas as pd
import pytest

from benchmarks.impact import coverage, simulated_term
from ewmodels.serving.impact.effects import estimate_effects
from ewmodels.serving.impact.measures import POOLED, _pooled
from ewmodels.serving.impact.wording import effect_sentences
from tests.browser import opened
from tests.college import MARKUP

slow = pytest.mark.slow


@slow
@pytest.mark.parametrize("lottery", [False, True])
@pytest.mark.parametrize("effect", [0, -0.2])
def test_the_interval_holds_a_simulated_effect_that_a_raw_comparison_misses(lottery, effect):
    found = coverage(60, effect, lottery, seeds=100)
    assert found["covered"] >= 90
    assert found["median half-width"] < 0.15
    assert found["raw gap"] - effect > 0.15
    if not effect:
        assert found["a place's interval holds zero"] >= 90


def test_it_says_when_there_are_too_few_students_or_a_place_changed_nobodys_contact():
    few = estimate_effects(simulated_term(1, -0.2, True, seed=0)[0])
    assert (few.by_lottery, few.place_on_failing) == (True, None)
    assert next(effect_sentences(few)).startswith("There are too few students")
    draws, _ = simulated_term(60, -0.2, True, seed=0)
    assert next(effect_sentences(estimate_effects(draws))).startswith("Being reached lowered the chance of failing.")
    for reached in (False, True):
        found = estimate_effects(draws.assign(reached=reached))
        assert (bool(found.place_on_failing), found.contact_on_failing) == (True, None)


def test_a_small_group_is_pooled_with_another_so_that_no_total_gives_it_away():
    groups = pd.Series([*"aaaaaa", *"bbbb", "c"])
    assert _pooled(groups, pd.Series(groups.index % 2 == 0), 2).tolist() == [*"aaaaaa", *[POOLED] * 5]


@slow
def test_the_account_counts_who_failed_and_who_was_flagged_listed_and_reached(advising):
    def measures(group_by, value):
        rows = advising.pairs(f"select group_value, measure, value from term_impact where group_by = '{group_by}'")
        return {measure: number for group, measure, number in rows if group == value}

    expected = {"students": 9, "failed": 5, "failed_flagged": 4, "failed_listed": 3, "failed_reached": 1}
    assert measures("all", "all").items() >= (expected | {"median_days_of_warning": 67}).items()
    assert measures("students.group", "first").items() >= {"students": 4, "failed": 2, "failed_flagged": 2}.items()
    assert measures("contact", "reached") == {"students": 1, "failed": 1}
    assert measures("contact", "tried, not reached") == {"students": 2, "failed": 0}
    assert "9 5 (56%) 4 (80%) 67 3 (60%) 1 (20%)" in " ".join(advising.account.split())


@slow
def test_the_report_fits_one_printed_page_and_markup_stays_text(advising):
    with opened(advising.folder / "reports/impact-2025FA.html") as page:
        assert "too few students at the lists' edge" in page.inner_text("#effect")
        assert "simulated" in page.inner_text("header")
        assert MARKUP in page.inner_text("#groups")
        assert page.locator("img, script").count() == 0
        assert b"/Count 1\n" in page.pdf(format="A4")


@slow
@pytest.mark.parametrize(("term", "message"), [("2025FA", "have a final result"), ("2026SP", "from: 2025FA, 2025SP")])
def test_it_refuses_a_term_with_no_grades_or_no_nights(own_college, term, message):
    outcome = own_college.attempt("impact", "--term", term)
    assert (outcome.code, message in outcome.err) == (2, True)
