"""Tests persistence forward on one term, at three stages of it, and presents the result as a model card."""

from collections.abc import Sequence

import pandas as pd
import shap

from ewmodels import text
from ewmodels.academic.audit import audit_by_student
from ewmodels.academic.tables import MOST_GROUPS, STUDENTS
from ewmodels.modelling.backtest import Evaluation
from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Card, Section
from ewmodels.modelling.fairness import fairness, fairness_section
from ewmodels.modelling.harness import Backtest
from ewmodels.persistence.data import STAGES, PersistenceData, cuts_of, refuse_without_graduates
from ewmodels.persistence.model import PersistenceModel
from ewmodels.persistence.reasons import by_factor
from ewmodels.persistence.train import BY_GRADES, by_grades, fit_trial, known_passages, learnable, refit
from ewmodels.progress import step
from ewmodels.runs.run import Run

MODEL, PLAIN_TREE = "Persistence", "Boosted tree on six inputs"
_SIX = ("term_grade", "previous_grade", "mean_grade", "credits", "terms", "season")
_MAIN = ("auc", "pr_auc", "ece", "mean_probability", "fail_rate", "precision_at_capacity")
_EXPLAINED_ROWS = 3000


def evaluate(run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
    settings, today = run.settings, run.settings.today()
    refuse_without_graduates(run)
    data, signals = PersistenceData(run, today), settings.risk.signals
    (tested,) = known_passages(data, [test_term], today)
    first_cut = cuts_of(tested)[0]
    learned = known_passages(data, terms, today if terms else first_cut)
    with step("building and checking each student's inputs"):
        past, test = learnable(data.examples(learned)), data.examples([tested])
    with step("fitting the model and its baselines"):
        model = refit(fit_trial(past, settings), past, settings)
        plain = PersistenceModel.fit(past, (), settings.risk.seed, only=_SIX)
        plain = plain.calibrated(1, 0, plain.logits(plain.inputs(past, ())))
        forecasts = {
            name: one.forecast(one.inputs(test, signals)) for name, one in ((MODEL, model), (PLAIN_TREE, plain))
        }
    with step("measuring the forecasts"):
        backtest = Backtest(test, forecasts | {BY_GRADES: by_grades(test)})
        last = backtest.where(test["stage"] == STAGES[-1])
        by_stage = backtest.metrics("stage").sort_values(
            "group_value", key=lambda s: s.map(STAGES.index), kind="stable"
        )
        compared = last.compare()
        audited = fairness(last.only(MODEL), audit_by_student(run.warehouse.read(STUDENTS)), MOST_GROUPS)
        factors = by_factor(model.contributions(model.inputs(last.truth[:_EXPLAINED_ROWS], signals)), signals)

    names = ", ".join(one.term.id for one in learned)
    late = ", ".join(one.term.id for one in learned if data.known_on(one) >= first_cut)
    warnings = [f"Not a forward test: who left after {late} was not known during {test_term}."] * bool(late)
    after = by_stage[by_stage["group_value"] == STAGES[-1]]
    card = Card(
        f"Persistence after {test_term}",
        "The chance that a student neither returns next term nor graduates. On this page, to fail is to leave.",
        _sections(last, by_stage, compared, audited, factors),
        card_tables.headlines(after, MODEL, ("auc", "pr_auc", "ece", "precision_at_capacity")),
        {"Trained on": names, "Tested on": ", ".join(map(str, cuts_of(tested))), "Inputs": ", ".join(factors)},
        warnings,
        settings.simulated,
    )
    summary = [f"Test term {test_term}, trained on {names}.", *warnings, _summary(by_stage)]
    return Evaluation(card, pd.concat([part for part in (by_stage, compared, audited) if len(part)]), summary)


def _sections(
    last: Backtest, by_stage: pd.DataFrame, compared: pd.DataFrame, audited: pd.DataFrame, factors: pd.DataFrame
) -> list[Section]:
    after, own = by_stage[by_stage["group_value"] == STAGES[-1]], by_stage[by_stage["contender"] == MODEL]
    explanation = shap.Explanation(factors.to_numpy(), feature_names=[name[:40] for name in factors])
    caption = "Shapley values from shap's TreeExplainer, added up by factor. They show association, not cause."
    return [
        Section(
            "Beside the baselines, after the term",
            "Students who had not graduated, once the term's grades were in. Beneath each figure is its 95% interval.",
            [card_tables.by_contender(after, _MAIN), card_tables.comparisons(compared)],
            card_tables.standard_plots(last),
        ),
        Section(
            "Through the term",
            "The model alone, from what was known on three nights. Students who will graduate count as staying.",
            [card_tables.by_group(own, (*_MAIN, "flag_rate", "recall"), "Stage")],
        ),
        fairness_section("Fairness, after the term", audited),
        Section(
            "Reasons",
            plots=[
                card_plots.mean_sizes(explanation, "Size of each factor", "Mean absolute change in log-odds", caption),
                card_plots.beeswarm(explanation, "Shapley values", "Change in the log-odds of leaving"),
            ],
        ),
    ]


def _summary(by_stage: pd.DataFrame) -> str:
    figures = by_stage.set_index(["group_value", "contender", "metric"])["value"]
    shown = [(name, "auc") for name in (MODEL, PLAIN_TREE, BY_GRADES)]
    shown += [(MODEL, metric) for metric in ("ece", "mean_probability", "fail_rate")]
    rows = [
        [stage, int(size), *("-" if pd.isna(x := figures[stage, *key]) else f"{x:.3f}" for key in shown)]
        for stage, size in by_stage.groupby("group_value", sort=False)["row_count"].first().items()
    ]
    return text.table(
        ["Stage", "Students", "AUC", PLAIN_TREE, BY_GRADES, "Calibration error", "Mean chance", "Left"], rows
    )
