"""Reads the signals that a site lists for its models, and refuses any that is for audits."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.tables import SIGNALS, STUDENTS
from ewmodels.errors import UserError
from ewmodels.ingest.records.signals import plain, series
from ewmodels.runs.run import Run
from ewmodels.settings.risk import RiskSettings
from ewmodels.settings.spelling import plain_name
from ewmodels.text import printable

LARGEST = 1e30
"""A value of this size or more would not fit a model's numbers, and is unknown."""
MOST_NAMES_SHOWN = 12


def known_values(signals: DataFrame, settings: RiskSettings) -> DataFrame:
    """Return each value of a listed signal, with its place in the list, its date, and when it counts from."""
    listed = F.array(*(plain(F.lit(name)) for name in settings.signals))
    rows = signals.withColumn("signal", F.array_position(listed, plain(F.col("name"))) - 1).where("signal >= 0")
    at_entry = F.col("signal").isin([settings.signals.index(name) for name in settings.signals_known_at_entry])
    loaded = F.col("first_ingested_at")
    # A value that replaces the one known at entry counts only from its own ingest.
    always = at_entry & (loaded == F.min(loaded).over(Window.partitionBy(*series())))
    dated = F.coalesce("known_at", F.when(always, F.timestamp_seconds(F.lit(0))), loaded)
    # A file may have dropped a date because it was wrong. The value was certainly known once it was loaded.
    doubted = F.col("unlisted") & F.isnotnull("known_at")
    return rows.select(
        "student_id",
        F.col("course_id").alias("signal_course"),
        "signal",
        F.when(F.abs("value") < LARGEST, F.col("value")).alias("value"),
        dated.alias("dated"),
        F.greatest(dated, F.when(doubted, loaded)).alias("counts_from"),
    )


def refuse_audit_columns(run: Run) -> None:
    """Refuse a signal that is named as a column of `students` is."""
    columns = run.warehouse.read(STUDENTS).select(F.explode(F.json_object_keys("audit"))).distinct().collect()
    audited = {plain_name(name) for (name,) in columns} | {"program"}
    for name in run.settings.risk.signals:
        if plain_name(name) in audited:
            raise UserError(
                f"`risk.signals` lists {name!r}, which is a column of `students`. Those columns audit the scores, so "
                f"they are never inputs. Remove it from the list in {run.settings.file}. {names_found(run)}"
            )


def names_found(run: Run) -> str:
    names = run.warehouse.read(SIGNALS).select("name").distinct().orderBy("name").take(MOST_NAMES_SHOWN)
    listing = printable(", ".join(name for (name,) in names))
    return f"The table `signals` has {listing}." if names else "The table `signals` is empty."
