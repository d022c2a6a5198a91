"""Reads `outreach`: whose each contact is, and whether it reached the student."""

import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.clock import local_day
from ewmodels.academic.tables import OUTREACH
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.runs.run import Run

_PLAIN_NO = ("no", "n", "false", "0")
"""What a column such as "Reached?" holds. These count only as the whole result."""
_SPOKE = r"^(reached(?![\W_]*(out|voice|vm))|spoke|talked|met)\b"
"""A result that opens like this goes on to tell of the conversation, in which any phrase may occur."""
_ONE_CONTACT = ("student_id", "contacted_at", "course_id", "adviser_id", "kind")


def read_contacts(run: Run) -> DataFrame:
    """Return `outreach` under the students' current ids, with `contacted_on` and `reached`."""
    # A run's id begins with its time, so a contact follows each change of id that came after it.
    as_a_run = F.date_format("contacted_at", "yyyyMMdd'T'HHmmss").alias("run_id")
    # A later file's result for the same contact is a correction.
    latest = F.col("delivered").eqNullSafe(F.max("delivered").over(Window.partitionBy(*_ONE_CONTACT)))
    rows = run.warehouse.read(OUTREACH).withColumn("latest", latest).where("latest")
    rows = rows.select("student_id", "contacted_at", "kind", "result", as_a_run)
    added = {
        "contacted_on": local_day("contacted_at", run.settings.zone),
        "reached": was_reached(F.col("result"), run.settings.worklist.not_reached),
    }
    return under_current_ids(rows, run.warehouse).drop("run_id").withColumns(added)


def was_reached(result: Column, not_reached: Sequence[str]) -> Column:
    """Return whether a result holds none of the phrases as whole words, whatever their case, spaces or punctuation."""
    between_letters = r"[^\p{L}\p{N}]*"
    phrases = [
        between_letters.join(letters) for text in not_reached if (letters := re.findall(r"[^\W_]", text.lower()))
    ]
    pattern = rf"(?<![\p{{L}}\p{{N}}])({'|'.join(phrases) or '(?!)'})(?![\p{{L}}\p{{N}}])"
    said = F.lower(F.trim(result))
    return F.coalesce(said.rlike(_SPOKE) | ~(said.rlike(pattern) | said.isin(*_PLAIN_NO)), F.lit(True))
