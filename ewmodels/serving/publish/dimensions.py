"""Builds the dimension tables of a BI model."""

from functools import reduce

from pyspark.sql import DataFrame

from ewmodels.serving.tables import UNASSIGNED


def dim_term(terms: DataFrame) -> DataFrame:
    order = "row_number() over (order by start_date, end_date, term_id) as term_order"
    return terms.selectExpr("term_id", "start_date", "end_date", order)


def dim_course(courses: DataFrame, terms: DataFrame) -> DataFrame:
    dates = terms.selectExpr("term_id", "start_date as term_start", "end_date as term_end")
    return courses.join(dates.hint("broadcast"), "term_id", "left").selectExpr(
        "course_id",
        "term_id",
        "course_code",
        "coalesce(title, course_code) as title",
        f"coalesce(department, '{UNASSIGNED}') as department",
        "coalesce(start_date, term_start) as start_date",
        "coalesce(end_date, term_end) as end_date",
    )


def dim_student(students: DataFrame, *rosters: DataFrame) -> DataFrame:
    """Return a row for every known student.

    One whom `students` lacks still gets a row, or a join would drop their scores.
    """
    everyone = reduce(DataFrame.union, [rows.select("student_id") for rows in (students, *rosters)]).distinct()
    return everyone.join(students.select("student_id", "adviser_id", "program"), "student_id", "left")
