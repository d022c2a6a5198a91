"""Finds which forecast stood on a night. A forecast is made when its inputs change, and serves until the next."""

from datetime import date
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import TERMS
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.warehouse.store import Warehouse


class ForecastVersion(NamedTuple):
    as_of: date
    term_id: str
    run_id: str


class StandingForecasts:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._versions: list[ForecastVersion] = []
        self._starts: dict[str, date] = {}
        if warehouse.count(GRADE_FORECAST):
            files = warehouse.files(GRADE_FORECAST)
            self._versions = sorted(ForecastVersion(f.partition.as_of, f.partition.term_id, f.run_id) for f in files)
            self._starts = {row[0]: row[1] for row in warehouse.read(TERMS).select("term_id", "start_date").collect()}

    def standing(self, night: date) -> dict[str, ForecastVersion]:
        """Return the latest forecast made on or before the night, by term."""
        return {version.term_id: version for version in self._versions if version.as_of <= night}

    def coming(self, night: date) -> list[ForecastVersion]:
        """Return the standing forecast of the next term that has one, and of any term that starts on the same day."""
        standing = self.standing(night)
        ahead = {term: start for term in standing if (start := self._starts.get(term, date.min)) >= night}
        return [standing[term] for term in sorted(ahead) if ahead[term] == min(ahead.values())]

    def rows(self, forecasts: list[ForecastVersion]) -> DataFrame:
        wanted = F.lit(False)
        for version in forecasts:
            wanted |= (F.col("as_of") == version.as_of) & (F.col("term_id") == version.term_id)
        return self._warehouse.read(GRADE_FORECAST).where(wanted)

    def serving(self, nights: list[date]) -> DataFrame:
        """Return the coming term's forecast for each night, with the night as its `as_of`."""
        pairs = [(night, version) for night in nights for version in self.coming(night)]
        rows = self.rows(sorted({version for _, version in pairs}))
        if not pairs:
            return rows
        served = pa.Table.from_pylist([{"night": n, "as_of": m.as_of, "term_id": m.term_id} for n, m in pairs])
        nightly = rows.join(F.broadcast(self._warehouse.spark.createDataFrame(served)), ["as_of", "term_id"], "inner")
        return nightly.drop("as_of").withColumnRenamed("night", "as_of")
