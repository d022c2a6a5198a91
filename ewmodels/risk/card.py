"""Presents the risk backtest as a model card, and as a few lines of text."""

import pandas as pd

from ewmodels import text
from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Card, Section
from ewmodels.modelling.fairness import fairness_section
from ewmodels.risk.contenders import CR_NODE
from ewmodels.risk.inputs import FACTORS
from ewmodels.risk.results import RiskResults
from ewmodels.risk.shap_values import MEASURES
from ewmodels.settings.risk import RiskSettings

_MAIN = ("auc", "pr_auc", "macro_f1", "ece", "mean_probability", "fail_rate")
_FLAGS = ("flag_rate", "precision", "recall", "precision_pass", "recall_pass")
_CAPACITY = ("precision_at_capacity", "recall_at_capacity")


def summary_lines(results: RiskResults) -> list[str]:
    aucs, own = _by_day(results, "auc"), results.weekly.query("contender == @CR_NODE")
    extra = [_by_day(results, metric)[CR_NODE] for metric in ("ece", "mean_probability", "fail_rate")]
    table = pd.concat([aucs, *extra], axis=1).map(lambda value: "-" if pd.isna(value) else f"{value:.3f}")
    sizes = own.groupby("group_value")["row_count"].first()
    rows = [[day, int(sizes[str(day)]), *values] for day, *values in table.itertuples()]
    return [
        f"Test term {results.term_id}, trained on {', '.join(results.learned_from)}.",
        *_warnings(results),
        f"AUC by day of the course, then {CR_NODE}'s calibration error and mean risk beside the real rate:",
        text.table(["Day", "Enrolments", *aucs.columns, "Error", "Mean risk", "Real rate"], rows),
    ]


def risk_card(results: RiskResults, settings: RiskSettings, simulated: bool) -> Card:
    overall, own = results.overall, results.weekly.query("contender == @CR_NODE")
    rates = {"Mean risk": "mean_probability", "Real rate": "fail_rate"}
    weekly = Section(
        "Week by week",
        "Everyone still enrolled on each day, scored from what was known at the start of that day. Beneath each figure "
        "is its 95% interval, from resampling students.",
        [card_tables.by_group(own, (*_MAIN, *_CAPACITY), "Day", f"{CR_NODE} alone.")],
        [
            card_plots.lines(_by_day(results, "auc"), "AUC by day of the course", "AUC"),
            card_plots.lines(
                pd.DataFrame({label: _by_day(results, metric)[CR_NODE] for label, metric in rates.items()}),
                "Mean risk and real rate",
                "Share failing or withdrawing",
            ),
        ],
    )
    baselines = Section(
        f"Beside the baselines on day {results.day}",
        "The tree and the regression have the network's inputs and rows, with the sequence summarised. The "
        "rule and the starter learn nothing from this site, though the starter's level comes from its past grades.",
        [card_tables.by_contender(overall, _MAIN), card_tables.comparisons(results.compared)],
        card_tables.standard_plots(results.on_day),
    )
    flags = Section(
        f"Flags on day {results.day}",
        f"{CR_NODE} flags from a risk of {results.model.thresholds['high']:.2f}, set on validation students before the "
        f"test. Capacity is the {results.on_day.capacity:.0%} of enrolments with the highest risk. Nightly steadying "
        "is not applied, nor the starter's need for a stated fact.",
        [card_tables.by_contender(overall, (*_FLAGS, *_CAPACITY))],
    )
    curves = pd.DataFrame(results.model.curves).round({"epoch": 2}).set_index("epoch")
    curves = curves.rename(columns={"training_loss": "Fit rows", "validation_loss": "Validation rows"})
    learning = Section(
        "Training and reasons",
        plots=[
            card_plots.lines(
                curves[["Fit rows", "Validation rows"]], "Training curves", "Loss", "Of the first network."
            ),
            card_plots.mean_sizes(
                results.contributions,
                f"Size of each factor on day {results.day}",
                "Mean absolute change in risk",
                "How far each factor moves students from the typical classmate. It shows association, not cause.",
            ),
            card_plots.beeswarm(
                results.contributions,
                f"Shapley values on day {results.day}",
                "Change in risk",
                "Each dot is a group of students with similar values. Its colour is their mean of the factor's main "
                f"input: {', '.join(f'{name} for {factor}' for factor, name in zip(FACTORS, MEASURES, strict=True))}.",
                wide=True,
            ),
        ],
    )
    signals = f" and the signals {', '.join(settings.signals)}" * bool(settings.signals and settings.inputs != "paper")
    return Card(
        f"Course risk for {results.term_id}",
        _verdict(results),
        [baselines, weekly, flags, fairness_section(f"Fairness on day {results.day}", results.fairness), learning],
        card_tables.headlines(overall, CR_NODE, ("auc", "pr_auc", "macro_f1", "ece", "precision_at_capacity")),
        {
            "Trained on": ", ".join(results.learned_from),
            "Outcome": "failing the course, or withdrawing after the day of the score",
            "Inputs": f"the {settings.inputs} set{signals}; no demographics",
            "Marking delay": f"{settings.marking_delay_days} days, for scores with no posting date",
        },
        _warnings(results),
        simulated,
    )


def _verdict(results: RiskResults) -> str:
    gaps = results.compared.query("metric == 'auc_difference'")
    verdicts = {
        "better than": gaps[gaps["low"] > 0],
        "no differently from": gaps[(gaps["low"] <= 0) & (gaps["high"] >= 0)],
        "worse than": gaps[gaps["high"] < 0],
    }
    found = [
        f"{word} the {' and the '.join(rows['contender']).lower()}" for word, rows in verdicts.items() if len(rows)
    ]
    count = f"{len(results.on_day.truth):,} enrolments"
    return (
        f"On day {results.day}, {CR_NODE} ranks {count} {', and '.join(found)}."
        if found
        else f"{count} are too few to tell."
    )


def _warnings(results: RiskResults) -> list[str]:
    if not results.overlapping:
        return []
    terms = ", ".join(results.overlapping)
    return [f"Not a forward test: the outcomes of {terms} were not all known when {results.term_id} began."]


def _by_day(results: RiskResults, metric: str) -> pd.DataFrame:
    rows = results.weekly[results.weekly["metric"] == metric]
    table = rows.assign(day=rows["group_value"].astype(int)).pivot(index="day", columns="contender", values="value")
    return table[list(results.on_day.forecasts)]
