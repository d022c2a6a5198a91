"""Scores a term's registrations on the executors, a batch of students' matrices at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp.forecaster import NAMED_COURSES, GradeModel, forecast
from ewmodels.grades.a2gp.transcripts import Calendar, Transcripts
from ewmodels.grades.matrices import CELL_ARRAYS, to_transcripts
from ewmodels.settings.grades import GradeSettings

_PLACES = range(1, NAMED_COURSES + 1)
_SCHEMA = (
    "student_id string, course_code string, predicted double, low double, high double, fail_probability double, "
    "method string, latest_term int, " + ", ".join(f"prior_course_{n} string, prior_effect_{n} double" for n in _PLACES)
)


def forecast_term(
    matrices: DataFrame, model: GradeModel, calendar: Calendar, term: int, graded_through: int, scale: GradeSettings
) -> DataFrame:
    """Forecast each registration of the calendar's `term`. `graded_through` is the latest term with grades, or -1."""
    shared = matrices.sparkSession.sparkContext.broadcast(model)
    pass_mark = scale.pass_share

    def score(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        torch.set_num_threads(1)  # Spark runs a task on each core.
        for batch in batches:
            if len(batch):
                students = to_transcripts(pa.Table.from_pandas(batch), calendar, pass_mark)
                rows = forecast(shared.value, still_registered(students, term), term, explain=True)
                student = rows.pop("student").to_numpy()
                yield rows.drop(columns="history").assign(
                    student_id=batch["student_id"].to_numpy()[student],
                    latest_term=_latest_graded_term(students.before(term), graded_through)[student],
                )

    registered = matrices.where(F.array_contains("term_ids", calendar.ids[term])).select("student_id", *CELL_ARRAYS)
    scored = registered.mapInPandas(score, _SCHEMA)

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
        (F.col("fail_probability") >= (scale.flag_at or model.calibration.flag_at)).alias("at_risk"),
        F.get(F.array(*map(F.lit, calendar.ids)), F.col("latest_term")).alias("grades_through_term"),
        "method",
        *(f"prior_course_{n}" for n in _PLACES),
        *(F.round(scale.span * F.col(f"prior_effect_{n}"), 4).alias(f"prior_effect_{n}") for n in _PLACES),
    )


def still_registered(students: Transcripts, term: int) -> Transcripts:
    """Drop the term's withdrawals, audits and transfer credit. The matrices have only those known at its start."""
    return students.where((students.term != term) | (students.result < Result.WITHDRAWN))


def _latest_graded_term(past: Transcripts, at_least: int) -> np.ndarray:
    latest = np.full(past.students, at_least, dtype=np.int32)
    np.maximum.at(latest, past.student[past.graded], past.term[past.graded].astype(np.int32))
    return latest
