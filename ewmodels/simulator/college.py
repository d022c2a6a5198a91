"""Runs a college term by term, and shows it as the input tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from ewmodels.simulator import records
from ewmodels.simulator.activity import KINDS, day_of_activity
from ewmodels.simulator.calendar import INSTANT, Term, academic_terms, midnight
from ewmodels.simulator.catalogue import Catalogue, build_catalogue
from ewmodels.simulator.coursework import do_coursework, set_assignments
from ewmodels.simulator.records import TaughtTerm
from ewmodels.simulator.registration import (
    PASS_MARK,
    TERMS_TO_GRADUATE,
    Students,
    admit,
    choose_courses,
    enroll,
    marks_without_coursework,
)
from ewmodels.simulator.sizes import Size

REGISTRATION_OPENS = 21  # the day of the last taught term on which students choose the coming term's courses


@dataclass(frozen=True)
class College:
    size: Size
    seed: int
    catalogue: Catalogue
    students: Students
    taught: list[TaughtTerm]
    coming: Term
    registrations: tuple[np.ndarray, np.ndarray]  # the coming term's students and courses

    @property
    def terms(self) -> list[Term]:
        """The taught terms, oldest first."""
        return [taught.term for taught in self.taught]

    @property
    def today(self) -> date:
        """A date to score on: part-way through the last taught term, or just after it for transcripts alone."""
        return self.terms[-1].day(self.size.today)

    def tables(self, before: date | None = None) -> dict[str, pa.Table]:
        """Return every input table but `events`, as known at 00:00 on `before`.

        By default every taught term has finished.
        """
        cut = midnight(before or self.coming.start)
        known = [taught for taught in self.taught if taught.enrollments.enrolled_at.min() < cut] or self.taught[:1]
        grades = [records.grades(taught, self.students, self.catalogue, cut) for taught in known]
        if cut > midnight(self.terms[-1].day(REGISTRATION_OPENS)):
            grades.append(records.registrations(self.coming, *self.registrations, self.students, self.catalogue))
        tables = {
            "terms": records.terms([*self.terms, self.coming]),
            "students": records.students(self.students, np.random.default_rng([self.seed, 1])),
            "grades": pa.concat_tables(grades, promote_options="default"),
        }
        if self.size.lms:
            for view in (records.courses, records.enrollments, records.assignments, records.submissions):
                parts = [view(taught, self.students, self.catalogue, cut) for taught in known]
                tables[view.__name__] = pa.concat_tables(parts)
        return tables

    def events(self, before: date | None = None, since: date | None = None) -> Iterator[tuple[date, pa.Table]]:
        """Yield each local day's events, one row a view. A day is the same whichever range asks for it."""
        student_ids = pa.array(self.students.student_id)
        for taught in self.taught:
            if taught.assignments is None:
                continue
            term, enrollments = taught.term, taught.enrollments
            course_ids = records.course_ids(term, self.catalogue)
            for number in range(term.days):
                day = term.day(number)
                if not (since or date.min) <= day < (before or date.max):
                    continue
                rng = np.random.default_rng([self.seed, day.toordinal()])
                row, at, kind = day_of_activity(
                    number, term, enrollments, taught.assignments, self.students, self.catalogue, self.size, rng
                )
                columns = {
                    "student_id": pa.DictionaryArray.from_arrays(enrollments.student[row].astype("i4"), student_ids),
                    "course_id": pa.DictionaryArray.from_arrays(enrollments.course[row].astype("i4"), course_ids),
                    "occurred_at": pa.array(at * 1_000_000, INSTANT),
                    "kind": pa.DictionaryArray.from_arrays(kind, pa.array(KINDS)),
                }
                yield day, pa.table(columns)


def simulate(size: Size, seed: int = 0) -> College:
    rng = np.random.default_rng([seed, 0])
    catalogue, students = build_catalogue(size, rng), admit(size, rng)
    *terms, coming = academic_terms(size.terms, size.weeks)
    marks = np.zeros((size.students, len(catalogue.code)), np.int8)  # each student's latest mark in each course
    retake = np.full(size.students, -1)
    left = np.zeros(size.students, bool)
    taught: list[TaughtTerm] = []
    next_assignment_id = 1

    def register(number: int) -> tuple[np.ndarray, np.ndarray]:
        stage = number - students.first_term
        attending = np.flatnonzero((stage >= 0) & (stage < TERMS_TO_GRADUATE) & ~left)
        return choose_courses(attending, stage, retake, marks, students, catalogue, size, rng)

    for number, term in enumerate(terms):
        student, course = register(number)
        enrollments = enroll(student, course, number - students.first_term, marks, students, catalogue, term, rng)
        if size.lms:
            assignments = set_assignments(np.unique(course), catalogue, term, size, rng)
            submissions, final = do_coursework(enrollments, assignments, rng)
            taught.append(TaughtTerm(term, enrollments, final.round(), assignments, submissions, next_assignment_id))
            next_assignment_id += len(assignments.course)
        else:
            taught.append(TaughtTerm(term, enrollments, marks_without_coursework(enrollments, rng).round()))
        if term is terms[-1]:
            # The coming term is chosen mid-term, so it must not betray how this one ends.
            marks[student, course], retake[:] = PASS_MARK, -1
            break
        marks[student, course] = np.where(np.isnan(enrollments.dropped_at), taught[-1].final_score, 0)
        failed = marks[student, course] < PASS_MARK
        retake[:] = -1
        retake[student[failed]] = course[failed]
        left |= rng.random(size.students) < 0.04 * np.bincount(student[failed], minlength=size.students)
    return College(size, seed, catalogue, students, taught, coming, register(len(terms)))
