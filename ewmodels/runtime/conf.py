"""The Spark settings of every job, whether `ew` or spark-submit starts it. Imports no Spark."""

import os
import sys
from pathlib import Path

from ewmodels.runtime.jars import jars
from ewmodels.runtime.java import java_home
from ewmodels.settings.site import Settings


def debugging() -> bool:
    return bool(os.environ.get("EW_DEBUG"))


def launch_conf(settings: Settings, master: str) -> dict[str, str]:
    """What must be set before the JVM starts. It reaches command lines, so it holds no secret."""
    paths = [str(jar) for jar in jars(settings.warehouse)]
    log = Path(__file__).with_name("log4j2.properties").as_uri()
    conf = {
        "spark.driver.memory": settings.spark.memory,
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraClassPath": os.pathsep.join(paths),
        "spark.driver.defaultJavaOptions": f"-XX:+UseParallelGC -Duser.timezone=UTC -Dlog4j2.configurationFile={log}"
        + (" -Dew.log=warn" if debugging() else ""),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.sql.execution.arrow.pyspark.fallback.enabled": "false",
        # Recording each Column call's Python line costs several JVM round trips.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        # Past this many groups collect_list falls back to sorting; the default is 128.
        "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": "1000000",
        # Rows already spread by enrolment need no second shuffle to join on enrolment and date.
        "spark.sql.requireAllClusterKeysForCoPartition": "false",
        "spark.sql.join.preferSortMergeJoin": "false",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.sql.maxPlanStringLength": "1024",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.codegen.cache.maxEntries": "2000",
    }
    if master.startswith("local"):
        conf |= {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        }
    else:
        conf["spark.jars"] = ",".join(paths)
    own = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.spark.conf.items()
    }
    return conf | own


def launch_environment(master: str) -> dict[str, str]:
    environment = {
        "JAVA_HOME": str(java_home()),
        "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable),
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }
    if master.startswith("local"):
        environment["SPARK_LOCAL_IP"] = "127.0.0.1"
    return environment
