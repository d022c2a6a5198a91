"""Reads a site's roster and grades from the warehouse, and says how each enrolment ended."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic import outcomes
from ewmodels.academic.attempts import attempts
from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.roster import course_calendar
from ewmodels.academic.spells import ended_by_withdrawals, stays, with_withdrawal_grades
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize


class AcademicRecords:
    """The records of every term, or of only those in `term_ids`."""

    def __init__(self, run: Run, term_ids: Sequence[str] | None = None) -> None:
        self.run = run
        self._in_terms = F.lit(True) if term_ids is None else F.col("term_id").isin(list(term_ids))
        read = run.warehouse.read
        self.calendar = course_calendar(read(COURSES), read(TERMS)).where(self._in_terms)
        self.enrollments = self._enrollments()

    @cached_property
    def has_grades(self) -> bool:
        return bool(self.run.warehouse.count(GRADES))

    @cached_property
    def grades(self) -> DataFrame:
        read, settings = self.run.warehouse.read, self.run.settings
        return grade_versions(read(GRADES).where(self._in_terms), read(TERMS), settings.grades, settings.zone)

    def _enrollments(self) -> DataFrame:
        """Read the enrolments. A withdrawal grade ends one that its own row does not show to have ended by then."""
        rows = self.run.warehouse.read(ENROLLMENTS)
        if not self.has_grades:
            return rows
        rows = with_withdrawal_grades(rows, self.calendar, self.grades, self.run.settings.zone)
        return materialize(ended_by_withdrawals(rows))

    @property
    def stays(self) -> DataFrame:
        return stays(self.enrollments, self.calendar, self.run.settings.zone)

    @cached_property
    def attempts(self) -> DataFrame:
        settings = self.run.settings
        return materialize(attempts(self.enrollments, self.calendar, settings.zone, settings.academic.add_drop_days))

    @cached_property
    def lms_results(self) -> DataFrame:
        settings = self.run.settings
        return outcomes.lms_results(
            self.attempts, settings.zone, settings.risk.pass_mark, settings.academic.add_drop_days
        )

    def registrar_results(self) -> DataFrame | None:
        return outcomes.registrar_results(self.grades, self.attempts) if self.has_grades else None

    def outcomes(self, as_of: date) -> DataFrame:
        """Return every enrolment, with its outcome if that was known by `as_of`."""
        return outcomes.enrollment_outcomes(self.attempts, self.lms_results, self.registrar_results(), as_of)
