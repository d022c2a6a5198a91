import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from ewmodels.errors import UserError
from ewmodels.modelling.calibration import sigmoid
from ewmodels.modelling.trees import Trees
from ewmodels.persistence.inputs import NAMES
from ewmodels.persistence.model import PersistenceModel
from ewmodels.persistence.reasons import reasons
from ewmodels.persistence.train import learnable
from ewmodels.settings.grades import GradeSettings

SIGNALS = ["unpaid {fees}"]


def simulated(count, seed):
    """Leaving follows low grades, a signal, and not having registered. Each student has a course of their own."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(np.nan, range(count), [*NAMES, "signal_0"]).assign(
        student=[f"{seed}-{n}" for n in range(count)],
        as_of=date(2025, 12, 20),
        own_term="FA",
        term_grade=random.random(count).round(2),
        signal_0=(random.random(count) < 0.2).astype(float),
        registered=(random.random(count) < 0.7).astype(float),
        share_registered=random.choice([0.6, 0.7], count),
        credits=random.integers(6, 18, count),
    )
    chance = sigmoid((1 - 4 * rows["term_grade"] + 2 * rows["signal_0"] - 2 * rows["registered"]).to_numpy())
    return rows.assign(failed=random.random(count) < chance, course_codes=[[name] for name in rows["student"]])


@pytest.fixture(scope="module")
def model():
    return PersistenceModel.fit(simulated(2000, 0), SIGNALS, seed=0)


def test_stored_trees_give_scikit_learns_own_sums_and_shapley_values_add_up():
    random = np.random.default_rng(0)
    inputs = np.where(random.random((500, 3)) < 0.2, np.nan, random.normal(size=(500, 3)))
    estimator = HistGradientBoostingClassifier(max_iter=20)
    trees = Trees.from_state(Trees.fit(estimator, inputs, ~(inputs[:, 0] < inputs[:, 1])).state("t"), "t")
    np.testing.assert_allclose(trees(inputs), estimator.decision_function(inputs), atol=1e-9)
    assert np.ptp(trees(inputs) - trees.shapley_values(inputs).sum(1)) < 1e-6


def test_it_survives_storage_and_no_course_rate_holds_a_rows_own_outcome(model):
    test = simulated(1000, 1)
    config, weights = model.dump()
    restored = PersistenceModel.load(json.loads(json.dumps(config, allow_nan=False)), weights)
    chance = restored.forecast(restored.inputs(test, SIGNALS))["probability"]
    assert chance.equals(model.forecast(model.inputs(test, SIGNALS))["probability"])
    assert roc_auc_score(test["failed"], chance) > 0.8
    assert "course_rate" not in model.names


def test_reasons_quote_facts_that_differ_from_the_typical_student_and_point_the_right_way(model):
    rows = simulated(2, 2).assign(term_grade=[0.1, 0.95], signal_0=[1, 0], registered=[0, 1], share_registered=0.7)
    inputs = model.inputs(rows.assign(credits=model.norms["credits"]), SIGNALS)
    flagged = np.array([True, False])
    said = reasons(inputs, model.contributions(inputs), flagged, model.norms, SIGNALS, GradeSettings())
    assert set(said[0]) == {
        "this term's grades average 0.4 (typical student: 2.0)",
        "unpaid {fees} 1 (typical student: 0)",
        "not yet registered for next term (70% of students are)",
    }
    assert list(said[1]) == [
        "this term's grades average 3.8 (typical student: 2.0)",
        "registered for next term (70% of students are)",
        None,
    ]


@pytest.mark.parametrize(("leavers", "message"), [(5, "have 5 who left"), (90, "90% of the students of FA")])
def test_too_few_leavers_or_far_too_many_are_refused(leavers, message):
    with pytest.raises(UserError, match=message):
        learnable(simulated(100, 0).assign(failed=np.arange(100) < leavers))
