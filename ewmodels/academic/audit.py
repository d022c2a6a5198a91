"""Reads the columns of `students` by which scores are audited."""

import json

import pandas as pd
from pyspark.sql import DataFrame


def audit_columns(students: pd.DataFrame) -> pd.DataFrame:
    """Return `program` and a column for each key of `audit`, with the same index. An empty column is left out."""
    columns = pd.DataFrame([json.loads(text) for text in students["audit"].fillna("{}")], students.index, dtype=object)
    return columns.assign(program=students["program"]).dropna(axis="columns", how="all")


def audit_by_student(students: DataFrame) -> pd.DataFrame:
    return audit_columns(
        students.select("student_id", "program", "audit").toArrow().to_pandas().set_index("student_id")
    )
