"""Presents the grades backtest as a model card, and as a few lines of text."""

import pandas as pd
import shap

from ewmodels.grades.a2gp.forecaster import NAMED_COURSES
from ewmodels.grades.contenders import A2GP, BASELINE
from ewmodels.grades.results import COURSE_METRICS, GradeResults
from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Card, Plot, Section
from ewmodels.modelling.harness import FEWEST_ROWS
from ewmodels.settings.grades import GradeSettings

_MAIN = ("mae", "auc", "pr_auc", "f1", "ece", "coverage")
_FLAGS = ("flag_rate", "precision", "recall", "precision_pass", "recall_pass", "macro_f1")
_CAPACITY = ("precision_at_capacity", "recall_at_capacity")
_COURSES_SHOWN = 60


def summary_lines(results: GradeResults) -> list[str]:
    lines = [f"Test term {results.term_id}, trained on {', '.join(results.on_time.learned_from)}.", *_warnings(results)]
    blocks = {
        "Students with an earlier grade": results.of_history("earlier grades"),
        "The same, by parts of A2GP": results.ablation[results.ablation["group_by"] == "ablation"],
        "New students": results.of_history("new student"),
        f"With the grades of {results.hidden_term} hidden": results.hidden,
    }
    for title, metrics in blocks.items():
        if metrics is None or metrics.empty:
            continue
        heading = f"{title} ({metrics['row_count'].iloc[0]:,} rows)"
        lines.append(f"\n{heading:<52}{'MAE 0-1':>8}{'AUC':>8}{'F1':>8}{'In 80%':>8}")
        for name, rows in metrics.groupby("contender", sort=False):
            values = rows.set_index("metric")["value"].reindex(["mae", "auc", "f1", "coverage"])
            lines.append(f"  {name:<50}" + "".join(f"{'-' if pd.isna(v) else f'{v:.3f}':>8}" for v in values))
    return [*lines[:-1], lines[-1] + "\n"]


def grades_card(results: GradeResults, scale: GradeSettings, simulated: bool) -> Card:
    main, trial, truth = results.of_history("earlier grades"), results.on_time, results.returning.truth
    accuracy = Section(
        "Accuracy",
        f"Students who had an earlier grade, forecast on the term's first day. MAE is a share of the scale: 0.1 is "
        f"{abs(scale.span) / 10:g} on {scale.min:g} to {scale.max:g}. Beneath each figure is its 95% interval, from "
        "resampling students. The grade interval should cover 0.8.",
        [card_tables.by_contender(main, _MAIN), card_tables.comparisons(results.compared)],
        [*card_tables.standard_plots(results.returning), _interval_plot(results, scale)],
    )
    flags = Section(
        "Flags",
        f"A registration is flagged from a chance of failing that was set before the test. Capacity is the "
        f"{results.returning.capacity:.0%} of registrations with the highest chance.",
        [card_tables.by_contender(main, (*_FLAGS, *_CAPACITY))],
    )
    learning = Section(
        "Training and reasons",
        plots=[
            card_plots.lines(
                trial.curves.set_index("epoch"), "Training curves", "MAE", "The fit that kept its latest term out."
            ),
            *_reasons_plot(results, scale),
        ],
    )
    return Card(
        f"Grade forecasts for {results.term_id}",
        _verdict(results),
        [accuracy, flags, _ablation(results), _early(results), *_new_students(results), _courses(results), learning],
        card_tables.headlines(main, A2GP, ("mae", "auc", "f1", "ece", "coverage")),
        {
            "Trained on": f"{', '.join(trial.learned_from)} ({trial.training_results:,} results)",
            "Forecast as of": str(trial.as_of),
            "Tested on": f"{len(truth):,} results of {truth['student'].nunique():,} students",
            "Failed": f"{truth['failed'].mean():.1%}, with a pass mark of {scale.pass_mark:g}",
            "Inputs": "Transcripts, and the scores and risks of running courses where there are any",
        },
        _warnings(results),
        simulated,
    )


def _warnings(results: GradeResults) -> list[str]:
    if not results.overlapping:
        return []
    return [
        f"This is not a forward test: training used {', '.join(results.overlapping)}, whose grades were not known "
        f"when {results.term_id} began."
    ]


def _verdict(results: GradeResults) -> str:
    gaps = results.compared[results.compared["metric"] == "mae_difference"]
    if len(results.returning.truth) < FEWEST_ROWS or gaps.empty:
        return "There are too few results to tell how A2GP compares with its baselines."
    words = [
        f"{'lower than' if gap.high < 0 else 'higher than' if gap.low > 0 else 'not clearly different from'} "
        f"that of {'course mean plus student offset' if gap.contender == BASELINE else 'a boosted tree'}"
        for gap in gaps.itertuples()
    ]
    return f"On this term, A2GP's error is {', and '.join(words)}."


