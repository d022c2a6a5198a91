"""What scoring an older night again does to the grade forecast that advisers saw."""

import pytest

from tests.college import ANN, EVE, forecast, october

pytestmark = pytest.mark.slow


def test_an_older_night_keeps_its_forecast_unless_it_is_replaced(own_college):
    # This is the term's newest forecast, so only the risk scores of 12 October show that its night is an older one.
    seen = forecast(october(5), "2026SP", ANN, "STAT", 0.1) | {"inputs_checksum": "of earlier registrations"}
    own_college.put(grade_forecast=[seen])
    rerun = ("score", "--only", "grades", "--as-of", october(5))
    stored = "select student_id, course_code, run_id = 'run-f' as kept from grade_forecast order by all"

    own_college.ew(*rerun)
    assert own_college.pairs(stored) == [(ANN, "STAT", True)]
    own_college.ew(*rerun, "--replace")
    assert own_college.pairs(stored) == [(ANN, "LAW", False), (ANN, "STAT", False), (EVE, "STAT", False)]
