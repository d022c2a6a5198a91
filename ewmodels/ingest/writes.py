"""Orders the commits of one ingest, so that a rerun after an interruption still ends as a rebuild would."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import SparkSession

from ewmodels.runtime.threads import in_parallel

type Write = Callable[[], None]


@dataclass
class WritePlan:
    """The writes of one ingest, in four steps. The writes of one step go to different tables, and run in parallel."""

    first: list[Write] = field(default_factory=list)
    main: list[Write] = field(default_factory=list)
    then: list[Write] = field(default_factory=list)
    last: list[Write] = field(default_factory=list)

    def commit(self, spark: SparkSession) -> None:
        for step in (self.first, self.main, self.then, self.last):
            in_parallel(spark, lambda write: write(), step)
