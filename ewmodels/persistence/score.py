"""Scores and explains each student's chance of leaving, and commits the nights to `leaving_risk` at once."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.modelling import registry
from ewmodels.persistence.data import PersistenceData
from ewmodels.persistence.reasons import REASONS, reasons
from ewmodels.persistence.tables import LEAVING_RISK
from ewmodels.progress import step
from ewmodels.quality.validate import with_key_copies
from ewmodels.results import Scored
from ewmodels.runs.nights import newest_night
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import PartSize, guard_against_shrinking
from ewmodels.runtime.frames import materialize, stack
from ewmodels.settings.grades import GradeSettings
from ewmodels.warehouse.declaration import all_tables
from ewmodels.warehouse.store import conform

if TYPE_CHECKING:
    from ewmodels.persistence.model import PersistenceModel

_REASONS = [f"leave_reason_{n}" for n in range(1, REASONS + 1)]
_SCHEMA = "as_of date, student_id string, leave_probability double, leave_at_risk boolean, " + ", ".join(
    f"{name} string" for name in _REASONS
)


def score(run: Run, wanted: Sequence[date], replace: bool) -> list[Scored]:
    warehouse = run.warehouse
    if not (versions := registry.versions(warehouse, "persistence")):
        return []
    stored = warehouse.night_sizes(LEAVING_RISK)
    newest = max([*wanted, newest_night(run, stored) or date.min])
    kept = stored.keys() | warehouse.nights(all_tables()["student_outlook"]).keys()
    nights = [night for night in wanted if replace or night == newest or night not in kept]
    live = {night: model.model_version for night in nights if (model := registry.live(versions, night))}
    these, parts = F.col("as_of").isin(nights), []
    if live:
        with step("scoring who may not return"):
            parts = _scores(run, live)
        if not parts:
            run.warn(
                "Nobody has a chance of leaving, because `grades` has no registrations for a current regular term."
            )
    if not parts:
        if stored.keys() & nights:
            warehouse.overwrite(LEAVING_RISK, warehouse.rows(LEAVING_RISK, []), these)
        return []

    rows = materialize(conform(stack(parts).withColumn("run_id", F.lit(run.id)), LEAVING_RISK))
    run.check(with_key_copies(rows, LEAVING_RISK), LEAVING_RISK)
    counts = sorted(rows.groupBy("as_of").agg(F.count("*"), F.count_if("leave_at_risk")).collect())
    sizes = [PartSize(LEAVING_RISK.name, f"on {night}", stored[night], count) for night, count, _ in counts]
    command = f"ew score --only persistence --as-of {nights[0]} --until {nights[-1]}" + " --replace" * replace
    guard_against_shrinking(run, sizes, command, "Check the registrations in `grades`, and `graduated_on`.")
    warehouse.overwrite(LEAVING_RISK, rows, these)
    for night, count, flagged in counts[-1:]:
        run.report(f"As of {night}: {flagged:,} of {count:,} students are at risk of not returning, by {live[night]}.")
    return [Scored("persistence", night, {"boosted trees": count}, flagged) for night, count, flagged in counts]


def _scores(run: Run, live: dict[date, str]) -> list[DataFrame]:
    from ewmodels.persistence.train import load

    data, parts, settings = PersistenceData(run, max(live)), [], run.settings
    for version in sorted({*live.values()}):
        if not (model := load(run, version)):
            raise UserError(
                f"{version} was trained for another scale or pass mark than [grades] in {settings.file} now gives. "
                "Run `ew train persistence`, or put the settings back."
            )
        if cuts := [(night, one) for night, own in live.items() if own == version for one in data.current(night)]:
            rows = data.rows(cuts).drop("returned", "graduated_on")
            parts.append(
                scored(rows, model, settings.risk.signals, settings.grades).withColumn("model_version", F.lit(version))
            )
    return parts


def scored(rows: DataFrame, model: PersistenceModel, signals: Sequence[str], scale: GradeSettings) -> DataFrame:
    def explain(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in filter(len, batches):
            inputs = model.inputs(batch, signals)
            chance, flagged = (column.to_numpy() for _, column in model.forecast(inputs).items())
            said = reasons(inputs, model.contributions(inputs), flagged, model.norms, signals, scale)
            worded = dict(zip(_REASONS, said.T, strict=True))
            yield batch[["as_of", "student_id"]].assign(leave_probability=chance, leave_at_risk=flagged, **worded)

    return rows.mapInPandas(explain, _SCHEMA)
