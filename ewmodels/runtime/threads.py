"""Runs independent Spark work at once. Most of a small job's time is planning, which one core does alone."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark.sql import SparkSession

THREADS = 6


def in_parallel[Item, Outcome](
    spark: SparkSession, work: Callable[[Item], Outcome], items: Iterable[Item]
) -> list[Outcome]:
    """Apply `work` to each item on several threads. A failure is raised only when no thread is still writing."""
    java: Any = spark._jvm

    def join_session() -> None:
        # Iceberg finds its catalog's settings through the thread's active session.
        getattr(java, "org.apache.spark.sql.classic.SparkSession").setActiveSession(spark._jsparkSession)

    with ThreadPoolExecutor(THREADS, initializer=join_session) as pool:
        return list(pool.map(work, items))
