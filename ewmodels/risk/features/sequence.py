"""Packs each enrolment's windows in order, as `SEQUENCE_FIELDS` lays out.

Every entry sits in the window in which it became known, so the sequence at any cut is a prefix of one array.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.clock import BLOCK_SECONDS, BLOCKS_A_DAY, local_second
from ewmodels.academic.roster import enrollment_key
from ewmodels.risk.features.work import is_late
from ewmodels.risk.inputs import SCORE_STEPS, SEQUENCE_FIELDS


def sequences(windows: DataFrame, own_work: DataFrame, calendar: DataFrame, zone: str) -> DataFrame:
    """Return `enrollment` and its packed `sequence`, for each enrolment that has any entry."""
    first_window = F.unix_date("start_date") * BLOCKS_A_DAY
    window = F.unix_date("day") * BLOCKS_A_DAY + F.col("block") - first_window
    clicks = (
        windows.join(F.broadcast(calendar.select("course_id", "start_date")), "course_id", "inner")
        .where((window >= 0) & (F.col("active_slots") > 0))
        .select(
            enrollment_key(),
            _entry(window=window, views=F.col("page_views"), messages=F.col("student_messages")).alias("entry"),
        )
    )

    def at(instant: str, **fields: Column) -> Column:
        index = F.floor(local_second(instant, zone) / BLOCK_SECONDS) - first_window
        return F.when(index >= 0, _entry(window=index, **fields))

    def score(percent: str, instant: str) -> Column:
        return F.when(
            F.col(percent).isNotNull(), at(instant, scored=F.lit(1), score=F.round(F.col(percent) * SCORE_STEPS))
        )

    # A status set later must not rewrite an earlier window.
    status = F.coalesce(
        F.when(F.coalesce(F.col("status_at") <= F.col("submitted_at"), F.lit(True)), F.col("status")), F.lit("")
    )
    handed_in = at("submitted_at", late=is_late(status, F.col("binding_due_at")).cast("int"))
    entries = F.array(handed_in, score("percent", "posted_at"), score("first_percent", "first_posted_at"))
    work = own_work.select("enrollment", F.explode(entries).alias("entry")).where("entry is not null")
    return (
        clicks.unionByName(work)
        .repartition("enrollment")
        .groupBy("enrollment")
        .agg(F.sort_array(F.collect_list("entry")).alias("sequence"))
    )


def before_cut(sequence: str) -> Column:
    """Return the sequence's entries before `day_of_course`. The result is empty where clicks are unknown."""
    limit = F.shiftleft(F.col("day_of_course").cast("long") * BLOCKS_A_DAY, SEQUENCE_FIELDS["window"][0])
    # Spark interprets a filter, so it is spared where the cut leaves all.
    whole = F.try_element_at(sequence, F.lit(-1)) < limit
    prefix = F.when(whole, F.col(sequence)).otherwise(F.filter(sequence, lambda entry: entry < limit))
    prefix = F.when(F.col("views").isNotNull(), prefix)
    return F.coalesce(prefix, F.array().cast("array<bigint>"))


def _entry(**fields: Column) -> Column:
    entry = F.lit(0).cast("long")
    for name, value in fields.items():
        shift, bits = SEQUENCE_FIELDS[name]
        entry += F.shiftleft(F.least(F.greatest(value.cast("long"), F.lit(0)), F.lit(2**bits - 1)), shift)
    return entry
