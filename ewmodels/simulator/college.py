"""Runs a college term by term, and shows it as the input tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from ewmodels.simulator import records
from ewmodels.simulator.activity import KINDS, day_of_activity
from ewmodels.simulator.calendar import HOUR, INSTANT, Term, academic_terms, midnight
from ewmodels.simulator.catalogue import Catalogue, build_catalogue
from ewmodels.simulator.registration import PASS_MARK, TERMS_TO_GRADUATE, Students, admit, choose_courses
from ewmodels.simulator.session import Session
from ewmodels.simulator.sizes import Size
from ewmodels.simulator.teaching import Faculty
from ewmodels.simulator.truth import truth
from ewmodels.simulator.untidiness import Untidiness

REGISTRATION_OPENS = 21  # the day of the last taught term on which students choose the coming term's courses


@dataclass(frozen=True)
class College:
    size: Size
    seed: int
    catalogue: Catalogue
    students: Students
    terms: list[Term]  # the taught spring and fall terms, oldest first
    short_terms: list[Term]  # the winter and summer sessions between them
    taught: list[Session]  # in the order of their first enrolments
    coming: Term
    registrations: tuple[np.ndarray, np.ndarray]  # the coming term's students and courses
    outages: list[tuple[int, int]]  # the first and last instant of each span whose views no log has
    graduated_on: np.ndarray  # NaT for a student who has not

    @property
    def today(self) -> date:
        """A date to score on: part-way through the last taught term, or just after it for transcripts alone."""
        return self.terms[-1].day(self.size.today)

    def tables(self, before: date | None = None) -> dict[str, pa.Table]:
        """Return every input table but `events`, as known at 00:00 on `before`.

        By default every taught term has finished.
        """
        cut = midnight(before or self.coming.start)
        known = self._begun(cut)
        grades = [records.grades(taught, self.students, self.catalogue, cut) for taught in known]
        if cut > midnight(self.terms[-1].day(REGISTRATION_OPENS)):
            grades.append(records.registrations(self.coming, *self.registrations, self.students, self.catalogue))
        tables = {
            "terms": records.terms(sorted([*self.terms, *self.short_terms, self.coming], key=lambda term: term.start)),
            "students": records.students(self.students, np.random.default_rng([self.seed, 1])),
            "grades": pa.concat_tables(grades, promote_options="default"),
        }
        if self.size.turnover:
            graduated = pa.array(
                self.graduated_on, mask=~(self.graduated_on < np.datetime64(before or self.coming.start))
            )
            tables["students"] = tables["students"].append_column("graduated_on", graduated)
        if self.size.lms:
            for view in (records.courses, records.enrollments, records.assignments, records.submissions):
                parts = [view(taught, self.students, self.catalogue, cut) for taught in known]
                tables[view.__name__] = pa.concat_tables(parts)
            if not self.size.untidy:
                tables["assignments"] = tables["assignments"].drop_columns("for_everyone")
        return tables

    def truth(self, before: date | None = None) -> pa.Table:
        """Return each enrolment's attempt, outcome and missing work, as they really stood at 00:00 on `before`."""
        cut = midnight(before or self.coming.start)
        return pa.concat_tables(truth(taught, self.students, self.catalogue, cut) for taught in self._begun(cut))

    def events(self, before: date | None = None, since: date | None = None) -> Iterator[tuple[date, pa.Table]]:
        """Yield each local day's events, one row a view. A day is the same whichever range asks for it."""
        if not self.size.lms:
            return
        student_ids = pa.array(self.students.student_id)
        days = {taught.term.day(number) for taught in self.taught for number in range(taught.term.days)}
        for day in sorted(day for day in days if (since or date.min) <= day < (before or date.max)):
            rng = np.random.default_rng([self.seed, day.toordinal()])
            running = [taught for taught in self.taught if taught.term.start <= day <= taught.term.end]
            events = pa.concat_tables(self._events_of(taught, day, student_ids, rng) for taught in running)
            yield day, events.sort_by("occurred_at") if len(running) > 1 else events

    def _events_of(self, taught: Session, day: date, student_ids: pa.Array, rng: np.random.Generator) -> pa.Table:
        term, enrollments = taught.term, taught.enrollments
        assert taught.assignments is not None
        row, at, kind = day_of_activity(
            (day - term.start).days,
            term,
            enrollments,
            taught.assignments,
            self.students,
            self.catalogue,
            self.size,
            rng,
        )
        for first, last in self.outages:
            logged = (kind != KINDS.index("view")) | (at < first) | (at > last)
            row, at, kind = row[logged], at[logged], kind[logged]
        course_ids = taught.course_ids(self.catalogue)
        return pa.table(
            {
                "student_id": pa.DictionaryArray.from_arrays(enrollments.student[row].astype("i4"), student_ids),
                "course_id": pa.DictionaryArray.from_arrays(enrollments.course[row].astype("i4"), course_ids),
                "occurred_at": pa.array(at * 1_000_000, INSTANT),
                "kind": pa.DictionaryArray.from_arrays(kind, pa.array(KINDS)),
            }
        )

    def _begun(self, cut: float) -> list[Session]:
        return [taught for taught in self.taught if taught.enrollments.enrolled_at.min() < cut] or self.taught[:1]


