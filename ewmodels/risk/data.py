"""Reads what the risk features need from the warehouse."""

import math
from collections import Counter
from datetime import date, timedelta
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic import outcomes
from ewmodels.academic import tables as inputs
from ewmodels.academic.grade_records import refuse_another_scale, refuse_unreadable
from ewmodels.academic.records import AcademicRecords
from ewmodels.errors import UserError
from ewmodels.ingest.events.clocks import LEAD_DAYS, Logs, course_clocks
from ewmodels.ingest.events.stored import views_by_source
from ewmodels.ingest.listed_signals import refuse_audit_columns
from ewmodels.ingest.tables import ACTIVITY_WINDOWS
from ewmodels.quality.validate import with_key_copies
from ewmodels.risk.features.assembly import Facts, Features, features
from ewmodels.risk.features.cuts import class_sizes
from ewmodels.risk.signal_checks import warn_of_unknown_signals
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import ensure_partitions, materialize

ROWS_A_PARTITION = 12_000
"""The rows in one partition.

Hash joins and gathered sequences cannot spill to disk, so partitions must multiply as enrolments do.
"""


class RiskData(AcademicRecords):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        if run.settings.risk.signals:
            refuse_audit_columns(run)
        self.calendar = materialize(self.calendar)
        if self.has_grades:
            # Grades on another scale would be misread as passes or failures, even on a night with nobody to score.
            for warning in refuse_another_scale(self.grades, run.settings.grades, run.settings.zone):
                run.warn(warning)

    @cached_property
    def _results(self) -> DataFrame:
        return materialize(outcomes.attempt_results(self.lms_results, self.registrar_results()))

    @cached_property
    def _views_by_day(self) -> Counter[date]:
        return sum(views_by_source(self.run.warehouse).values(), Counter[date]())

    def labels(self, as_of: date) -> DataFrame:
        """Return the finished enrolments to learn from. An unreadable grade would bias them, so it is refused."""
        if self.has_grades:
            refuse_unreadable(self.grades, as_of, self.run.settings.grades, self.run.settings.zone)
        return materialize(outcomes.labels(self.outcomes(as_of), as_of))

    def sized(self, cuts: DataFrame) -> DataFrame:
        """Add each class's size to the cuts, and materialize them."""
        return materialize(class_sizes(self.enrollments, cuts, self.run.settings.zone))

    def features(self, cuts: DataFrame) -> Features:
        """Compute and validate the features at these cuts, which come from `sized`."""
        extent = cuts.agg(F.min("start_date"), F.max("as_of"), F.collect_set("term_id"), F.sum("class_size"))
        ((start, last, terms, rows),) = extent.collect()
        if last is None:
            raise UserError("No student was enrolled while those courses ran. Check `enrolled_at` and `dropped_at`.")
        ensure_partitions(self.run.spark, math.ceil(rows / ROWS_A_PARTITION))
        first, settings = start - timedelta(LEAD_DAYS), self.run.settings
        logs = Logs(self.run.warehouse.read(ACTIVITY_WINDOWS), self._views_by_day, settings.ingest)
        facts = Facts(
            calendar=self.calendar,
            enrollments=self.enrollments,
            windows=self.run.warehouse.read(ACTIVITY_WINDOWS).where(F.col("day").between(first, last - timedelta(1))),
            assignments=self.run.warehouse.read(inputs.ASSIGNMENTS),
            submissions=self.run.warehouse.read(inputs.SUBMISSIONS).where(F.col("term_id").isin(terms)),
            results=self._results,
            clocks=course_clocks(logs, self.calendar, self.stays, start, last),
            zone=self.run.settings.zone,
            settings=settings.risk,
            signals=self.run.warehouse.read(inputs.SIGNALS) if settings.risk.signals else None,
        )
        found = features(facts, cuts, materialize)
        self.run.check(with_key_copies(found.static, ["enrollment", "as_of"]), "features")
        if found.signals:
            warn_of_unknown_signals(self.run, found)
        return found
