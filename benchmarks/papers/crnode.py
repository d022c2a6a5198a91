"""The CR-NODE paper's experiments on OULAD, as one page: Pass against Fail, on a random split, at week 10.

python -m benchmarks.papers.crnode SITE oulad.zip OUT.html    where SITE has ingested OULAD
"""

import argparse
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.papers.crnode_models import SETTINGS, ablations, baselines, crnode
from ewmodels import text
from ewmodels.ingest.events.windows import SLOT_SECONDS
from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Card, Plot, Section, Table
from ewmodels.modelling.harness import Backtest
from ewmodels.risk.contenders import CR_NODE
from ewmodels.risk.crnode.sequence import FEWEST_IN_PAPER, windows
from ewmodels.risk.data import RiskData
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.features.cuts import cuts_on_day
from ewmodels.risk.inputs import PAPER_DAY
from ewmodels.risk.past_terms import collect
from ewmodels.runs.run import open_run
from ewmodels.runtime import session
from ewmodels.settings.site import load

MEASURES = ("accuracy", "macro_f1", "f1", "precision", "recall", "auc")
WHOLE_COURSE = "CR-NODE, static inputs of the whole course"
PROFILE = ("current_score", "views", "engagement_variability", "completion_rate", "num_missing")
WEEKLY = {"Page views": 0, "Scored submissions": 1, "Late submissions": 2}


def sequences(site: Path, oulad: Path) -> tuple[LabelledExamples, LabelledExamples]:
    """The same enrolments twice: cut at day 70, and with static inputs taken at the course's end."""
    settings = load(site)
    with open_run(settings, "reproduce CR-NODE") as run:
        data = RiskData(run)
        cuts = cuts_on_day(data.calendar, PAPER_DAY).unionByName(cuts_on_day(data.calendar, 1000))
        found = collect(data, data.sized(cuts), data.labels(settings.today()))
    session.stop()
    # The warehouse counts a distinction as a pass, and the paper leaves it out.
    with zipfile.ZipFile(oulad) as archive:
        info = pd.read_csv(archive.open("studentInfo.csv"), dtype=str).query("final_result in ('Pass', 'Fail')")
    wanted = info["id_student"] + info["code_module"] + "-" + info["code_presentation"]
    found = found.where((found.about["student"] + found.about["course_id"]).isin(wanted))
    # OULAD has no time of day, so a day with clicks is one slot.
    active_days = found.rows.column("total_activity_time") / SLOT_SECONDS
    early = found.where((found.about["day"] == PAPER_DAY) & (active_days >= FEWEST_IN_PAPER))
    late = found.where((found.about["day"] > PAPER_DAY) & found.about["enrollment"].isin(early.about["enrollment"]))
    early = early.where(early.about["enrollment"].isin(late.about["enrollment"]))
    return early, replace(early, rows=replace(early.rows, inputs=late.rows.inputs))


def weekly_behaviour(cohort: LabelledExamples) -> list[Plot]:
    values, counts = windows(cohort.rows)
    values[:, 1] = values[:, 1] > 0
    failed = cohort.column("failed")
    steps = pd.DataFrame(values).assign(week=(values[:, 4] // 168 + 1).astype(int), failed=np.repeat(failed, counts))
    plots = []
    for title, channel in WEEKLY.items():
        totals = steps.pivot_table(channel, "week", "failed", aggfunc="sum")
        means = pd.DataFrame({"Passed": totals[False] / (~failed).sum(), "Failed": totals[True] / failed.sum()})
        plots.append(card_plots.lines(means, title, "Mean for an enrolment"))
    return plots


def errors(tested: Backtest, test: LabelledExamples) -> Section:
    forecast, failed = tested.forecasts[CR_NODE], test.about["failed"]
    confidence = pd.cut(
        np.maximum(forecast["probability"], 1 - forecast["probability"]), np.linspace(0.5, 1, 6).round(1)
    )
    engagement = pd.qcut(test.rows.column("views"), 3, labels=["Low", "Middle", "High"])
    grouped = Backtest(test.about.assign(confidence=confidence, engagement=engagement), {CR_NODE: forecast})
    kinds = np.array(["Passed, not flagged", "Passed, flagged", "Failed, missed", "Failed, flagged"])
    profile = pd.DataFrame({name: test.rows.column(name) for name in PROFILE}).groupby(
        kinds[2 * failed + forecast["flagged"]]
    )
    profiles = [[kind, f"{len(rows):,}", *(f"{mean:.2f}" for mean in rows.mean())] for kind, rows in profile]
    tables = [
        Table(["", "Rows", *PROFILE], profiles, "Mean inputs of each kind of result."),
        card_tables.by_group(grouped.metrics("confidence"), ["accuracy"], "Confidence"),
        card_tables.by_group(
            grouped.metrics("engagement"), ["fail_rate", "macro_f1", "recall", "recall_pass"], "Page views"
        ),
    ]
    return Section("Errors", tables=tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("site", "oulad", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    cohort, hindsight = sequences(args.site, args.oulad)
    failed, positions = cohort.column("failed"), np.arange(len(cohort.rows))
    testing = np.isin(
        positions, train_test_split(positions, test_size=0.2, stratify=failed, random_state=SETTINGS.seed)[1]
    )
    train, test = cohort.where(~testing), cohort.where(testing)
    compared, ablated = {CR_NODE: crnode, **baselines(failed.mean())}, ablations()
    leaking = {WHOLE_COURSE: lambda *_: crnode(hindsight.where(~testing), hindsight.where(testing))}
    tested = Backtest.run(compared | ablated | leaking, train, test, test.about)
    metrics = tested.metrics()

    def table(*names: str) -> Table:
        return card_tables.by_contender(metrics[metrics["contender"].isin(names)], MEASURES)

    main_test = tested.only(*compared)
    both_ways = "The paper does not say whether its static inputs stop at week 10. The second row's see the future."
    sections = [
        Section("The paper's result, read both ways", both_ways, [table(CR_NODE, WHOLE_COURSE)]),
        Section(
            "Baselines",
            "",
            [table(*compared), card_tables.comparisons(main_test.compare())],
            card_tables.standard_plots(main_test),
        ),
        Section("Ablations", "One seed each.", [table(CR_NODE, *ablated, "Basic neural ODE")]),
        Section("Weekly behaviour", "OULAD has no messages.", plots=weekly_behaviour(cohort)),
        errors(tested, test),
    ]
    summary = f"{len(positions):,} enrolments that ended in Pass or Fail, with three or more active days before day 70."
    Card(
        "CR-NODE on OULAD, as in the paper", summary, sections, warnings=["A random split, not a forward test."]
    ).write(args.out)
    figures = metrics.pivot(index="contender", columns="metric", values="value").loc[
        list(tested.forecasts), list(MEASURES)
    ]
    print(summary, text.table(["", *MEASURES], list(figures.itertuples())), sep="\n")


if __name__ == "__main__":
    main()
