"""Sifts out the events that are repeated, voided or nobody's, and counts them."""

from collections import Counter

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS
from ewmodels.ingest.events.days import shared_days
from ewmodels.ingest.events.identities import Identities
from ewmodels.ingest.events.repeats import without_repeats
from ewmodels.ingest.intake import Intake
from ewmodels.ingest.tables import HELD_EVENTS
from ewmodels.ingest.tallies import Tallies
from ewmodels.runtime.frames import materialize, stack

WHY = {
    "none": "it matches no enrolment, and waits in `held_events`",
    "staff": "a member of staff's",
    "voided": "voided by another statement",
    "void": "it voids another statement",
}
"""Why an event with each `match` is left out."""


def sifted(
    intake: Intake, events: DataFrame, counts: list[Row], identities: Identities | None, stands: Column
) -> DataFrame:
    """Return the events without their repeats, and with a `match` if the site has a log.

    Returns `events` itself if none could be sifted out. `stands` is true of the stored events that are kept.
    """
    shared = shared_days(intake, events, counts)
    merge = F.col("day").isin(shared) if shared and intake.settings.ingest.overlap == "merge" else None
    if not identities and merge is None and not any(count.identified for count in counts):
        return events
    rows = without_repeats(events, merge)
    rows = identities.resolve(rows) if identities else rows
    if identities and any(source.kind == "xapi" for source in intake.settings.sources.values()):
        voids = stack([intake.stored(HELD_EVENTS).where(stands), events]).where("kind = 'void'")
        rows = rows.join(voids.selectExpr("event_id", "true as voided").distinct(), "event_id", "left")
        match = F.when(F.col("voided") & (F.col("kind") != "void"), "voided").otherwise(F.col("match"))
        rows = rows.withColumn("match", match).drop("voided")
    return materialize(rows)


def count_sifted(tallies: Tallies, new: list[Row], stored: list[DataFrame], sifted: DataFrame) -> None:
    """Bring each file's counts up to date. `stored` has the events that went in, and then any held events that did."""

    def matched(rows: DataFrame, match: Column, sign: int) -> DataFrame:
        match = F.when(F.col("kind") == "void", "void").otherwise(match)
        return rows.select("source_file", match.alias("match"), F.lit(sign).alias("sign"))

    sides = [matched(rows, F.lit(match), -1) for rows, match in zip(stored, ("enrolled", "none"), strict=False)]
    sides.append(matched(sifted, F.col("match") if "match" in sifted.columns else F.lit("enrolled"), 1))
    repeats: Counter[str] = Counter()
    for count in new:
        repeats[count.source_file] += count.rows
    for file, match, change in stack(sides).groupBy("source_file", "match").agg(F.sum("sign")).collect():
        repeats[file] -= change
        if match in WHY:
            left_out = tallies.of(file, EVENTS.name).left_out
            left_out[WHY[match]] = max(left_out[WHY[match]] + change, 0)
    for file, rows in repeats.items():
        tallies.of(file, EVENTS.name).duplicates += rows
