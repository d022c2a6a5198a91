"""Finds the starter's level for each night that it scores, from a sample of that night's enrolments."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.risk.features.assembly import Features, model_rows
from ewmodels.risk.starter.level import Level
from ewmodels.risk.stored_model import StoredModel
from ewmodels.risk.udf import raw_logit
from ewmodels.runtime.frames import to_pandas

SAMPLE = 4000
"""About how many enrolments set a night's level. Their mean risk is then within half a point of everyone's."""
_LOTS = 2**20


def nightly_levels(found: Features, model: StoredModel, sizes: Mapping[date, int]) -> DataFrame:
    """Return `as_of` and the fields of `Level`. `sizes` has each night's enrolments."""
    limits = F.create_map(*(F.lit(part) for night, size in sizes.items() for part in (night, _LOTS * SAMPLE / size)))
    lot = F.pmod("enrollment", F.lit(_LOTS))
    sample = replace(
        found,
        static=found.static.where(lot < limits[F.col("as_of")]),
        sequences=found.sequences.where(lot < _LOTS * SAMPLE / min(sizes.values())),
    )
    logit = raw_logit(model, found.signals).alias("logit")
    rows = to_pandas(model_rows(sample).select("as_of", "enrollment", "expected_fail_rate", logit))
    # A night on which every score is withheld needs no level.
    levels = dict.fromkeys(sizes, Level(0.0, 1.0, 1.0)) | {
        night: Level.fit(own["logit"].to_numpy(), own["expected_fail_rate"].to_numpy())
        for night, own in rows.sort_values("enrollment").groupby("as_of")
    }
    table = pa.Table.from_pylist([{"as_of": night, **asdict(level)} for night, level in levels.items()])
    return found.static.sparkSession.createDataFrame(table)
