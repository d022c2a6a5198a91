"""Puts the rows of several exports, whose columns may differ, one under another."""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame


def stack(frames: Sequence[DataFrame]) -> DataFrame:
    return reduce(lambda above, below: above.unionByName(below, allowMissingColumns=True), frames)
