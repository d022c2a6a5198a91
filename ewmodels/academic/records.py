"""Reads a site's roster and grades from the warehouse, and says how each enrolment ended."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic import outcomes
from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.roster import course_calendar
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.runs.run import Run


class AcademicRecords:
    """The records of every term, or of only those in `term_ids`."""

    def __init__(self, run: Run, term_ids: Sequence[str] | None = None) -> None:
        self.run = run
        self._in_terms = F.lit(True) if term_ids is None else F.col("term_id").isin(list(term_ids))
        read = run.warehouse.read
        self.enrollments = read(ENROLLMENTS)
        self.calendar = course_calendar(read(COURSES), read(TERMS)).where(self._in_terms)

    @cached_property
    def has_grades(self) -> bool:
        return bool(self.run.warehouse.count(GRADES))

    @cached_property
    def grades(self) -> DataFrame:
        read, settings = self.run.warehouse.read, self.run.settings
        return grade_versions(read(GRADES).where(self._in_terms), read(TERMS), settings.grades, settings.zone)

    @cached_property
    def lms_results(self) -> DataFrame:
        settings = self.run.settings
        return outcomes.lms_results(self.enrollments, self.calendar, settings.zone, settings.risk.pass_mark)

    def registrar_results(self) -> DataFrame:
        return outcomes.registrar_results(self.grades) if self.has_grades else self.lms_results.limit(0)

    def outcomes(self, as_of: date) -> DataFrame:
        """Return every enrolment, with its outcome if that was known by `as_of`."""
        results = self.lms_results, self.registrar_results()
        return outcomes.enrollment_outcomes(self.enrollments, self.calendar, *results, as_of)
