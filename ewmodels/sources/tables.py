"""The input tables themselves, each as a file or a folder named for it."""

from functools import reduce
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.sources.source import Delivery, SourceFile
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.tables.inputs import INPUT_TABLES, STUDENTS


class Tables:
    def __init__(self, name: str, path: Path, zone: str) -> None:
        self.name, self.path, self.zone = name, path, zone

    def files(self) -> list[SourceFile]:
        found = []
        for path in sorted(self.path.rglob("*")):
            relative = path.relative_to(self.path)
            part = relative.parts[0].split(".")[0]
            if part in INPUT_TABLES and path.suffix in (".csv", ".parquet"):
                found.append(SourceFile(f"{self.name}/{relative}", path, part))
        if not found:
            raise UserError(f"{self.path} holds no input table. Name each file for its table, such as terms.csv.")
        return found

    def read(self, spark: SparkSession, files: list[SourceFile], scratch: Path) -> list[Delivery]:
        deliveries = []
        for table in INPUT_TABLES.values():
            if own := [file for file in files if file.part == table.name]:
                rows = reduce(DataFrame.unionByName, [self._typed(spark, file, table) for file in own])
                deliveries.append(Delivery(table, rows, own))
        return deliveries

    def _typed(self, spark: SparkSession, file: SourceFile, table: Table) -> DataFrame:
        path = str(file.path)
        raw = spark.read.parquet(path) if path.endswith(".parquet") else spark.read.csv(path, header=True, escape='"')
        types = dict(raw.dtypes)
        values, problems = {}, [F.lit(None).cast("string")]
        for column in table.supplied:
            if column.name not in types:
                if column.required:
                    raise UserError(f"{file.path} has no column `{column.name}`. Add it to the export.")
                continue
            given = F.col(column.name)
            value = given.try_cast(column.type)
            if column.type == "timestamp" and types[column.name] != "timestamp":
                text = given.cast("string")
                if column.end_of_day:
                    value = F.when(F.length(text) == 10, value + F.expr("interval 86399 seconds")).otherwise(value)
                value = F.when(text.rlike(r"(Z|[+-]\d\d:\d\d)$"), value).otherwise(F.to_utc_timestamp(value, self.zone))
            values[column.name] = value
            problems.append(F.when(given.isNotNull() & value.isNull(), f"`{column.name}` is not a {column.type}"))
        if table is STUDENTS and (others := [name for name in types if name not in table.names]):
            values["audit"] = F.to_json(F.struct(*others))
        return raw.select(
            *(value.alias(name) for name, value in values.items()),
            F.lit(file.name).alias("source_file"),
            F.coalesce(*problems).alias("problem"),
        )
