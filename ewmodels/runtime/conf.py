"""The Spark settings of every job, whether `ew` or spark-submit starts it. Imports no Spark."""

import hashlib
import os
import sys
from pathlib import Path

from ewmodels.runtime.jars import cache_folder, jars, spark_home
from ewmodels.runtime.java import java_home
from ewmodels.settings.site import Settings

# A night is too short for most of Spark's planning code to repay the optimising compiler, which by default takes a
# third of the JVM's processor time. These leave it the loops that run for every row.
COMPILE_ONLY_HOT_CODE = (
    "-XX:Tier4InvocationThreshold=150000",
    "-XX:Tier4MinInvocationThreshold=30000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=300000",
    "-XX:MaxInlineLevel=9",
    "-XX:InlineSmallCode=1000",
)


def debugging() -> bool:
    return bool(os.environ.get("EW_DEBUG"))


def launch_conf(settings: Settings, master: str) -> dict[str, str]:
    """What must be set before the JVM starts. It reaches command lines, so it holds no secret."""
    paths = [str(jar) for jar in jars(settings.warehouse)]
    conf = {
        "spark.driver.memory": settings.spark.memory,
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraClassPath": os.pathsep.join(paths),
        "spark.driver.defaultJavaOptions": " ".join(_java_options(paths)),
        # Each small sort or grouping would otherwise take, and clear, a page of 64 MB.
        "spark.buffer.pageSize": "4m",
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
        # Nearly every grouping here outgrows the small first-level map, and would hash each key twice.
        "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",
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
            # Left to itself, Spark merges them to one more than the cores, and the last task runs alone.
            "spark.sql.adaptive.coalescePartitions.minPartitionNum": str(2 * (os.cpu_count() or 1)),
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


def class_archive(class_path: list[str]) -> Path:
    """Where `ew setup` keeps Spark's classes ready parsed. The JVM ignores an archive that no longer fits."""
    java, spark = java_home(), spark_home()
    identity = [java, (java / "lib/modules").stat().st_mtime, spark, (spark / "jars").stat().st_mtime, *class_path]
    return cache_folder() / f"classes-{hashlib.sha256(str(identity).encode()).hexdigest()[:12]}.jsa"


def _java_options(class_path: list[str]) -> list[str]:
    log, archive = Path(__file__).with_name("log4j2.properties").as_uri(), class_archive(class_path)
    return [
        "-XX:+UseParallelGC",
        # A heap or metaspace that starts small is collected whole each time it grows. The maximum still caps the heap.
        "-XX:InitialRAMPercentage=25",
        "-XX:MetaspaceSize=512m",
        *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
        *COMPILE_ONLY_HOT_CODE,
        "-XX:-DontCompileHugeMethods",  # The code that Spark generates for a wide row would stay interpreted.
        *([f'"-XX:SharedArchiveFile={archive}"'] if archive.exists() else []),
        "-Duser.timezone=UTC",
        f"-Dlog4j2.configurationFile={log}",
        *(["-Dew.log=warn"] if debugging() else []),
    ]
