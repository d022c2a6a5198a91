"""Repeats the A2GP paper's experiments on a site's transcripts: a model a course, its baselines, ablations and plots.

python -m benchmarks.papers.a2gp SITE --test-term TERM [--out FILE]

The site must have been ingested. No model is stored or served.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.papers import a2gp_models as paper
from ewmodels.grades.a2gp.layers import VARIANCE_FLOOR
from ewmodels.grades.backtest import Split, forward_split
from ewmodels.grades.contenders import GradeContenders
from ewmodels.grades.data import find_term, read_calendar
from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Card, Plot, Section
from ewmodels.modelling.harness import FEWEST_ROWS, Backtest
from ewmodels.runs.run import open_run
from ewmodels.settings.site import load

COURSES = 17
MOST_STUDENTS = 3_000  # The paper's graph is dense.
MEASURES = ("mae", "f1", "auc")
FULL, EQUAL, SHIPPED = "A2GP", "A2GP, equal fusion", "A2GP as shipped"
MODULES = {"attention": "Attention LSTM", "gated": "Gated LSTM", "gcn": "GCN"}
BASELINES = {
    "Course mean": paper.course_mean,
    "Logistic regression": paper.logistic_regression,
    "SVM": paper.svm,
    "LSTM": partial(paper.network, parts=("lstm",)),
    **{name: partial(paper.network, parts=(part,)) for part, name in MODULES.items()},
}
ABLATIONS = {
    **{
        f"A2GP without {name}": partial(paper.network, parts=tuple(p for p in MODULES if p != part), weighted=True)
        for part, name in MODULES.items()
    },
    EQUAL: partial(paper.network, parts=tuple(MODULES)),
}


def pilot_courses(split: Split) -> tuple[list[str], Split]:
    """The courses with most training rows, and their test rows in that order."""
    past, truth = split.past.transcripts, split.truth.assign(cell=split.coming.cells)
    truth = truth[(truth["history"] == "earlier grades") & truth["value"].notna()]
    trained = pd.Series(past.codes[past.course[paper.earlier_takers(past)]]).value_counts()
    tested = truth["course"].value_counts().reindex(trained.index, fill_value=0)
    courses = list(trained.index[(np.minimum(trained, tested) >= FEWEST_ROWS) & (trained <= MOST_STUDENTS)][:COURSES])
    if not courses:
        raise SystemExit(f"No course has {FEWEST_ROWS} to {MOST_STUDENTS:,} training rows and {FEWEST_ROWS} test rows.")
    truth = pd.concat(truth[truth["course"] == code] for code in courses)
    return courses, Split(split.past, split.coming._replace(cells=truth["cell"].to_numpy()), truth)


def scatter(across: np.ndarray, f1: pd.Series, title: str, label: str, caption: str) -> Plot:
    def draw(axes: card_plots.Axes) -> None:
        axes.plot(across, f1, "o")
        axes.set(xlabel=label, ylabel="F1")

    return card_plots.plot(
        title, f"{caption} A dot a course; correlation {f1.corr(pd.Series(across, f1.index)):+.2f}.", draw
    )


def card(backtest: Backtest, cohorts: paper.Cohorts, term_id: str, simulated: bool) -> Card:
    overall, by_course = backtest.metrics(), backtest.metrics("course", draws=0)
    f1 = by_course[by_course["metric"] == "f1"].pivot(index="group_value", columns="contender", values="value")
    f1 = f1.loc[cohorts.courses]
    spread = np.nanstd(cohorts.first.flatten(1).numpy(), axis=1)
    deviations = (cohorts.consistency()[..., 3] ** 2 - VARIANCE_FLOOR).clamp(min=0).sqrt()
    swings = deviations.where(cohorts.role > 0, np.nan).nanmean(1).numpy()
    compared = by_course[by_course["contender"].isin([FULL, *BASELINES])]
    plots = [
        scatter(spread, f1["GCN"], "GCN and the spread of grades", "Deviation of prior grades", "Figure 4."),
        scatter(swings, f1["Gated LSTM"], "Gated LSTM and swings", "Mean deviation of two-term means", "Figure 5."),
        card_plots.bars(f1[[FULL, EQUAL]], "Weighted and equal fusion", "F1", "Figure 6."),
        card_plots.bars(f1[[FULL, *ABLATIONS]].mean().to_frame(), "Ablations", "Mean F1 of the courses", "Figure 7."),
    ]
    return Card(
        f"The A2GP paper's experiments, on {term_id}",
        f"One model for each of {len(cohorts.courses)} courses, tested on {len(backtest.truth):,} results. "
        "At risk means a forecast under the pass mark, for the shipped model too.",
        [
            Section(
                "All courses",
                "",
                [card_tables.by_contender(overall, MEASURES), card_tables.comparisons(backtest.compare())],
            ),
            Section("The paper's figures", plots=plots),
            Section("MAE by course", "Table 2.", [card_tables.by_group(compared, ["mae"], "Course")]),
            Section("F1 by course", "Table 3.", [card_tables.by_group(compared, ["f1"], "Course")]),
        ],
        card_tables.headlines(overall, FULL, MEASURES),
        simulated=simulated,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("--test-term", required=True)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    settings = load(args.site)
    with open_run(settings, "benchmark a2gp") as run:
        calendar = read_calendar(run)
        term = find_term(calendar, args.test_term)
        courses, split = pilot_courses(forward_split(run, calendar, term, None, calendar.first_day(term)))
    cohorts = paper.Cohorts.build(split.past, split.coming, courses)

    models = {FULL: partial(paper.network, parts=tuple(MODULES), weighted=True)} | BASELINES | ABLATIONS
    shipped = GradeContenders().a2gp(split.past, split.coming)[["predicted"]]
    forecasts = {name: model(cohorts) for name, model in models.items()}
    forecasts[SHIPPED] = shipped.assign(score=-shipped["predicted"], flagged=shipped["predicted"] < cohorts.pass_mark)
    backtest = Backtest(split.truth, forecasts)

    out = args.out or settings.report_file(f"paper-a2gp-{args.test_term}")
    card(backtest, cohorts, args.test_term, settings.simulated).write(out)
    table = backtest.metrics(draws=0).pivot(index="contender", columns="metric", values="value")
    print(f"{len(courses)} courses, {len(split.truth):,} test rows")
    print(table.loc[list(forecasts), list(MEASURES)].to_string(float_format="{:.3f}".format), f"\n{out}")


if __name__ == "__main__":
    main()
