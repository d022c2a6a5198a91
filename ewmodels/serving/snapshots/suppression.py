"""Counts by group, with small cells suppressed so that no total gives them away.

Groups form a tree: a term's departments hold course codes, which hold offerings. A reader may have an export of every
level, and can take a parent's visible children from its total. So the suppressed children of a parent must together
be fit to publish, and nothing is shown beneath a suppressed group.
"""

from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa

from ewmodels.warehouse.declaration import Column

LEVELS = {
    "department": ("department",),
    "course_code": ("department", "course_code"),
    "course_id": ("department", "course_code", "course_id"),
    "program": ("program",),
    "adviser_id": ("adviser_id",),
}
COUNTS = (
    Column("row_kind", "string", "`group`, `suppressed` (its counts are withheld) or `total` (the whole snapshot)."),
    Column("enrollments", "bigint", "Enrolments; in a snapshot of forecasts alone, registrations."),
    Column("at_risk", "bigint", "Those that were flagged."),
    Column("at_risk_share", "double", "The second over the first."),
)


def aggregate(snapshot: pa.Table, by: str, least: int) -> pa.Table:
    levels = LEVELS[by]
    rows = snapshot.select([*levels, "student_id", "at_risk", "forecast_at_risk"]).to_pandas()
    flagged = rows["at_risk"].astype("boolean").fillna(rows["forecast_at_risk"].astype("boolean"))
    rows = rows.assign(flagged=flagged.fillna(False).astype(bool)).fillna(dict.fromkeys(levels, ""))
    shown = _fit(rows, least)
    cells = [*_cells(rows, levels, least, shown), _counts(rows, shown) | {"row_kind": "total"}]
    types = {"string": pa.string(), "bigint": pa.int64(), "double": pa.float64()}
    schema = pa.schema([(name, pa.string()) for name in levels] + [(c.name, types[c.type]) for c in COUNTS])
    return pa.Table.from_pylist(cells, schema)


def _cells(rows: pd.DataFrame, levels: Sequence[str], least: int, shown: bool) -> Iterator[dict[str, object]]:
    if not levels:
        yield _counts(rows, shown)
        return
    groups = {str(name): group for name, group in rows.groupby(levels[0])}
    hidden = _to_hide(groups, least) if shown else set(groups)
    for name, group in groups.items():
        for cell in _cells(group, levels[1:], least, name not in hidden):
            yield {levels[0]: name or None} | cell


def _to_hide(groups: dict[str, pd.DataFrame], least: int) -> set[str]:
    hidden = {name for name, rows in groups.items() if not _fit(rows, least)}
    # The cheapest partners are the smallest, but one with no flags cannot hide a flagged few.
    for name in sorted(groups.keys() - hidden, key=lambda n: (not groups[n]["flagged"].any(), len(groups[n]), n)):
        if not hidden or _blurred([groups[other] for other in hidden], least):
            break
        hidden.add(name)
    return hidden


def _blurred(groups: list[pd.DataFrame], least: int) -> bool:
    """Return whether the sum of these hidden groups gives none of them away.

    The sum must not be pinned at one row a group, or at no flags.
    """
    together = pd.concat(groups)
    roomy = len(together) >= len(groups) + least
    return len(groups) > 1 and roomy and bool(together["flagged"].any()) and _fit(together, least)


def _fit(rows: pd.DataFrame, least: int) -> bool:
    """Return whether a group is large enough to publish.

    Students are counted, not rows: one student's five courses are still one student.
    """
    flagged = rows.loc[rows["flagged"], "student_id"].nunique()
    return rows.loc[~rows["flagged"], "student_id"].nunique() >= least and not 0 < flagged < least


def _counts(rows: pd.DataFrame, shown: bool) -> dict[str, object]:
    if not shown:
        return {"row_kind": "suppressed"}
    flagged = int(rows["flagged"].sum())
    return {"row_kind": "group", "enrollments": len(rows), "at_risk": flagged, "at_risk_share": flagged / len(rows)}
