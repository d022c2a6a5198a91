"""Teaches a term's sessions and sections, from the registrations to the final grades."""

from dataclasses import dataclass, field, replace

import numpy as np

from ewmodels.simulator.add_drop import ATTEMPT, in_two_sections, with_roster_changes
from ewmodels.simulator.calendar import DAY, HOUR, Term
from ewmodels.simulator.catalogue import Catalogue
from ewmodels.simulator.course_setup import set_up, with_untidy_work
from ewmodels.simulator.coursework import do_coursework, set_assignments
from ewmodels.simulator.registration import PASS_MARK, Enrollments, Students, enroll, marks_without_coursework
from ewmodels.simulator.session import FIRST_HALF, SECOND_HALF, SECOND_SECTION, Session
from ewmodels.simulator.sizes import Size
from ewmodels.simulator.untidiness import Untidiness

CORRECTION_POINTS = 8
FEWEST_WEEKS_TO_HALVE = 8


@dataclass
class Faculty:
    size: Size
    catalogue: Catalogue
    students: Students
    marks: np.ndarray  # each student's latest mark in each course
    rng: np.random.Generator
    untidy: Untidiness
    next_assignment_id: int = field(default=1, init=False)

    def __post_init__(self) -> None:
        courses, lms = len(self.catalogue.code), self.size.lms
        self.halved = self.untidy.strikes("half-term course", courses) & lms
        self.halved &= self.size.weeks >= FEWEST_WEEKS_TO_HALVE
        self.has_two_sections = self.untidy.strikes("second section", courses) & lms
        self.has_lab = self.untidy.strikes("lab", courses)

    def teach_term(self, term: Term, number: int, student: np.ndarray, course: np.ndarray) -> list[Session]:
        """Return the sessions of the college's numbered term, with any retakes last."""
        halved = self.halved[course]
        rows = self._enrolled(term, number, student[~halved], course[~halved])
        first, second = in_two_sections(rows, self.has_two_sections, term, self.untidy)
        sessions = self._taught(term, first) + self._taught(term, second, SECOND_SECTION)
        if halved.any():
            early, late = term.halves()
            half = self._taught(early, self._enrolled(early, number, student[halved], course[halved]), FIRST_HALF)
            sessions += half + self.teach_again(late, number, half, "retake in the second half", SECOND_HALF)
        return sessions

    def teach_again(self, term: Term, number: int, earlier: list[Session], kind: str, label: str = "") -> list[Session]:
        """Teach some of those who failed `earlier` again. They register once they know their grade."""
        failures = {
            (student, course): session.term.grades_due
            for session in earlier
            for student, course in zip(*session.failures(), strict=True)
            if self.marks[student, course] < PASS_MARK
        }
        again = self.untidy.strikes(kind, len(failures))
        if not again.any():
            return []
        student, course = np.array(list(failures))[again].T
        told_at = np.array(list(failures.values()))[again]
        return self._taught(term, self._enrolled(term, number, student, course, told_at + HOUR), label)

    def _enrolled(
        self, term: Term, number: int, student: np.ndarray, course: np.ndarray, earliest: np.ndarray | float = 0
    ) -> Enrollments:
        stage = number - self.students.first_term
        rows = enroll(student, course, stage, self.marks, self.students, self.catalogue, term, self.rng)
        if not self.untidy.scale:
            return rows
        return with_roster_changes(replace(rows, enrolled_at=np.maximum(rows.enrolled_at, earliest)), term, self.untidy)

    def _taught(self, term: Term, rows: Enrollments, label: str = "") -> list[Session]:
        """Return the session of these enrolments, or none if there are none."""
        if not (count := len(rows.student)):
            return []
        untidy, first_id = self.untidy, self.next_assignment_id
        work = submissions = lapses = None
        if self.size.lms:
            work = set_assignments(np.unique(rows.course), self.catalogue, term, self.size, self.rng)
            work = with_untidy_work(work, untidy)
            submissions, lapses, total = do_coursework(rows, work, self.rng, untidy)
            self.next_assignment_id += len(work.course)
        else:
            total = marks_without_coursework(rows, self.rng)
        # Nothing in an LMS tells that a teacher rounded 69.5 up to a pass, so the untidy college rounds down.
        score = np.floor(total) if untidy.scale else total.round()
        near_miss = (score < PASS_MARK) & (score + CORRECTION_POINTS >= PASS_MARK)
        corrected = untidy.strikes("correction", count) | near_miss & untidy.strikes("correction of a near miss", count)
        corrected &= np.isnan(rows.dropped_at) & (score + CORRECTION_POINTS <= 100)
        corrected_at = term.grades_due + (untidy.rng.uniform(2, 20, count) * DAY).round()
        session = Session(
            term=term,
            label=label,
            enrollments=rows,
            first_score=score,
            final_score=score + corrected * CORRECTION_POINTS,
            corrected_at=np.where(corrected, corrected_at, np.nan),
            has_lab=self.has_lab[rows.course],
            setup=set_up(len(self.catalogue.code), label not in (FIRST_HALF, SECOND_HALF), untidy),
            assignments=work,
            submissions=submissions,
            lapses=lapses,
            first_assignment_id=first_id,
        )
        tried = rows.no_attempt == ATTEMPT
        earned = np.where(np.isnan(rows.dropped_at), session.final_score, 0)
        self.marks[rows.student[tried], rows.course[tried]] = earned[tried]
        return [session]
