"""Stacks DataFrames, keeps them for several uses, frees them again, and collects them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

_cached: WeakKeyDictionary[SparkSession, list[DataFrame]] = WeakKeyDictionary()


def stack(frames: Sequence[DataFrame]) -> DataFrame:
    """Put the rows of several frames, whose columns may differ, one under another."""
    return reduce(lambda above, below: above.unionByName(below, allowMissingColumns=True), frames)


def cache(rows: DataFrame) -> DataFrame:
    """Keep `rows` once they are first computed, until the enclosing `releasing` block ends."""
    _cached.get(rows.sparkSession, []).append(rows)
    return rows.persist()


def materialize(rows: DataFrame) -> DataFrame:
    """Compute `rows` now, for several uses.

    The plan is cut there too, since Spark's work on a plan doubles with each level of cached plans inside it.
    """
    spark = rows.sparkSession
    if str(spark.sparkContext.master).startswith("local"):
        return rows.localCheckpoint()
    # A checkpoint cannot outlive a lost executor. This is how Spark builds one, but over a cache that can be rebuilt.
    java: Any = spark._jvm
    cached = cache(rows).select("*")._jdf
    partitions = cached.queryExecution().toRdd()
    partitions.count()
    plans = getattr(getattr(java, "org.apache.spark.sql.execution.LogicalRDD$"), "MODULE$")
    plan = plans.fromDataset(partitions, cached, False)
    return DataFrame(getattr(java, "org.apache.spark.sql.classic.Dataset").ofRows(spark._jsparkSession, plan), spark)


@contextmanager
def releasing(spark: SparkSession) -> Iterator[None]:
    """Free what is cached or materialized inside the block, and leave alone what the caller had cached before."""
    context: Any = spark.sparkContext._jsc
    before, outer = set(context.getPersistentRDDs()), _cached.get(spark)
    _cached[spark] = []
    try:
        yield
    finally:
        for rows in _cached.pop(spark):
            rows.unpersist()
        if outer is not None:
            _cached[spark] = outer
        for number, partitions in context.getPersistentRDDs().items():
            if number not in before:
                partitions.unpersist(False)


def ensure_partitions(spark: SparkSession, partitions: int) -> None:
    """Have this session's later shuffles make at least that many partitions."""
    setting = "spark.sql.shuffle.partitions"
    spark.conf.set(setting, max(int(str(spark.conf.get(setting))), partitions))


def to_pandas(rows: DataFrame) -> pd.DataFrame:
    """Collect a small result. Unlike `toPandas`, timestamps keep their zone."""
    return rows.toArrow().to_pandas()
