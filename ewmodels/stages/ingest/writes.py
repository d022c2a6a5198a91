"""The commits of one ingest, in an order after any part of which a rerun still ends as a rebuild would."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import SparkSession

from ewmodels.runtime.threads import side_by_side

type Write = Callable[[], None]


@dataclass
class Writes:
    """The writes of one step go to different tables, and run side by side."""

    first: list[Write] = field(default_factory=list)
    main: list[Write] = field(default_factory=list)
    then: list[Write] = field(default_factory=list)
    last: list[Write] = field(default_factory=list)

    def commit(self, spark: SparkSession) -> None:
        for step in (self.first, self.main, self.then, self.last):
            side_by_side(spark, lambda write: write(), step)