def _ablation(results: GradeResults) -> Section:
    measured, compared = (results.ablation[results.ablation["group_by"] == by] for by in ("ablation", "against"))
    text = (
        f"A2GP is a blend, weighted by the errors on a term that training held out. {results.on_time.blend} The second "
        "row is the network trained again with the paper's modules switched off, which leaves its summary layer."
    )
    return Section(
        "What each part adds", text, [card_tables.by_contender(measured, _MAIN), card_tables.comparisons(compared)]
    )


def _early(results: GradeResults) -> Section:
    title = "With the latest grades hidden"
    if results.early is None or results.hidden is None:
        return Section(title, f"Not tested: too few terms had finished before {results.hidden_term} to train on.")
    text = (
        f"The same registrations, forecast on {results.early.as_of}, while {results.hidden_term} was still running. "
        f"Each contender was trained afresh on {', '.join(results.early.learned_from)}."
    )
    return Section(title, text, [card_tables.by_contender(results.hidden, _MAIN)])


def _new_students(results: GradeResults) -> list[Section]:
    new = results.of_history("new student")
    if new.empty:
        return []
    text = f"{new['row_count'].iloc[0]:,} results of students with no earlier grade, forecast from their courses alone."
    return [Section("New students", text, [card_tables.by_contender(new, _MAIN)])]


def _courses(results: GradeResults) -> Section:
    courses = results.by_course["group_value"].unique()
    text = f"Courses with fewer than {FEWEST_ROWS} results are too few to tell, and are left out."
    if not len(courses):
        return Section("By course", text)
    if len(courses) > _COURSES_SHOWN:
        text += f" These are the {_COURSES_SHOWN} largest of {len(courses):,}; `model_metrics` has them all."
    shown = results.by_course[results.by_course["group_value"].isin(courses[:_COURSES_SHOWN])]
    shown = shown.assign(
        contender=shown["contender"].replace({BASELINE: "mean + offset"}).replace("Boosted tree", "tree")
    )
    return Section("By course", text, [card_tables.by_group(shown, COURSE_METRICS, "Course")])


def _interval_plot(results: GradeResults, scale: GradeSettings) -> Plot:
    rows = results.returning.forecasts[A2GP][["predicted", "low", "high"]].reset_index(drop=True)
    rows = (scale.worst + scale.span * rows.assign(value=results.returning.truth["value"].to_numpy())).dropna()
    tenths = rows.groupby(rows["predicted"].rank(method="first") * 10 // (len(rows) + 1))
    stated, real = tenths.median(), tenths["value"]

    def draw(axes: card_plots.Axes) -> None:
        across = stated["predicted"]
        axes.fill_between(across, stated["low"], stated["high"], alpha=0.16, lw=0, label="Stated 80% interval")
        axes.plot(across, across, "--", color="#9aa4b1", lw=1)
        axes.vlines(across, real.quantile(0.1), real.quantile(0.9), lw=1.2)
        axes.plot(across, stated["value"], "o", ms=5, color=card_plots.COLOURS[0], label="Real median and middle 80%")
        axes.set(xlabel="Forecast grade", ylabel="Real grade")
        axes.figure.legend(loc="outside lower center", ncols=2)

    return card_plots.plot("Forecast against real grades", "The test rows in ten groups, by their forecast.", draw)


def _reasons_plot(results: GradeResults, scale: GradeSettings) -> list[Plot]:
    rows = results.returning.forecasts[A2GP]
    named = pd.concat(
        rows[[f"prior_course_{n}", f"prior_effect_{n}"]].set_axis(["course", "effect"], axis=1)
        for n in range(1, NAMED_COURSES + 1)
    ).dropna()
    counts = named["course"].value_counts()
    commonest = named[named["course"].isin(counts[counts >= FEWEST_ROWS].index[:10])]
    if commonest.empty:
        return []
    effects = scale.span * commonest.pivot(columns="course", values="effect")
    caption = "The prior courses named most often, and how far they moved the forecasts that name them."
    explanation = shap.Explanation(effects.to_numpy(), feature_names=[str(code)[:40] for code in effects.columns])
    return [
        card_plots.beeswarm(explanation, "Prior courses that mattered most", "Effect on the forecast grade", caption)
    ]
