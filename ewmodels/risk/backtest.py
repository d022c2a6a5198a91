"""Tests CR-NODE forward on one term, week by week, through the feature path that the night uses."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.audit import audit_by_student
from ewmodels.academic.tables import STUDENTS
from ewmodels.errors import UserError
from ewmodels.modelling.backtest import Evaluation
from ewmodels.modelling.harness import Backtest
from ewmodels.progress import step
from ewmodels.risk import past_terms
from ewmodels.risk.card import risk_card, summary_lines
from ewmodels.risk.contenders import RiskContenders, usable_starter, with_rates_of
from ewmodels.risk.crnode.model import RiskModel, scorable
from ewmodels.risk.data import RiskData
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.features.cuts import weekly_cuts
from ewmodels.risk.results import RiskResults
from ewmodels.runs.run import Run

WEEKLY_UNTIL_DAY = 112
"""The last day of a course that is tested weekly. A longer course is then tested every fourth week."""
MOST_TEST_ROWS = 300_000
USUAL_CAPACITY = 0.1


@dataclass(frozen=True)
class Split:
    train: LabelledExamples
    test: LabelledExamples
    terms: list[str]
    overlapping: list[str]
    starter: RiskModel | None


def evaluate(run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
    settings = run.settings.risk
    split = forward_split(run, test_term, terms)
    contenders = RiskContenders(settings, split.starter)
    with step("fitting CR-NODE and its baselines"):
        tested = Backtest.run(
            contenders.all(), split.train, split.test, split.test.about, settings.capacity or USUAL_CAPACITY
        )
    assert contenders.model
    with step("measuring the forecasts"):
        audit = audit_by_student(run.warehouse.read(STUDENTS))
        results = RiskResults.measure(tested, split.test, audit, contenders.model, split.terms, split.overlapping)
        card = risk_card(results, settings, run.settings.simulated)
    return Evaluation(card, results.long_rows(), summary_lines(results))


def forward_split(run: Run, test_term: str, named: Sequence[str] | None) -> Split:
    settings, data, today = run.settings.risk, RiskData(run), run.settings.today()
    labels = data.labels(today)
    finished = past_terms.finished_terms(data, labels)
    past_terms.choose_terms(finished, [test_term], today, settings)
    start = finished.loc[test_term, "start"]
    known, known_by = (labels, today) if named else (data.labels(start), start)
    earlier = finished if named else past_terms.finished_terms(data, known)
    terms = past_terms.choose_terms(earlier, named, known_by, settings)
    train = past_terms.training_examples(data, known, terms, settings)

    day = F.datediff("as_of", "start_date")
    cuts = weekly_cuts(past_terms.labelled_courses(data, labels, [test_term])).where(
        (day <= WEEKLY_UNTIL_DAY) | (day % 28 == 0)
    )
    test = past_terms.collect(data, _few_enough(data.sized(cuts)), labels)
    test = test.where(scorable(test.rows, settings.inputs))
    if not test.enough_to_learn_from:
        raise UserError(f"{test_term} has too few passes and failures to test on. Name a larger term.")
    overlapping = [term for term in terms if earlier.loc[term, "known_on"] >= start]
    return Split(train, with_rates_of(train, test), terms, overlapping, usable_starter(data.calendar, terms))


def _few_enough(cuts: DataFrame) -> DataFrame:
    """Sample the cuts down to about `MOST_TEST_ROWS` rows. It keeps whole courses, the same ones every week."""
    share = MOST_TEST_ROWS / (cuts.agg(F.sum("class_size")).collect()[0][0] or 1)
    return cuts.where(F.pmod("course", F.lit(1000)) < 1000 * share)
