"""Reads the transcripts, chooses the cuts, and builds and validates the rows of persistence."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.grade_records import grade_versions, refuse_unreadable
from ewmodels.academic.running import standing_scores
from ewmodels.academic.standing import registered_by
from ewmodels.academic.tables import GRADES, SIGNALS, STUDENTS, TERMS
from ewmodels.academic.terms import Passage, current_passages, nights_within, passage, read_terms, registrations_by_term
from ewmodels.errors import UserError
from ewmodels.ingest.listed_signals import known_values, refuse_audit_columns
from ewmodels.persistence import features
from ewmodels.persistence.inputs import FROM_COURSES, NAMES
from ewmodels.quality.validate import with_key_copies
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize, to_pandas

STAGES = ("early in the term", "late in the term", "after the term")
MARKING = timedelta(21)
MOST_ROWS = 300_000
_CUTS = pa.schema(
    {"as_of": pa.date32(), "own_term": pa.string(), "own_start": pa.date32(), "own_end": pa.date32()}
    | {"own_number": pa.int32(), "returns": pa.list_(pa.string()), "next_start": pa.date32()}
)


def cuts_of(one: Passage) -> list[date]:
    """Return the night of each of `STAGES`."""
    assert one.following
    return [*nights_within(one.term), min(one.term.end + MARKING, one.following.start)]


def refuse_without_graduates(run: Run) -> None:
    if run.warehouse.read(STUDENTS).where("graduated_on is not null").isEmpty():
        raise UserError(
            "No row of `students` has a `graduated_on`, so a graduate cannot be told from a student who left. "
            "Add that column to the file of students, and run `ew ingest`."
        )


class PersistenceData:
    """The records as they are read on `as_of`, which decides what the sizes of terms may tell."""

    def __init__(self, run: Run, as_of: date) -> None:
        self.run, self.as_of, read, settings = run, as_of, run.warehouse.read, run.settings
        for table in (TERMS, GRADES):
            if not run.warehouse.count(table):
                raise UserError(f"The `{table.name}` table is empty. Persistence needs `terms` and `grades`.")
        if settings.risk.signals:
            refuse_audit_columns(run)
        self.versions = materialize(grade_versions(read(GRADES), read(TERMS), settings.grades, settings.zone))
        refuse_unreadable(self.versions, as_of, settings.grades, settings.zone)
        self.terms = sorted(read_terms(read(TERMS)), key=lambda term: (term.start, term.id))
        self.sizes = registrations_by_term(self.versions.where(registered_by(as_of)))
        found = (passage(term, self.terms, self.sizes, as_of) for term in self.terms)
        self.passages = {one.term.id: one for one in found if one}

    def known_on(self, one: Passage) -> date:
        """Return the day from which it is known who returned: when the next term's add/drop days have ended."""
        has_rows = one.following and self.sizes.get(one.following.id)
        days = timedelta(self.run.settings.academic.add_drop_days)
        return one.following.start + days if has_rows and one.following else date.max

    def current(self, night: date) -> list[Passage]:
        return [one for one in current_passages(self.terms, self.sizes, night) if one.term.id in self.passages]

    def examples(self, chosen: Sequence[Passage]) -> pd.DataFrame:
        """Return these terms' students at each stage, with `failed` for leaving. A large site's are sampled."""
        cuts = [(night, one) for one in chosen for night in cuts_of(one)]
        rows = self.rows(cuts, MOST_ROWS).withColumn(
            "failed", F.expr("not returned and not coalesce(graduated_on < next_start, false)")
        )
        found = to_pandas(rows.drop("returned", "graduated_on")).sort_values(["as_of", "student_id"], ignore_index=True)
        stages = {(night, one.term.id): STAGES[n % len(STAGES)] for n, (night, one) in enumerate(cuts)}
        stage = [stages[key] for key in zip(found["as_of"], found["own_term"], strict=True)]
        return found.assign(student=found["student_id"], stage=stage)

    def rows(self, cuts: Sequence[tuple[date, Passage]], most: int | None = None) -> DataFrame:
        """Return a row for each student and cut, with each input, and with what later became of them."""
        run, settings, numbers = self.run, self.run.settings, self._numbers()
        described = [
            {"as_of": night, "own_term": one.term.id, "own_start": one.term.start, "own_end": one.term.end}
            | {"own_number": numbers[one.term.id], "returns": one.returns}
            | {"next_start": one.following and one.following.start}
            for night, one in cuts
        ]
        at_cuts = run.spark.createDataFrame(pa.Table.from_pylist(described, _CUTS))
        students = materialize(features.roster(self.versions, at_cuts, run.warehouse.read(STUDENTS)))
        if most and (count := students.count()) > most:
            students = students.where(F.pmod(F.xxhash64("student_id"), F.lit(count)) < most)
        kinds = [{"term_id": t.id, "regular": t.id in numbers, "number": numbers.get(t.id)} for t in self.terms]
        parts = [
            features.transcript_inputs(self.versions, students, run.spark.createDataFrame(pa.Table.from_pylist(kinds)))
        ]
        if scores := standing_scores(run, {night for night, _ in cuts}):
            parts.append(features.risk_inputs(scores))
        if signals := settings.risk.signals:
            values = known_values(run.warehouse.read(SIGNALS), settings.risk)
            parts.append(features.signal_inputs(values, students, len(signals), settings.zone))
        rows = students
        for part in parts:
            rows = rows.join(part, features.KEY, "left")
        columns = [*(name for name in NAMES if name != FROM_COURSES), *(f"signal_{n}" for n in range(len(signals)))]
        present = set(rows.columns)
        # Rounding keeps the order of a floating-point sum from sending a row down another branch of a tree.
        inputs = (f"round(double({name if name in present else 'null'}), 5) as {name}" for name in columns)
        about = (
            "own_term",
            "next_start",
            "returned",
            "graduated_on",
            "coalesce(course_codes, array()) as course_codes",
        )
        rows = materialize(rows.selectExpr(*features.KEY, *about, *inputs))
        run.check(with_key_copies(rows, features.KEY), "persistence_inputs")
        return rows

    def _numbers(self) -> Mapping[str, int]:
        """Number the regular terms in order. Those that run side by side share a number."""
        numbers, number, last_end = {}, 0, date.min
        for term in (one.term for one in self.passages.values()):
            if term.start + timedelta(14) > last_end:
                number, last_end = number + 1, term.end
            numbers[term.id] = number
        return numbers
