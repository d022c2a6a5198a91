"""Tests CR-NODE forward on one term, week by week, through the feature path that the night uses."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.evaluation.backtest import Backtest
from ewmodels.evaluation.labelled import Labelled
from ewmodels.evaluation.risk_contenders import RiskContenders
from ewmodels.evaluation.risk_results import RiskResults
from ewmodels.features.cuts import weekly_cuts
from ewmodels.models.crnode.model import scorable
from ewmodels.progress import step
from ewmodels.reports.card_risk import risk_card, summary_lines
from ewmodels.stages import risk_examples as examples
from ewmodels.stages.metrics import store_metrics
from ewmodels.stages.risk_features import RiskData
from ewmodels.stages.run import Run
from ewmodels.warehouse.tables.inputs import STUDENTS

WEEKLY_UNTIL_DAY = 112
"""A longer course is then tested every fourth week."""
MOST_TEST_ROWS = 300_000
USUAL_CAPACITY = 0.1


@dataclass(frozen=True)
class Split:
    train: Labelled
    test: Labelled
    terms: list[str]
    overlapping: list[str]


def backtest(run: Run, test_term: str, terms: Sequence[str] | None, card: Path) -> None:
    settings = run.settings.risk
    split, contenders = forward_split(run, test_term, terms), RiskContenders(settings)
    with step("fitted CR-NODE and its baselines"):
        tested = Backtest.run(
            contenders.all(), split.train, split.test, split.test.about, settings.capacity or USUAL_CAPACITY
        )
    assert contenders.model
    with step("measured them and wrote the card"):
        results = RiskResults.measure(tested, split.test, _audit(run), contenders.model, split.terms, split.overlapping)
        risk_card(results, settings, run.settings.simulated).write(card)
        store_metrics(run, results.long_rows(), kind="risk", evaluation="backtest", term_id=test_term)
    for line in summary_lines(results):
        run.report(line)
    run.report(f"Model card: {card}")


def forward_split(run: Run, test_term: str, named: Sequence[str] | None) -> Split:
    if test_term in (named or ()):
        raise UserError(f"--terms names the test term, {test_term}. A model cannot be tested on what it learned from.")
    settings, data, today = run.settings.risk, RiskData(run), run.settings.today()
    labels = data.labels(today)
    finished = examples.finished_terms(data, labels)
    examples.choose_terms(finished, [test_term], today, settings)
    start = finished.loc[test_term, "start"]
    known, known_by = (labels, today) if named else (data.labels(start), start)
    earlier = finished if named else examples.finished_terms(data, known)
    terms = examples.choose_terms(earlier, named, known_by, settings)
    train = examples.training_examples(data, known, terms, settings)

    day = F.datediff("as_of", "start_date")
    cuts = weekly_cuts(examples.labelled_courses(data, labels, [test_term])).where(
        (day <= WEEKLY_UNTIL_DAY) | (day % 28 == 0)
    )
    test = examples.collect(data, _few_enough(data.sized(cuts)), labels)
    test = test.where(scorable(test.rows, settings.inputs))
    if not test.teachable:
        raise UserError(f"{test_term} has too few passes and failures to test on. Name a larger term.")
    return Split(train, test, terms, [term for term in terms if earlier.loc[term, "known_on"] >= start])


def _few_enough(cuts: DataFrame) -> DataFrame:
    """A sample of whole courses, the same ones every week."""
    share = MOST_TEST_ROWS / (cuts.agg(F.sum("class_size")).collect()[0][0] or 1)
    return cuts.where(F.pmod("course", F.lit(1000)) < 1000 * share)


def _audit(run: Run) -> pd.DataFrame:
    students = run.warehouse.read(STUDENTS).select("student_id", "program", "audit").toArrow().to_pandas()
    attributes = pd.DataFrame([json.loads(text) for text in students["audit"].fillna("{}")], dtype=object)
    return attributes.assign(program=students["program"]).set_axis(students["student_id"])
