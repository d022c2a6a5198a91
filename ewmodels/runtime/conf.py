"""The Spark settings of every job, whether `ew` or spark-submit starts it. Imports no Spark."""

import hashlib
import os
import re
import sys
from pathlib import Path

from ewmodels.runtime.jars import FOR_JAVA_25, cache_folder, jar, jars, spark_home
from ewmodels.runtime.java import VERSION, Java, find_java
from ewmodels.settings.site import Settings
from ewmodels.settings.warehouse import WarehouseSettings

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
JAVA_25_OPTIONS = (
    # Arrow's allocator needs `Unsafe`, which Netty no longer uses unasked. Java 17 refuses the first of these.
    "--sun-misc-unsafe-memory-access=allow",
    "-Dio.netty.noUnsafe=false",
    "--enable-native-access=ALL-UNNAMED",
)
SPEED = {
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.pyspark.fallback.enabled": "false",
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
}
SECRET = r"(?i)secret|password|token|credential|authorization|(access|account|api|private)[._-]?key|://[^/@]*:[^/@]*@"
"""Matches the name or value of a setting that holds a secret. Spark's own pattern lacks a catalog's `credential`."""
RESULTS_DEPEND_ON = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
}


def debugging() -> bool:
    return bool(os.environ.get("EW_DEBUG"))


def driver_java(master: str) -> Java:
    return find_java(for_cluster=not master.startswith("local"))


def driver_class_path(java: Java, warehouse: WarehouseSettings | None = None) -> list[str]:
    """List the JARs that go before Spark's own on this machine. A cluster's executors keep their own Hadoop."""
    hadoop = map(jar, FOR_JAVA_25) if java.version == VERSION else []
    return [str(file) for file in (*hadoop, *jars(warehouse))]


def launch_conf(settings: Settings, master: str) -> dict[str, str]:
    """Return what must be set before the JVM starts. It reaches command lines, so it holds no secret."""
    java = driver_java(master)
    class_path = driver_class_path(java, settings.warehouse)
    conf = {
        "spark.driver.memory": settings.spark.memory,
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraClassPath": os.pathsep.join(class_path),
        "spark.driver.defaultJavaOptions": " ".join(_java_options(java, class_path)),
        # Each small sort or grouping would otherwise take, and clear, a page of 64 MB.
        "spark.buffer.pageSize": "4m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.codegen.cache.maxEntries": "2000",
        # Recording each Column call's Python line costs several JVM round trips.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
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
        conf["spark.jars"] = ",".join(map(str, jars(settings.warehouse)))
    own = {key: value for key, value in _own_conf(settings).items() if key not in secret_conf(settings)}
    redacted = "|".join(filter(None, [SECRET, own.get("spark.redaction.regex")]))
    return conf | own | session_conf(settings) | {"spark.redaction.regex": redacted}


def secret_conf(settings: Settings) -> dict[str, str]:
    """Return those of the site's own Spark settings that may hold a secret. They are set once the JVM is up."""
    # These are needed to start the JVM, or are patterns of secrets.
    public = re.compile(r"spark\.(driver\.(extra|default)|redaction\.)")
    return {
        key: value
        for key, value in _own_conf(settings).items()
        if re.search(SECRET, f"{key}={value}") and not public.match(key)
    }


def session_conf(settings: Settings) -> dict[str, str]:
    """Return the settings that are put on every session, whoever started Spark."""
    own = _own_conf(settings)
    return {key: own.get(key, value) for key, value in SPEED.items()} | RESULTS_DEPEND_ON


def _own_conf(settings: Settings) -> dict[str, str]:
    given = settings.spark.conf.items()
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in given}


def launch_environment(master: str) -> dict[str, str]:
    environment = {
        "JAVA_HOME": str(driver_java(master).home),
        "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable),
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        # Java encodes file names by the locale, and under cron or Airflow that is often plain ASCII.
        "LC_ALL": "C.UTF-8",
    }
    if master.startswith("local"):
        environment["SPARK_LOCAL_IP"] = "127.0.0.1"
    return environment


def submit_environment(master: str) -> dict[str, str]:
    """Return the environment for spark-submit, whose output, unlike that of the JVM that `ew` starts, people read."""
    environment = launch_environment(master)
    quiet = Path(__file__).with_name("quiet_java")
    if master.startswith("local") and os.access(quiet / "bin/java", os.X_OK):
        environment |= {"JAVA_HOME": str(quiet), "EW_JAVA_HOME": environment["JAVA_HOME"]}
    return environment


def class_archive(java: Java, class_path: list[str]) -> Path:
    """Return where `ew setup` keeps Spark's classes ready parsed. The JVM ignores an archive that no longer fits."""
    programs = (java.home / "lib/modules", spark_home() / "jars")
    identity = [*programs, *(program.stat().st_mtime for program in programs), *class_path]
    return cache_folder() / f"classes-{hashlib.sha256(str(identity).encode()).hexdigest()[:12]}.jsa"


def _java_options(java: Java, class_path: list[str]) -> list[str]:
    log, archive = Path(__file__).with_name("log4j2.properties").as_uri(), class_archive(java, class_path)
    return [
        *(JAVA_25_OPTIONS if java.version == VERSION else ()),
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
