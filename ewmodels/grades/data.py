"""Reads the transcripts as of a date, and builds, validates and stores their matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.grade_records import grade_versions, refuse_unreadable
from ewmodels.academic.running import class_gaps, standing_scores
from ewmodels.academic.tables import GRADES, TERMS
from ewmodels.errors import UserError
from ewmodels.grades.a2gp.transcripts import Calendar, Transcripts
from ewmodels.grades.matrices import CELL_ARRAYS, grade_matrices, to_transcripts, with_check_columns
from ewmodels.grades.tables import GRADE_MATRICES
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize
from ewmodels.warehouse.declaration import Table


@dataclass(frozen=True)
class CollectedMatrices:
    """Matrices on the driver. The ids stay out of `transcripts`, and so out of every model."""

    transcripts: Transcripts
    student_ids: np.ndarray

    def keys(self, cells: np.ndarray) -> pd.MultiIndex:
        """Return the student and course of each cell, by which two cuts of one term are matched."""
        of = self.transcripts
        return pd.MultiIndex.from_arrays([self.student_ids[of.student[cells]], of.codes[of.course[cells]]])


def read_calendar(run: Run) -> Calendar:
    for table in (TERMS, GRADES):
        if not run.warehouse.count(table):
            raise UserError(f"The `{table.name}` table is empty. Forecasts need `terms` and `grades`: run `ew ingest`.")
    rows = sorted(run.warehouse.read(TERMS).select("start_date", "end_date", "term_id").collect())
    start, end = (np.array([row[column].toordinal() for row in rows]) for column in ("start_date", "end_date"))
    return Calendar([row.term_id for row in rows], start, end)


def find_term(calendar: Calendar, term_id: str) -> int:
    if term_id not in calendar.ids:
        raise UserError(f"There is no term {term_id!r} in `terms`. The latest are: {', '.join(calendar.ids[-12:])}.")
    return calendar.ids.index(term_id)


def read_versions(run: Run) -> DataFrame:
    read, settings = run.warehouse.read, run.settings
    return grade_versions(read(GRADES), read(TERMS), settings.grades, settings.zone)


def build_matrices(
    run: Run, calendar: Calendar, cut: date | Column, term_ids: Sequence[str], scores: DataFrame | None = None
) -> DataFrame:
    """Build the matrices of the given terms, materialized for several uses. Refuse grades that cannot be read.

    `scores` tell how courses were going while they ran.
    """
    chosen = F.col("term_id").isin(list(term_ids))
    versions = read_versions(run).where(chosen | ~F.col("term_id").isin(calendar.ids))
    refuse_unreadable(versions, cut, run.settings.grades, run.settings.zone)
    if scores is None:
        return materialize(grade_matrices(versions, cut))
    dates = F.broadcast(run.warehouse.read(TERMS).select("term_id", "start_date", "end_date"))
    return materialize(grade_matrices(versions, cut, class_gaps(run, scores.where(chosen)).join(dates, "term_id")))


def matrices_for_term(run: Run, calendar: Calendar, term: int, as_of: date) -> DataFrame:
    """Build the matrices of the term's registrations and the terms before it.

    The term's own results count only if they were known before its start.
    """
    term_id = calendar.ids[term]
    cut = F.when(F.col("term_id") == term_id, min(as_of, calendar.first_day(term))).otherwise(as_of)
    earlier = [other for other, start in zip(calendar.ids, calendar.start, strict=True) if start < calendar.start[term]]
    scores = standing_scores(run, [as_of])
    return build_matrices(run, calendar, cut, [*earlier, term_id], scores and scores.where(F.col("term_id") != term_id))


def stamped(run: Run, rows: DataFrame, as_of: date) -> DataFrame:
    return rows.withColumns({"as_of": F.lit(as_of), "run_id": F.lit(run.id)})


def check_matrices(run: Run, matrices: DataFrame, as_of: date) -> None:
    run.check(with_check_columns(stamped(run, matrices, as_of)), GRADE_MATRICES)


def store(run: Run, table: Table, rows: DataFrame, as_of: date) -> None:
    run.warehouse.overwrite(table, stamped(run, rows, as_of))


def collect(run: Run, matrices: DataFrame, calendar: Calendar) -> CollectedMatrices:
    """Collect the matrices on the driver.

    They are in order of student id, so that a model does not depend on how Spark split the rows.
    """
    rows = matrices.select("student_id", *CELL_ARRAYS).toArrow().sort_by("student_id")
    return CollectedMatrices(
        to_transcripts(rows, calendar, run.settings.grades.pass_share), rows["student_id"].to_numpy()
    )
