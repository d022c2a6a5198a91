import numpy as np
import pandas as pd
import pytest

from ewmodels.modelling.calibration import sigmoid
from ewmodels.modelling.harness import Backtest
from ewmodels.risk import gate
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.train import latest_terms
from tests.risk.rows import with_sequences


@pytest.mark.parametrize(
    ("auc", "passes"),
    [
        ({"candidate": 0.8, "rule": 0.7}, True),
        ({"candidate": 0.7, "rule": 0.7}, False),
        ({"candidate": 0.8, "rule": 0.7, "live": 0.8}, True),
        ({"candidate": 0.8, "rule": 0.7, "live": 0.81}, False),
        ({"candidate": 0.8, "rule": 0.7, "starter": 0.801, "live": 0.8}, True),
        ({"candidate": 0.8, "rule": 0.7, "starter": 0.81, "live": 0.8}, False),
        ({"candidate": np.nan, "rule": np.nan}, False),
    ],
)
def test_a_candidate_must_beat_the_rule_and_be_no_worse_than_the_other_models(auc, passes):
    assert gate.judge(gate.Scores(pd.DataFrame([auc]), pd.DataFrame()), "T", must_prove=False)[0].passed == passes


def against_the_starter(students, candidate, starter):
    """Each student has five weekly rows. A contender is a function of the true logit and of some noise."""
    random = np.random.default_rng(1)
    logits, noise = random.normal(0, 1.5, students), random.normal(0, 1, students)
    failed = random.random(students) < sigmoid(logits)
    truth = pd.DataFrame({"student": np.tile(range(students), 5), "day": np.repeat(range(5), students)})
    forecasts = {
        name: pd.DataFrame({"probability": np.tile(sigmoid(contender(logits, noise)), 5), "flagged": False})
        for name, contender in (("candidate", candidate), ("starter", starter))
    }
    scores = gate.Scores.of(Backtest(truth.assign(failed=np.tile(failed, 5)), forecasts), gate.DRAWS)
    return gate.judge(scores, "T", must_prove=True)[0]


def test_a_lead_over_the_starter_counts_only_once_there_are_students_enough_to_show_it():
    few, many = (against_the_starter(n, lambda z, _: z, lambda z, noise: z + 0.3 * noise) for n in (60, 6000))
    assert few.candidate > few.fallback
    assert (few.passed, many.passed) == (False, True)


def test_closer_probabilities_pass_only_if_the_order_is_as_good():
    assert against_the_starter(3000, lambda z, _: z, lambda z, _: z / 4).passed
    assert not against_the_starter(3000, lambda z, noise: z + 0.5 * noise, lambda z, _: z / 8).passed
    assert not against_the_starter(3000, lambda z, _: z, lambda z, _: z).passed


@pytest.mark.parametrize(
    ("sizes", "tested"),
    [((400, 400, 400), ["2"]), ((400, 400, 40), ["1", "2"]), ((400, 40), []), ((40, 400), []), ((400,), [])],
)
def test_a_small_last_term_is_tested_with_the_one_before(sizes, tested):
    terms = [str(n) for n in range(len(sizes))]
    about = pd.DataFrame({"term_id": np.repeat(terms, sizes), "enrollment": range(sum(sizes))})
    rows = with_sequences(*[[]] * len(about))
    assert latest_terms(LabelledExamples(about.assign(failed=about.index % 2 == 0), rows, rows), terms) == tested
