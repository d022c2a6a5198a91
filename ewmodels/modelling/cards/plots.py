"""Draws the model card's plots, as inline SVG."""

import io
from collections.abc import Callable

import matplotlib as mpl
import numpy as np
import pandas as pd
import shap
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from ewmodels.modelling.cards.card import Plot
from ewmodels.modelling.harness import Backtest
from ewmodels.modelling.metrics import calibration_bin, risk_order

COLOURS = ("#1f5fa8", "#d9822b", "#3d9a6f", "#9467bd", "#c44e52", "#7a8594", "#b5a117", "#22a7c0")
_GREY = "#9aa4b1"
_STYLE: dict = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10.5,
    "font.size": 9,
    "grid.color": "#eceff3",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "card",
    "text.parse_math": False,  # A course code may hold dollar signs.
}
_MOST_POINTS = 250
_MOST_DOTS, _FEWEST_IN_A_DOT = 100, 5


def plot(title: str, caption: str, draw: Callable[[Axes], object], wide: bool = False, height: float = 3.6) -> Plot:
    """Draw any plot in the card's style."""
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(10.4 if wide else 5, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(title)
        draw(axes)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot("<svg role='img'" + text.getvalue().split("<svg", 1)[1], caption, wide)


def roc(backtest: Backtest) -> Plot:
    failed = backtest.truth["failed"].to_numpy(bool)

    def draw(axes: Axes) -> None:
        _diagonal(axes, "Share of passing flagged", "Share of failing flagged")
        for name, forecast in backtest.forecasts.items():
            score = risk_order(forecast)
            alarms, caught, _ = roc_curve(failed, score)
            kept = np.unique(np.linspace(0, len(alarms) - 1, _MOST_POINTS).astype(int))
            label = f"{name} ({roc_auc_score(failed, score):.3f})"
            axes.plot(alarms[kept], caught[kept], label=label, **_emphasis(name == backtest.champion))
        axes.legend(loc="lower right")

    return plot("ROC curve", "Higher is better; the dashed line is chance. AUC in brackets.", draw)


def calibration(backtest: Backtest) -> Plot:
    failed = backtest.truth["failed"].to_numpy(float)

    def draw(axes: Axes) -> None:
        _diagonal(axes, "Stated chance of failing", "Share that failed")
        for place, (name, forecast) in enumerate(backtest.forecasts.items()):
            if "probability" in forecast:
                rows = pd.DataFrame({"stated": forecast["probability"].to_numpy(), "failed": failed})
                bins = rows.groupby(calibration_bin(rows["stated"].to_numpy()))
                means = bins.mean()[bins.size() >= 10]
                colour, style = COLOURS[place % len(COLOURS)], _emphasis(place == 0)
                axes.plot(means["stated"], means["failed"], "o-", ms=4, label=name, color=colour, **style)
        axes.legend(loc="upper left")

    return plot("Calibration", "On the dashed line a stated chance is the real rate. Bins of 10 rows or more.", draw)


def confusion(backtest: Backtest) -> Plot:
    flagged = backtest.forecasts[backtest.champion]["flagged"]
    counts = confusion_matrix(backtest.truth["failed"].astype(bool), flagged.astype(bool), labels=[True, False])
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)

    def draw(axes: Axes) -> None:
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=3)
        for (row, column), count in np.ndenumerate(counts):
            share = shares[row, column]
            colour = "white" if share > 0.55 else "#1c2530"
            axes.text(column + 0.5, row + 0.5, f"{count:,}\n{share:.0%}", ha="center", va="center", size=13, c=colour)
        axes.set_xticks([0.5, 1.5], ["Flagged", "Not flagged"])
        axes.set_yticks([0.5, 1.5], ["Failed", "Passed"])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()

    return plot(f"Flags of {backtest.champion}", "Percentages are of each row.", draw)


