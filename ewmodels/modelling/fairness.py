"""Audits a model's errors by group, and presents the audit on its card."""

import pandas as pd

from ewmodels.modelling.cards import tables as card_tables
from ewmodels.modelling.cards.card import Section
from ewmodels.modelling.harness import FEWEST_ROWS, Backtest

AUDITED = ("miss_rate", "flag_rate", "mean_probability", "fail_rate", "ece", "auc")
DRAWS = 200


def fairness(tested: Backtest, audit: pd.DataFrame, most_groups: int) -> pd.DataFrame:
    """Return long rows of metrics for each group of each audit column, with `group_by` as `audit.COLUMN`."""
    attributes = audit.reindex(tested.truth["student"]).add_prefix("audit.").set_axis(tested.truth.index)
    attributes = attributes.loc[:, attributes.nunique().between(1, most_groups)]
    grouped = Backtest(tested.truth.join(attributes), tested.forecasts)
    parts = [grouped.metrics(column, DRAWS) for column in attributes]
    found = pd.concat(parts) if parts else tested.metrics(draws=0)[:0]
    return found[found["metric"].isin(AUDITED)]


def fairness_section(title: str, audited: pd.DataFrame) -> Section:
    if audited.empty:
        return Section(title, "Not audited: the `students` table has no column to audit by.")
    tables = [
        card_tables.by_group(rows, AUDITED, str(column).removeprefix("audit."))
        for column, rows in audited.groupby("group_by", sort=False)
    ]
    about = (
        "These columns are never inputs. The miss rate is the share of those who failed that were not flagged. A group "
        "whose mean probability is far from its fail rate is scored too high or too low. "
        f"Groups under {FEWEST_ROWS} rows are too few to tell."
    )
    return Section(title, about, tables)
