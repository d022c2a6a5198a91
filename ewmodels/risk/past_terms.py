"""Collects on the driver, for training and backtests, finished enrolments as of past cuts and how they ended."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.progress import log, step
from ewmodels.risk.crnode.model import scorable
from ewmodels.risk.data import RiskData
from ewmodels.risk.examples import FEWEST_TO_LEARN_FROM, LabelledExamples
from ewmodels.risk.features.assembly import model_rows
from ewmodels.risk.features.classmates import CLASS, typical_classmates
from ewmodels.risk.features.cuts import cuts_on_day, sample_cuts, weekly_cuts
from ewmodels.risk.inputs import PAPER_DAY
from ewmodels.risk.rows import RiskRows
from ewmodels.settings.risk import RiskSettings

FEWEST_JUDGED = 30


def finished_terms(data: RiskData, labels: DataFrame) -> pd.DataFrame:
    """Return the terms with labels, oldest first: `start`, `end`, `enrollments`, `fail_rate`, `known_on`."""
    terms = labels.join(data.calendar.select("course_id", "start_date", "end_date"), "course_id", "inner").groupBy(
        "term_id"
    )
    summary = terms.agg(
        F.min("start_date").alias("start"),
        F.max("end_date").alias("end"),
        F.count("*").alias("enrollments"),
        F.avg(F.col("failed").cast("int")).alias("fail_rate"),
        F.max(F.when(~F.col("straggler"), F.col("known_on"))).alias("known_on"),
    )
    return summary.toArrow().to_pandas().sort_values(["end", "start", "term_id"]).set_index("term_id")


def choose_terms(finished: pd.DataFrame, named: Sequence[str] | None, as_of: date, settings: RiskSettings) -> list[str]:
    """Return the terms to use, and log each one's fail rate. Refuse a term that is unfinished or implausible."""
    if missing := [term for term in named or [] if term not in finished.index]:
        known = ", ".join(finished.index) or "none"
        raise UserError(f"{', '.join(missing)} had no finished, graded course by {as_of}. Terms that had: {known}.")
    chosen = finished[finished.index.isin(named)] if named else finished
    if chosen.empty:
        raise UserError(
            f"No course had finished and been graded by {as_of}, so there is nothing to learn from. Load a past term "
            "with `outcome`, `final_score` or transcript grades."
        )
    low, high = settings.plausible_fail_rate
    for term in chosen.itertuples():
        log.info(f"{term.Index}: {term.enrollments:,} enrolments, of which {term.fail_rate:.1%} failed or withdrew")
        if term.enrollments >= FEWEST_JUDGED and not low <= term.fail_rate <= high:
            raise UserError(
                f"A fail rate of {term.fail_rate:.0%} in {term.Index} is implausible. Check `risk.pass_mark`, the "
                "grades' scale and that of `final_score`; leave the term out with --terms; or widen "
                "`risk.plausible_fail_rate`."
            )
    return list(chosen.index)


def training_examples(
    data: RiskData, labels: DataFrame, terms: Sequence[str], settings: RiskSettings
) -> LabelledExamples:
    courses = labelled_courses(data, labels, terms)
    cuts = cuts_on_day(courses, PAPER_DAY) if settings.inputs == "paper" else weekly_cuts(courses)
    found = collect(
        data, sample_cuts(data.sized(cuts), settings.max_training_rows, settings.seed), labels.where("not straggler")
    )
    found = found.where(scorable(found.rows, settings.inputs))
    if not found.enough_to_learn_from:
        raise UserError(
            f"{', '.join(terms)} is too little to learn from: it takes {FEWEST_TO_LEARN_FROM} enrolments that "
            f"passed and {FEWEST_TO_LEARN_FROM} that did not. Load more finished terms."
        )
    return found


def labelled_courses(data: RiskData, labels: DataFrame, terms: Sequence[str]) -> DataFrame:
    return data.calendar.where(F.col("term_id").isin(*terms)).join(labels, "course_id", "left_semi")


def collect(data: RiskData, cuts: DataFrame, labels: DataFrame) -> LabelledExamples:
    """Collect the labelled examples at these cuts on the driver. `cuts` must be sized, and few enough to fit there."""
    with step("building and checking features"):
        found = data.features(cuts)
        table = (
            model_rows(found)
            .join(F.broadcast(labels.drop("term_id")), ["student_id", "course_id"], "inner")
            .selectExpr(
                "student_id as student",
                "enrollment",
                *CLASS,
                "course_id",
                "term_id",
                "failed",
                "known_on",
                "inputs",
                "sequence",
            )
            .toArrow()
        )
        classes = typical_classmates(found.static, found.vector).toArrow().to_pandas()
    about = table.drop_columns(["inputs", "sequence"]).to_pandas()
    rows = RiskRows.of(table["inputs"], table["sequence"], found.signals)
    about["day"] = rows.column("day_of_course").astype(int)
    about["classmate"] = _position(classes, CLASS, about[list(CLASS)])
    # A typical classmate with no label was not collected, and has an empty sequence here.
    own = _position(about, ("enrollment", "as_of"), classes[["typical_enrollment", "as_of"]])
    sequences = table["sequence"].take(own.clip(0)).to_pylist()
    sequences = [sequence if n >= 0 else [] for n, sequence in zip(own, sequences, strict=True)]
    typical = RiskRows.of(classes["typical"], sequences, found.signals)
    # Spark's order is arbitrary, and a seed must give one model.
    order = np.lexsort((about["day"], about["enrollment"]))
    return LabelledExamples(about.iloc[order].reset_index(drop=True), rows[order], typical)


def _position(table: pd.DataFrame, key: Sequence[str], wanted: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(table[list(key)]).get_indexer(pd.MultiIndex.from_frame(wanted))
