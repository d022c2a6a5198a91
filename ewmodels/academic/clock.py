"""Converts instants, which Spark keeps in UTC, to the institution's wall clock."""

from pyspark.sql import Column
from pyspark.sql import functions as F

BLOCK_SECONDS = 4 * 3600
BLOCKS_A_DAY = 6


def local_second(instant: Column | str, zone: str) -> Column:
    """Return the seconds since 1970 on the local wall clock."""
    return F.unix_seconds(F.from_utc_timestamp(instant, zone))


def local_day(instant: Column | str, zone: str) -> Column:
    """Return the local date of an instant. A fact is known as of D exactly when its local day is before D."""
    return F.from_utc_timestamp(instant, zone).cast("date")