def simulate(size: Size, seed: int = 0) -> College:
    rng, untidy = np.random.default_rng([seed, 0]), Untidiness(size.untidy, np.random.default_rng([seed, 2]))
    catalogue, students = build_catalogue(size, rng), admit(size, rng)
    *terms, coming = academic_terms(size.terms, size.weeks)
    marks = np.zeros((size.students, len(catalogue.code)), np.int8)  # each student's latest mark in each course
    faculty = Faculty(size, catalogue, students, marks, rng, untidy)
    retake = np.full(size.students, -1)
    left = np.zeros(size.students, bool)
    graduated_on, going = np.full(size.students, "NaT", "datetime64[D]"), np.random.default_rng([seed, 3])
    taught: list[Session] = []
    short_terms: list[Term] = []

    def register(number: int) -> tuple[np.ndarray, np.ndarray]:
        stage = number - students.first_term
        attending = np.flatnonzero((stage >= 0) & (stage < TERMS_TO_GRADUATE) & ~left)
        return choose_courses(attending, stage, retake, marks, students, catalogue, size, rng)

    for number, term in enumerate(terms):
        student, course = register(number)
        taught += (sessions := faculty.teach_term(term, number, student, course))
        present = np.isin(np.arange(size.students), student)
        drift = size.turnover * np.exp(-0.7 * students.ability - 0.4 * students.diligence - 0.4)
        left |= present & (going.random(size.students) < drift)
        if term is terms[-1]:
            # The coming term is chosen mid-term, so it must not betray how this one ends.
            marks[student, course], retake[:] = PASS_MARK, -1
            break
        short = term.session_after()
        if size.lms and short.end < terms[number + 1].start:
            retaken = faculty.teach_again(short, number, sessions, "retake in a short session")
            taught += retaken
            short_terms += [short] * len(retaken)
        student, course = np.concatenate([session.failures() for session in sessions], axis=1)
        failed = marks[student, course] < PASS_MARK
        retake[:] = -1
        retake[student[failed]] = course[failed]
        left |= rng.random(size.students) < 0.04 * np.bincount(student[failed], minlength=size.students)
        graduates = present & ~left & (retake < 0) & (going.random(size.students) < size.turnover)
        graduated_on[graduates], left[graduates] = term.end, True
    taught.sort(key=lambda session: session.enrollments.enrolled_at.min())
    outages = [_outage(term, untidy.rng) for term in terms if untidy.strikes("outage", 1)[0]]
    sessions_and_after = (taught, coming, register(len(terms)), outages, graduated_on)
    return College(size, seed, catalogue, students, terms, short_terms, *sessions_and_after)


def _outage(term: Term, rng: np.random.Generator) -> tuple[int, int]:
    """Return three to six daytime hours in the term's second or third week."""
    first = midnight(term.day(int(rng.integers(7, 21)))) + int(rng.integers(9, 16)) * HOUR
    return first, first + int(rng.integers(3, 7)) * HOUR - 1
