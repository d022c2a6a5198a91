"""Builds the model card's tables and standard sections, from the harness's long rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ewmodels.modelling.cards import plots as card_plots
from ewmodels.modelling.cards.card import Cell, Plot, Table
from ewmodels.modelling.harness import Backtest
from ewmodels.modelling.metrics import LABELS

TOO_FEW = "too few to tell"
_LOWER_IS_BETTER = {"mae", "ece", "brier", "miss_rate"}
_NO_BEST = {"coverage", "interval_width", "flag_rate", "mean_probability", "fail_rate"}


def figure(row: Any, form: str = ".3f") -> Cell:
    """Format one long row as a value over its interval. None stands for a measure that the contender does not have."""
    if row is None:
        return Cell("–", style="faint")
    if pd.isna(row.value):
        return Cell(TOO_FEW, style="faint")
    to = " to " if "+" in form else "–"
    return Cell(f"{row.value:{form}}", "" if pd.isna(row.low) else f"{row.low:{form}}{to}{row.high:{form}}")


def headlines(metrics: pd.DataFrame, contender: str, names: Sequence[str]) -> dict[str, Cell]:
    found = {row.metric: row for row in metrics[metrics["contender"] == contender].itertuples()}
    return {LABELS[name]: figure(found.get(name)) for name in names}


def by_contender(metrics: pd.DataFrame, names: Sequence[str], caption: str = "") -> Table:
    """Build a table with a row for each contender and a column for each named measure, from the rows of one group."""
    found = {(row.contender, row.metric): row for row in metrics.itertuples()}
    contenders = list(metrics["contender"].unique())
    columns = [_marking_best([found.get((contender, name)) for contender in contenders], name) for name in names]
    return Table(["", *(LABELS[name] for name in names)], list(zip(contenders, *columns, strict=True)), caption)


def by_group(metrics: pd.DataFrame, names: Sequence[str], heading: str, caption: str = "") -> Table:
    """Build a table with a row for each group, in the order given, and a column for each measure and contender."""
    found = {(row.group_value, row.contender, row.metric): row for row in metrics.itertuples()}
    contenders = list(metrics["contender"].unique())
    head = [f"{LABELS[name]}: {one}" if len(contenders) > 1 else LABELS[name] for name in names for one in contenders]
    rows: list[list[Cell | str]] = []
    for group, count in metrics.groupby("group_value", sort=False)["row_count"].first().items():
        cells = [_marking_best([found.get((group, one, name)) for one in contenders], name) for name in names]
        rows.append([str(group), f"{count:,}", *(cell for measure in cells for cell in measure)])
    return Table([heading, "Rows", *head], rows, caption)


def comparisons(compared: pd.DataFrame) -> Table:
    """Build a table of the differences between contenders, from the rows of `Backtest.compare`."""
    found = {(row.contender, row.metric): row for row in compared.itertuples()}
    gaps = [name for name in compared["metric"].unique() if name.endswith("_difference")]
    rows = []
    for other in compared["contender"].unique():
        wins, losses, p = (found[other, f"mcnemar_{name}"].value for name in ("wins", "losses", "p"))
        test = [f"{wins:,.0f} to {losses:,.0f}", "under 0.001" if p < 0.001 else f"{p:.3f}"]
        rows.append([other, *(figure(found.get((other, name)), "+.3f") for name in gaps), *test])
    head = [LABELS[name.removesuffix("_difference")] for name in gaps]
    caption = (
        f"{compared['group_value'].iloc[0]} minus each of the others. An interval that spans zero shows no difference. "
        "McNemar's test counts the rows where only one of the two flags was right."
    )
    return Table(["Against", *head, "Alone right", "McNemar's p"], rows, caption)


def standard_plots(backtest: Backtest) -> list[Plot]:
    """Draw the ROC curve, calibration and the confusion matrix, as far as the rows allow."""
    plots = [card_plots.roc(backtest)] if backtest.truth["failed"].nunique() == 2 else []
    if any("probability" in forecast for forecast in backtest.forecasts.values()):
        plots.append(card_plots.calibration(backtest))
    return [*plots, card_plots.confusion(backtest)]


def _marking_best(rows: Sequence[Any], name: str) -> list[Cell]:
    values = [round(row.value, 3) for row in rows if row is not None and pd.notna(row.value)]
    if len(values) < 2 or name in _NO_BEST:
        return [figure(row) for row in rows]
    best = min(values) if name in _LOWER_IS_BETTER else max(values)
    return [replace(figure(row), style="best") if row and round(row.value, 3) == best else figure(row) for row in rows]
