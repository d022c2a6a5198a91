import json

import pytest

from tests.college import ANN, BEN, CAT, EVE

pytestmark = pytest.mark.slow


def test_it_tells_the_score_its_path_the_reasons_the_inputs_and_the_model(college):
    told = " ".join(college.ew("explain", BEN, "--as-of", "2025-10-12", "--details").out.split())
    assert "FLAGGED: 90% risk of failing or withdrawing (+50 in 7 days)" in told
    assert "20.0 typical classmate +70.0 missing work 3 assignments missing" in told
    assert "2025-10-01 70% flagged risk-1 2025-10-05 40% risk-1 2025-10-12 90% flagged" in told
    assert "num_missing 3 0" in told
    assert "Method cr-node, model risk-1. Run run-1." in told


def test_an_earlier_night_shows_nothing_that_came_later(college):
    found = json.loads(college.ew("explain", ANN, "--as-of", "2025-10-05", "--format", "json").out)
    assert [night["as_of"] for night in found["courses"][0]["path"]] == ["2025-10-01", "2025-10-05"]
    assert [(row["course_code"], row["fail_probability"]) for row in found["forecasts"]] == [("STAT", 0.1)]


def test_it_covers_an_unscored_course_and_a_student_with_only_a_forecast(college):
    assert "not scored: no-data." in college.ew("explain", CAT).out
    told = college.ew("explain", EVE).out
    assert "No current course" in told
    assert "2 (1 to 3)" in told


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([BEN, "--as-of", "2025-10-11"], "2025-10-05, 2025-10-12"), (["x' or '1'='1"], "Nothing has been published")],
)
def test_it_refuses_where_nothing_was_published_without_quoting_the_id(college, arguments, message):
    outcome = college.attempt("explain", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert arguments[0] not in outcome.err
