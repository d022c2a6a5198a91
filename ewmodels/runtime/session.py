"""Starts Spark, or joins the one that spark-submit or a caller started."""

import logging
import os
import subprocess
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from ewmodels.errors import UserError
from ewmodels.progress import step
from ewmodels.runtime.conf import debugging, launch_conf, launch_environment, secret_conf, session_conf
from ewmodels.runtime.scratch import Scratch
from ewmodels.settings.site import Settings

_spark_folders: list[Scratch] = []


def start(settings: Settings, given: SparkSession | None = None) -> SparkSession:
    """Return a session for one site. It is a copy of `given`, or of this process's own, which stays as it was."""
    if given is None and SparkContext._active_spark_context is None:
        with step("starting Spark"):
            _launch(settings)
    # PySpark logs a failed cast with its value, even when the error is caught.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL + 1)
    original = given or SparkSession.builder.getOrCreate()
    spark = SparkSession(original.sparkContext, original._jsparkSession.cloneSession())
    catalogs = {key: value for key, value in secret_conf(settings).items() if key.startswith("spark.sql.catalog.")}
    for key, value in (session_conf(settings) | catalogs).items():
        spark.conf.set(key, value)
    return spark


def _launch(settings: Settings) -> None:
    """Start the JVM, unless spark-submit has, and then Spark in it. Only the first step has a command line."""
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        spark = SparkSession.builder.config(map={**secret_conf(settings)}).getOrCreate()
    else:
        master = settings.spark.master
        os.environ.update(launch_environment(master))
        conf = SparkConf(loadDefaults=False).setMaster(master).setAppName("ewmodels")
        conf.setAll(list(launch_conf(settings, master).items()))
        silent = {} if debugging() else {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            gateway = launch_gateway(conf, silent)
        except PySparkRuntimeError:
            raise UserError(
                f"Java did not start. Check [spark] in {settings.file}; EW_DEBUG=1 shows its log."
            ) from None
        spark = SparkSession(SparkContext(conf=conf.setAll(list(secret_conf(settings).items())), gateway=gateway))
    _spark_folders.extend(map(Scratch, _local_folders(spark)))


def _local_folders(spark: SparkSession) -> list[Path]:
    """List the folders in which this machine's Spark keeps shuffles, spills and broadcasts. They are still empty."""
    java: Any = spark._jvm
    environment = getattr(java, "org.apache.spark.SparkEnv").get()
    blocks = environment.blockManager().diskBlockManager().localDirsString()
    utilities = getattr(getattr(java, "org.apache.spark.util.Utils$"), "MODULE$")
    others = utilities.getOrCreateLocalRootDirs(environment.conf())
    # On YARN the second list has the container's own folders.
    return [folder for folder in map(Path, [*blocks, *others]) if folder.name.startswith(("blockmgr-", "spark-"))]


def stop() -> None:
    """End the JVM that `start` launched, and wait until it has gone."""
    gateway: Any = SparkContext._gateway
    SparkSession.builder.getOrCreate().stop()
    gateway.proc.stdin.close()
    gateway.proc.wait()
