"""Reads what the risk features need from the warehouse."""

import math
from collections import Counter
from datetime import date, timedelta
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.features import outcomes
from ewmodels.features.activity import LEAD_DAYS
from ewmodels.features.coverage import covered_days
from ewmodels.features.cuts import class_sizes, course_calendar
from ewmodels.features.enrolment import Facts, Features, features
from ewmodels.features.grade_records import grade_versions, refuse_another_scale, refuse_unreadable
from ewmodels.quality.validate import with_key_copies
from ewmodels.runtime.session import hold, spread
from ewmodels.stages.run import Run
from ewmodels.warehouse.tables import inputs
from ewmodels.warehouse.tables.ingest import EVENT_COVERAGE

ROWS_A_PARTITION = 12_000
"""Hash joins and gathered sequences cannot spill to disk, so partitions must multiply as enrolments do."""


class RiskData:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._read = run.warehouse.read
        self._zone = run.settings.zone
        self.enrollments = self._read(inputs.ENROLLMENTS)
        self.calendar = hold(course_calendar(self._read(inputs.COURSES), self._read(inputs.TERMS)))

    @cached_property
    def _lms(self) -> DataFrame:
        return outcomes.lms_results(self.enrollments, self.calendar, self._zone, self._run.settings.risk.pass_mark)

    @cached_property
    def _grades(self) -> DataFrame:
        return grade_versions(
            self._read(inputs.GRADES), self._read(inputs.TERMS), self._run.settings.grades, self._zone
        )

    @cached_property
    def _registrar(self) -> DataFrame:
        if not self._run.warehouse.count(inputs.GRADES):
            return self._lms.limit(0)
        refuse_another_scale(self._grades, self._run.settings.grades)
        return outcomes.registrar_results(self._grades)

    @cached_property
    def _results(self) -> DataFrame:
        return hold(outcomes.attempt_results(self._lms, self._registrar))

    @cached_property
    def volumes(self) -> Counter[date]:
        """Views at the whole site on each day that had any."""
        volumes: Counter[date] = Counter()
        for row in self._read(EVENT_COVERAGE).where("events > 0").select("day", "events").collect():
            volumes[row.day] += row.events
        return volumes

    def outcomes(self, as_of: date) -> DataFrame:
        return outcomes.enrolment_outcomes(self.enrollments, self.calendar, self._lms, self._registrar, as_of)

    def labels(self, as_of: date) -> DataFrame:
        """A grade that cannot be read is only unknown to a night's history, but would bias what is learned."""
        if self._run.warehouse.count(inputs.GRADES):
            refuse_unreadable(self._grades, as_of, self._run.settings.grades)
        return hold(outcomes.labels(self.outcomes(as_of), as_of))

    def sized(self, cuts: DataFrame) -> DataFrame:
        return hold(class_sizes(self.enrollments, cuts, self._zone))

    def features(self, cuts: DataFrame) -> Features:
        """The validated features at `sized` cuts."""
        extent = cuts.agg(F.min("start_date"), F.max("as_of"), F.collect_set("term_id"), F.sum("class_size"))
        ((start, last, terms, rows),) = extent.collect()
        if last is None:
            raise UserError("No student was enrolled while those courses ran. Check `enrolled_at` and `dropped_at`.")
        spread(self._run.spark, math.ceil(rows / ROWS_A_PARTITION))
        first, settings = start - timedelta(LEAD_DAYS), self._run.settings
        facts = Facts(
            calendar=self.calendar,
            enrollments=self.enrollments,
            windows=self._read(inputs.ACTIVITY_WINDOWS).where(F.col("day").between(first, last - timedelta(1))),
            assignments=self._read(inputs.ASSIGNMENTS),
            submissions=self._read(inputs.SUBMISSIONS).where(F.col("term_id").isin(terms)),
            results=self._results,
            covered={day for day in covered_days(self.volumes, last, settings.ingest) if day >= first},
            zone=self._zone,
            marking_delay_days=settings.risk.marking_delay_days,
        )
        found = features(facts, cuts, hold)
        self._run.check(with_key_copies(found.static, ["enrolment", "as_of"]), "features")
        return found
