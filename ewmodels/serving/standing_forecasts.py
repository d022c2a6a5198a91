"""Finds which forecast stood on a night. A forecast is made when its inputs change, and serves until the next."""

from collections import Counter
from datetime import date
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import GRADES, TERMS
from ewmodels.academic.terms import Term, next_regular_terms, read_terms, registrations_by_term
from ewmodels.grades.tables import GRADE_FORECAST
from ewmodels.warehouse.store import Warehouse


class ForecastVersion(NamedTuple):
    as_of: date
    term_id: str
    run_id: str


class StandingForecasts:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._sizes: Counter[ForecastVersion] = Counter()
        self._terms: list[Term] = []
        if warehouse.count(GRADE_FORECAST):
            for file in warehouse.files(GRADE_FORECAST):
                self._sizes[ForecastVersion(file.partition.as_of, file.partition.term_id, file.run_id)] += file.rows
            self._terms = read_terms(warehouse.read(TERMS))
        self._versions = sorted(self._sizes)

    @cached_property
    def _registrations(self) -> dict[str, int]:
        return registrations_by_term(self._warehouse.read(GRADES))

    def standing(self, night: date) -> dict[str, ForecastVersion]:
        """Return the latest forecast made on or before the night, by term."""
        return {version.term_id: version for version in self._versions if version.as_of <= night}

    def coming(self, night: date) -> list[ForecastVersion]:
        """Return the standing forecast of the next regular term that has one. See `next_regular_terms`."""
        standing = self.standing(night)
        ahead = [term for term in self._terms if term.id in standing and term.start >= night]
        if len(ahead) > 1:
            # A coming term has the size that it had that night, so later registrations do not change the choice.
            sizes = {term.id: self._registrations.get(term.id, 0) for term in self._terms if term.start < night}
            sizes |= {term.id: self._sizes[standing[term.id]] for term in ahead}
            ahead = next_regular_terms(ahead, self._terms, sizes)
        return [standing[term_id] for term_id in sorted(term.id for term in ahead)]

    def rows(self, forecasts: list[ForecastVersion]) -> DataFrame:
        wanted = F.lit(False)
        for version in forecasts:
            wanted |= (F.col("as_of") == version.as_of) & (F.col("term_id") == version.term_id)
        return self._warehouse.read(GRADE_FORECAST).where(wanted)

    def serving(self, nights: list[date]) -> DataFrame:
        """Return the next regular term's forecast for each night, with the night as its `as_of`."""
        pairs = [(night, version) for night in nights for version in self.coming(night)]
        rows = self.rows(sorted({version for _, version in pairs}))
        if not pairs:
            return rows
        served = pa.Table.from_pylist([{"night": n, "as_of": m.as_of, "term_id": m.term_id} for n, m in pairs])
        nightly = rows.join(F.broadcast(self._warehouse.spark.createDataFrame(served)), ["as_of", "term_id"], "inner")
        return nightly.drop("as_of").withColumnRenamed("night", "as_of")
