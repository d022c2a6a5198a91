"""Scores a term's registrations on the executors, a batch of students' matrices at a time."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp.calibration import chance_below
from ewmodels.grades.a2gp.forecaster import NAMED_COURSES, GradeModel, forecast
from ewmodels.grades.a2gp.transcripts import Calendar, Transcripts
from ewmodels.grades.matrices import CELL_ARRAYS, to_transcripts
from ewmodels.settings.grades import GradeSettings

WEAKEST = 0.05
"""The share of a term's forecasts that is flagged however few fail, unless the site sets `grades.flag_at`."""
_PLACES = range(1, NAMED_COURSES + 1)
_SCHEMA = (
    "student_id string, course_code string, predicted double, low double, high double, fail_probability double, "
    "method string, latest_term int, pass_mark double, dfw_probability double, provisional_courses int, "
    + ", ".join(f"prior_course_{n} string, prior_effect_{n} double" for n in _PLACES)
)


def forecast_term(
    matrices: DataFrame, model: GradeModel, calendar: Calendar, term: int, graded_through: int, scale: GradeSettings
) -> DataFrame:
    """Forecast each registration of the calendar's `term`.

    `matrices` also have each student's `program`. `graded_through` is the latest term with grades, or -1.
    """
    shared = matrices.sparkSession.sparkContext.broadcast(model)
    pass_mark = scale.pass_share

    def score(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        torch.set_num_threads(1)  # Spark runs a task on each core.
        for batch in batches:
            if len(batch):
                students = to_transcripts(pa.Table.from_pandas(batch), calendar, pass_mark)
                rows = forecast(shared.value, still_registered(students, term), term, explain=True)
                student = rows.pop("student").to_numpy()
                rows = with_own_marks(rows, batch["program"].to_numpy()[student], scale)
                # Spark cannot send a column of pandas' own text type that was joined from several parts.
                rows = rows.astype(dict.fromkeys(rows.select_dtypes("str"), object))
                yield rows.drop(columns=["history", "withdrawal_probability"]).assign(
                    student_id=batch["student_id"].to_numpy()[student],
                    latest_term=_latest_graded_term(students.before(term), graded_through)[student],
                )

    registered = matrices.where(F.array_contains("term_ids", calendar.ids[term]))
    scored = registered.select("student_id", "program", *CELL_ARRAYS).mapInPandas(score, _SCHEMA)
    chance = F.col("fail_probability")
    at_risk = chance >= (scale.flag_at or model.calibration.flag_at)
    if not scale.flag_at:
        # Rounding keeps the last bits, which vary with the batch, from settling a tie at the edge.
        weakest_first = (F.round(F.log(chance), 4).desc(), F.round("predicted", 4))
        at_risk |= F.cume_dist().over(Window.partitionBy(F.lit(0)).orderBy(*weakest_first)) <= WEAKEST

    def on_scale(name: str) -> F.Column:
        return F.round(scale.worst + scale.span * F.col(name), 4)

    return scored.select(
        F.lit(calendar.ids[term]).alias("term_id"),
        "student_id",
        "course_code",
        on_scale("predicted").alias("predicted_grade"),
        F.least(on_scale("low"), on_scale("high")).alias("grade_low"),
        F.greatest(on_scale("low"), on_scale("high")).alias("grade_high"),
        "fail_probability",
        at_risk.alias("at_risk"),
        "pass_mark",
        F.nanvl("dfw_probability", F.lit(None)).alias("dfw_probability"),
        "provisional_courses",
        F.lit(model.calibration.class_spread).cast("double").alias("class_spread"),
        F.get(F.array(*map(F.lit, calendar.ids)), F.col("latest_term")).alias("grades_through_term"),
        "method",
        *(f"prior_course_{n}" for n in _PLACES),
        *(F.round(scale.span * F.col(f"prior_effect_{n}"), 4).alias(f"prior_effect_{n}") for n in _PLACES),
    )


def with_own_marks(rows: pd.DataFrame, programs: np.ndarray, scale: GradeSettings) -> pd.DataFrame:
    """Judge each forecast by the pass mark of its course and programme, and add the chance of a D, F or W."""
    marks = np.full(len(rows), scale.pass_mark)
    if scale.pass_marks:
        own = cache(scale.pass_mark_for)
        marks = np.array(
            [own(code, None if pd.isna(p) else p) for code, p in zip(rows["course_code"], programs, strict=True)]
        )
    lines = pd.Series(marks, dtype=float).map({mark: scale.line_under(mark) for mark in set(marks)}).to_numpy(float)
    failing = chance_below(rows, lines, scale.pass_share)
    poor = np.maximum(chance_below(rows, scale.dfw_line, scale.pass_share), failing)
    leaving = rows["withdrawal_probability"]
    return rows.assign(pass_mark=marks, fail_probability=failing, dfw_probability=leaving + (1 - leaving) * poor)


def still_registered(students: Transcripts, term: int) -> Transcripts:
    """Drop the term's withdrawals, audits and transfer credit. The matrices have only those known at its start."""
    return students.where((students.term != term) | (students.result < Result.WITHDRAWN))


def _latest_graded_term(past: Transcripts, at_least: int) -> np.ndarray:
    latest = np.full(past.students, at_least, dtype=np.int32)
    np.maximum.at(latest, past.student[past.graded], past.term[past.graded].astype(np.int32))
    return latest
