"""Counts a term's students: in all, by group, and by what contact they had."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ewmodels.academic.audit import audit_columns
from ewmodels.serving.impact.effects import Effects, Estimate

POOLED, UNKNOWN = "smaller groups, pooled", "not given"
CONTACTS = ("reached", "tried, not reached", "never contacted")
_COUNTS = (
    *("failed", "flagged", "listed", "reached", "failed_flagged", "failed_listed", "failed_reached"),
    *("failed_enrollments", "failed_enrollments_flagged"),
)

type Measures = dict[str, Any]


@dataclass(frozen=True)
class Account:
    everyone: Measures
    groups: dict[str, dict[str, Measures]]
    """The measures of each group, by the column of `students` that forms it."""
    by_contact: dict[str, Measures]
    """The flagged students and their failures, by what contact they had."""
    effects: Effects

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of `term_impact`."""
        effect = {name: value for name, value in vars(self.effects).items() if name != "by_lottery"}
        parts = {
            "all": {"all": self.everyone},
            **{f"students.{column}": groups for column, groups in self.groups.items()},
            "contact": self.by_contact,
            "effect": {"lottery" if self.effects.by_lottery else "edge": effect},
        }
        for group_by, groups in parts.items():
            for group_value, measures in groups.items():
                for measure, value in measures.items():
                    numbers = value._asdict() if isinstance(value, Estimate) else {"value": value}
                    yield {"group_by": group_by, "group_value": group_value, "measure": measure, **numbers}


def account_of(students: pd.DataFrame, effects: Effects, least: int) -> Account:
    """Measure the rows of `student_histories`. No group is shown with under `least` who failed, or who passed."""
    columns = audit_columns(students)
    groups = {
        str(column): {str(name): _measures(group) for name, group in students.groupby(pooled)}
        for column in sorted(columns)
        if (pooled := _pooled(columns[column].fillna(UNKNOWN).astype(str), students["failed"], least)).nunique() > 1
    }
    flagged = students[students["flagged"]]
    contact = np.select([flagged["reached"], flagged["tried"]], CONTACTS[:2], CONTACTS[2])
    by_contact = {}
    for name in CONTACTS:
        failed = flagged["failed"][contact == name]
        by_contact[name] = {"students": len(failed), "failed": int(failed.sum())}
    caveats = {name: int(students[name].sum()) for name in ("failed_unscored", "failed_backfilled")}
    return Account(_measures(students) | caveats, groups, by_contact, effects)


def _measures(students: pd.DataFrame) -> Measures:
    warned = students["days_of_warning"].dropna()
    counts = {name: int(students[name].sum()) for name in _COUNTS}
    return {"students": len(students), **counts, "median_days_of_warning": warned.median() if len(warned) else None}


def _pooled(values: pd.Series, failed: pd.Series, least: int) -> pd.Series:
    """Pool the small groups, with as many others as it takes for the pool to be large enough itself."""
    sides = pd.DataFrame({"failed": failed, "passed": ~failed}).groupby(values).sum()
    pool = [name for name in sides.index if sides.loc[name].min() < least]
    for name in sides.drop(pool).sum(axis="columns").sort_values(kind="stable").index:
        if pool and sides.loc[pool].sum().min() < least:
            pool.append(name)
    return values.mask(values.isin(pool), POOLED)
