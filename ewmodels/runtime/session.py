"""Starts Spark, or joins the application that spark-submit started."""

import logging
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession

from ewmodels.errors import UserError
from ewmodels.progress import step
from ewmodels.runtime.conf import debugging, launch_conf, launch_environment
from ewmodels.settings.site import Settings


def start(settings: Settings) -> SparkSession:
    """A session of its own, so that one JVM can serve several warehouses in turn."""
    if SparkContext._active_spark_context is None:
        with step("started Spark"):
            _launch(settings)
    # PySpark logs a failed cast with its value, even when the error is caught.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL + 1)
    return SparkSession.builder.getOrCreate().newSession()


def _launch(settings: Settings) -> None:
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        SparkSession.builder.getOrCreate()
        return
    master = settings.spark.master
    os.environ.update(launch_environment(master))
    conf = SparkConf(loadDefaults=False).setMaster(master).setAppName("ewmodels")
    conf.setAll(list(launch_conf(settings, master).items()))
    silent = {} if debugging() else {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        gateway = launch_gateway(conf, silent)
    except PySparkRuntimeError:
        raise UserError(f"Java did not start. Check [spark] in {settings.file}; EW_DEBUG=1 shows its log.") from None
    SparkSession(SparkContext(conf=conf, gateway=gateway))


def stop() -> None:
    """End the JVM that `start` launched, and wait until it has gone."""
    gateway: Any = SparkContext._gateway
    SparkSession.builder.getOrCreate().stop()
    gateway.proc.stdin.close()
    gateway.proc.wait()


def spread(spark: SparkSession, partitions: int) -> None:
    """Have this session's later shuffles make at least that many partitions."""
    setting = "spark.sql.shuffle.partitions"
    spark.conf.set(setting, max(int(str(spark.conf.get(setting))), partitions))


def hold(rows: DataFrame) -> DataFrame:
    """Compute `rows` once for several uses.

    The plan is cut there too, since Spark's work on a plan doubles with each level of cached plans inside it.
    """
    spark = rows.sparkSession
    if str(spark.sparkContext.master).startswith("local"):
        return rows.localCheckpoint()
    # A checkpoint cannot outlive a lost executor. This is how Spark builds one, but over a cache that can be rebuilt.
    java: Any = spark._jvm
    cached = rows.persist().select("*")._jdf
    partitions = cached.queryExecution().toRdd()
    partitions.count()
    plans = getattr(getattr(java, "org.apache.spark.sql.execution.LogicalRDD$"), "MODULE$")
    plan = plans.fromDataset(partitions, cached, False)
    return DataFrame(getattr(java, "org.apache.spark.sql.classic.Dataset").ofRows(spark._jsparkSession, plan), spark)


@contextmanager
def releasing(spark: SparkSession) -> Iterator[None]:
    """Free whatever is held or cached inside the block. Left to Spark, it would fill the heap for later stages."""
    context: Any = spark.sparkContext._jsc
    before = set(context.getPersistentRDDs())
    try:
        yield
    finally:
        spark.catalog.clearCache()
        for number, partitions in context.getPersistentRDDs().items():
            if number not in before:
                partitions.unpersist(False)


def to_pandas(rows: DataFrame) -> pd.DataFrame:
    """Collect a small result. Unlike `toPandas`, timestamps keep their zone."""
    return rows.toArrow().to_pandas()
