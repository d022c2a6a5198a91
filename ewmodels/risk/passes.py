"""Scores some nights in passes, each night with the model that could have scored it at the time."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.modelling import registry
from ewmodels.progress import step
from ewmodels.risk.data import RiskData
from ewmodels.risk.features.assembly import explained_rows
from ewmodels.risk.progress_notes import with_progress_notes
from ewmodels.risk.starter import shipped
from ewmodels.risk.starter.nights import nightly_levels
from ewmodels.risk.stored_model import StoredModel
from ewmodels.risk.udf import scored
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize, stack

ROWS_A_PASS = 1_000_000
"""About how many enrolment-nights a backfill builds features for at a time."""

type Pass = tuple[StoredModel, list[date]]


def enrollments_by_night(cuts: DataFrame) -> dict[date, int]:
    return {row.as_of: row.size for row in cuts.groupBy("as_of").agg(F.sum("class_size").alias("size")).collect()}


def plan_passes(run: Run, data: RiskData, sizes: Mapping[date, int]) -> Iterator[Pass]:
    """Yield each model with a group of nights that it scores in one pass."""
    versions = registry.versions(run.warehouse, "risk")
    unlearned = shipped.unlearned(data.calendar, sizes) if run.settings.risk.starter else []
    fallbacks = {model.version: model for model in (shipped.starter(), StoredModel())}
    by_model: dict[str | None, list[date]] = {}
    for night in sorted(sizes):
        live = registry.live(versions, night)
        name = live.model_version if live else shipped.starter().version if night in unlearned else None
        by_model.setdefault(name, []).append(night)
    for name, nights in by_model.items():
        model = fallbacks.get(name) or StoredModel(name, *registry.load(run.warehouse, str(name)))
        at_once = max(ROWS_A_PASS // max(sizes.values()), 1)
        for first in range(0, len(nights), at_once):
            yield model, nights[first : first + at_once]


def score_passes(
    data: RiskData,
    cuts: DataFrame,
    sizes: Mapping[date, int],
    passes: Sequence[Pass],
    without_withheld: Callable[[DataFrame], DataFrame] = lambda rows: rows,
) -> DataFrame:
    """Return the scores at the cuts. Only the rows that `without_withheld` keeps set the starter's level."""
    parts = []
    with step(f"scoring {on_nights(sorted(sizes))}", parts=len(passes)) as scoring:
        for model, some in passes:
            with step(f"building and checking features {on_nights(some)}"):
                found = data.features(cuts.where(F.col("as_of").isin(some)))
            with step(f"scoring and explaining with {model.version or 'the rule'}"):
                rows = explained_rows(found)
                if model.is_starter:
                    sound = dataclasses.replace(found, static=without_withheld(found.static))
                    levels = nightly_levels(sound, model, {night: sizes[night] for night in some})
                    rows = rows.join(F.broadcast(levels), "as_of", "inner")
                parts.append(materialize(with_progress_notes(scored(rows, model, found.signals), found.work)))
            scoring.advance()
    return stack(parts)


def on_nights(nights: Sequence[date]) -> str:
    return f"on {nights[0]}" if len(nights) == 1 else f"from {nights[0]} to {nights[-1]}"