def lines(table: pd.DataFrame, title: str, measure: str, caption: str = "") -> Plot:
    """Draw a line for each column, such as training curves or a metric by week. The index's name labels the axis."""

    def draw(axes: Axes) -> None:
        for name in table:
            axes.plot(table.index, table[name], "o-", ms=3.5, label=str(name))
        axes.set(xlabel=str(table.index.name or "").capitalize(), ylabel=measure)
        if len(table) <= 12:
            axes.set_xticks(table.index)
        axes.legend()

    return plot(title, caption, draw)


def bars(table: pd.DataFrame, title: str, measure: str, caption: str = "", wide: bool = False) -> Plot:
    """Draw a group of bars for each row, with a bar for each column."""

    def draw(axes: Axes) -> None:
        thickness = 0.8 / table.shape[1]
        for place, name in enumerate(table):
            axes.barh(np.arange(len(table)) - 0.4 + (place + 0.5) * thickness, table[name], thickness, label=str(name))
        _rows(axes, table.index, measure)
        if table.shape[1] > 1:
            axes.figure.legend(loc="outside lower center", ncols=min(table.shape[1], 4))

    return plot(title, caption, draw, wide, height=max(3.6, 1 + 0.14 * table.size))


def beeswarm(explanation: shap.Explanation, title: str, measure: str, caption: str = "", wide: bool = False) -> Plot:
    """Draw shap's beeswarm, with a dot for each group of similar rows. NaN is no contribution."""
    grouped = _grouped(explanation)

    def draw(axes: Axes) -> None:
        coloured = grouped.data is not None
        shap.plots.beeswarm(
            grouped,
            max_display=None,
            order=np.argsort(-np.nanmean(np.abs(explanation.values), axis=0)),
            color=None if coloured else COLOURS[0],
            color_bar=coloured,
            color_bar_label="The students' own value",
            plot_size=None,
            s=10,
            ax=axes,
            show=False,
        )
        _restyle(axes, measure)

    return plot(title, caption, draw, wide)


def mean_sizes(explanation: shap.Explanation, title: str, measure: str, caption: str = "") -> Plot:
    """Draw shap's bar plot of each feature's mean absolute contribution."""

    def draw(axes: Axes) -> None:
        shap.plots.bar(explanation, max_display=None, ax=axes, show=False)
        _restyle(axes, measure)

    return plot(title, caption, draw)


def _grouped(explanation: shap.Explanation) -> shap.Explanation:
    """Average each feature's rows in order of contribution, so that no dot is one student and the card stays small."""
    values, data = explanation.values, explanation.data
    groups = int(np.clip(np.isfinite(values).sum(0).min() // _FEWEST_IN_A_DOT, 1, _MOST_DOTS))
    means = []
    for feature in range(values.shape[1]):
        rows = pd.DataFrame({"value": values[:, feature], "data": np.nan if data is None else data[:, feature]})
        rows = rows.dropna(subset="value").sort_values("value")
        means.append(rows.groupby(np.arange(len(rows)) * groups // len(rows)).mean())
    values, colours = (np.column_stack([mean[name] for mean in means]) for name in ("value", "data"))
    return shap.Explanation(values, data=None if data is None else colours, feature_names=explanation.feature_names)


def _restyle(axes: Axes, measure: str) -> None:
    """Undo the large type that shap sets."""
    axes.grid(visible=False)
    axes.set_xlabel(measure)
    for part in axes.figure.axes:
        part.tick_params(labelsize=9)
        for text in (part.xaxis.label, part.yaxis.label, *part.texts):
            text.set_fontsize(9)


def _rows(axes: Axes, names: pd.Index, measure: str) -> None:
    axes.set_yticks(range(len(names)), [str(name)[:40] for name in names])
    axes.set_xlabel(measure)
    axes.grid(axis="y", visible=False)
    axes.invert_yaxis()


def _diagonal(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], "--", color=_GREY, lw=1)
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.01))


def _emphasis(champion: bool) -> dict:
    return {"lw": 2.2, "zorder": 3} if champion else {"lw": 1.2}
