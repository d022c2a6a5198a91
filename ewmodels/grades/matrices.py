"""Builds the semester grade matrices and each course's most relevant prior courses, and converts them for the model."""

from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.results import Result
from ewmodels.academic.standing import KEY, standing_grades
from ewmodels.grades.a2gp.transcripts import MOST_PRIOR_COURSES, Calendar, Transcripts

CELL_ARRAYS = {"term_ids": "term_id", "course_codes": "course_code", "grades": "value", "results": "result"}
CELL_ARRAYS |= {"risk_gaps": "risk_gap", "score_gaps": "score_gap"}
DAYS_TO_GRADE = 60
_RECENT_TAKERS = 200  # Bounds the pairs of courses to count, however large a course is.


def grade_matrices(versions: DataFrame, cut: date | Column, gaps: DataFrame | None = None) -> DataFrame:
    """Return one row a student, with an array for each part of a cell.

    A course that was not taken has no cell, rather than a zero. `gaps` come from `class_gaps`, with their terms'
    dates. A running course that has them gets a cell even if the transcript does not list it yet.
    """
    standing = standing_grades(versions, cut)
    if gaps is None:
        standing = standing.withColumns(dict.fromkeys(("risk_gap", "score_gap"), F.lit(None).cast("double")))
    else:
        standing = standing.join(gaps, [*KEY, "start_date", "end_date"], "full").fillna({"result": int(Result.PENDING)})
    # A registration counts while its term is open. Once that term's grades are in, one without a result says nothing,
    # and a row whose only version was posted after the cut must not show through.
    term_graded = F.count("value").over(Window.partitionBy("student_id", "term_id")) > 0
    closed = F.date_add("end_date", F.when(term_graded, 1).otherwise(DAYS_TO_GRADE)) < F.lit(cut)
    cells = standing.withColumn("closed", closed).where(~F.col("closed") | (F.col("result") != int(Result.PENDING)))
    students = cells.groupBy("student_id").agg(
        F.sort_array(F.collect_list(F.struct("start_date", *CELL_ARRAYS.values()))).alias("cells"),
        F.max("known_on").alias("known_through"),
    )
    arrays = (F.col(f"cells.{part}").alias(name) for name, part in CELL_ARRAYS.items())
    return students.select("student_id", *arrays, F.col("cells.start_date").alias("starts"), "known_through")


def with_check_columns(matrices: DataFrame) -> DataFrame:
    """Add single values that describe each matrix, which a suite can check."""
    cells = F.size("results")
    graded = F.zip_with("results", "grades", lambda result, grade: (result == int(Result.GRADED)) == grade.isNotNull())
    return matrices.withColumns(
        {
            "cells": cells,
            "repeated_cells": cells - F.size(F.array_distinct(F.arrays_zip("term_ids", "course_codes"))),
            "courses_a_term": cells / F.size(F.array_distinct("term_ids")),
            "lowest_grade": F.array_min("grades"),
            "highest_grade": F.array_max("grades"),
            "grades_match_results": F.array_min(graded).cast("int"),
        }
    )


def prior_courses(matrices: DataFrame) -> DataFrame:
    """Return, for each course, the courses that most of its recent takers had finished before it.

    The grades play no part.
    """
    cells = (
        matrices.select("student_id", F.inline(F.arrays_zip("course_codes", "starts", "results")))
        .where(F.col("results") == int(Result.GRADED))
        .select("student_id", F.col("course_codes").alias("course_code"), F.col("starts").alias("start"))
    )
    course = Window.partitionBy("course_code")
    latest_first = course.orderBy(F.col("start").desc(), F.xxhash64("student_id"))
    takers = (
        cells.withColumn("place", F.row_number().over(latest_first))
        .where(F.col("place") <= _RECENT_TAKERS)
        .withColumn("takers", F.count("*").over(course))
    )
    firsts = cells.groupBy("student_id", F.col("course_code").alias("prior_course_code")).agg(
        F.min("start").alias("prior_start")
    )
    commonest_first = course.orderBy(F.col("share").desc(), "prior_course_code")
    return (
        takers.join(firsts, "student_id", "inner")
        .where((F.col("prior_start") < F.col("start")) & (F.col("prior_course_code") != F.col("course_code")))
        .groupBy("course_code", "prior_course_code")
        .agg((F.count("*") / F.max("takers")).alias("share"))
        .withColumn("rank", F.row_number().over(commonest_first))
        .where(F.col("rank") <= MOST_PRIOR_COURSES)
    )


def to_transcripts(matrices: pa.Table, calendar: Calendar, pass_mark: float) -> Transcripts:
    """Convert Arrow matrices to `Transcripts`, in which student n is row n of `matrices`.

    Training and the scoring UDF both come through here.
    """
    term_ids, codes, grades, results, risk_gaps, score_gaps = (pc.list_flatten(matrices[name]) for name in CELL_ARRAYS)
    codes = codes.dictionary_encode().to_pandas()
    cells = {
        "student": pc.list_parent_indices(matrices["results"]).to_numpy(),
        "term": pc.index_in(term_ids, pa.array(calendar.ids, pa.string())).to_numpy(),
        "course_code": codes.cat.reorder_categories(sorted(codes.cat.categories)),
        "value": grades.cast(pa.float64()).to_numpy(),
        "result": results.to_numpy(),
        "risk_gap": risk_gaps.cast(pa.float64()).to_numpy(),
        "score_gap": score_gaps.cast(pa.float64()).to_numpy(),
    }
    return Transcripts.from_cells(pd.DataFrame(cells), calendar, pass_mark)
