"""Defines what a learning management system (LMS) provides, in its own ids and before the registrar's are applied."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.sources.source import Source
from ewmodels.settings.sources import LmsSettings

type Export = dict[str, DataFrame]
"""An LMS's own tables, by name."""


@dataclass(frozen=True)
class Gradebook:
    terms: DataFrame
    """The terms that have a start: term_id, start_date, end_date."""
    courses: DataFrame
    """The courses.

    The columns are lms_course, course_id, term_id, course_code, start_date, end_date, closed_on, title, department and
    left_out.
    """
    sections: DataFrame
    """The sections: section_id, lms_course, and for one cross-listed there, its former_course and former_code."""
    enrollments: DataFrame
    """The enrolments, of which a student may have several in one course.

    The columns are lms_user, lms_course, section_id, student_id, enrolled_at, dropped_at, concluded (ended rather than
    removed), final_score, and set_by_hand (whether a teacher has overridden that total).
    """
    staff: DataFrame
    """Those in a course as anything but a real student: lms_user, lms_course."""
    assignments: DataFrame
    """The input table, with lms_course in place of course_id."""
    submissions: DataFrame
    """The input table, with lms_user in place of student_id. Several versions of a row are ordered by `delivered`."""
    messages: DataFrame
    """The messages: lms_user (the student), lms_course, occurred_at, kind, event_id."""
    has_terms: bool = True
    totals_may_skip_work: bool = False
    """Whether a `final_score` may leave out work that has no mark."""
    past_ids: DataFrame | None = None
    """Each id that the export's history shows a user to have had: lms_user, former_id."""


class Lms[OwnSettings: LmsSettings](Source[OwnSettings]):
    """A source that is a learning management system.

    Its logs are read a file at a time. Its other tables describe one another, so they are read together.
    """

    roster_log: ClassVar[str | None] = None
    """The export's name for the log, if that can change the roster. Its rows are counted where its views are read."""
    without: ClassVar[dict[str, str]]
    """What a site loses with each optional table that matters."""

    @abstractmethod
    def export(self, files: list[SourceFile]) -> Export:
        """Return every row of the tables that `gradebook` needs, bad ones included.

        An absent optional table is empty.
        """

    def unused(self, export: Export) -> list[DataFrame]:
        """Return `source_file`, `table_name` and a `note` for the export's good rows that others supersede."""
        return []

    @abstractmethod
    def gradebook(self, export: Export) -> Gradebook:
        """Derive the gradebook from the export's good rows."""


def scoped(source: str, own_id: Column | str) -> Column:
    """Prefix an id with its source's name, so that it cannot be mistaken for another source's or the registrar's."""
    return F.concat(F.lit(f"{source}:"), (F.col(own_id) if isinstance(own_id, str) else own_id).cast("string"))


def last_day(ends_at: Column | str, zone: str) -> Column:
    """Return the last local day of something that ends at `ends_at`. If it ends at midnight, that is the day before."""
    return local_day(F.timestamp_add("second", F.lit(-1), ends_at), zone)
