"""Reads and writes the Iceberg tables through Spark. A table is created when it is first written."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameWriterV2, Row, SparkSession
from pyspark.sql import functions as F

from ewmodels.settings.warehouse import WarehouseSettings
from ewmodels.warehouse import catalog
from ewmodels.warehouse.declaration import Table


class Warehouse:
    """Several threads may use one at once; start them with `runtime.threads.side_by_side`."""

    def __init__(self, spark: SparkSession, settings: WarehouseSettings) -> None:
        self.spark = spark
        self.namespace = f"{settings.catalog_name}.{settings.namespace}"
        self._checked: set[str] = set()
        self._complete: set[Table] = set()
        self._nights: dict[int, list[Row]] = {}
        self._defining = threading.Lock()
        # Set on the running session, so that no address or secret reaches a command line.
        prefix = f"spark.sql.catalog.{settings.catalog_name}"
        spark.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
        for key, value in catalog.spark_properties(settings).items():
            spark.conf.set(f"{prefix}.{key}", value)

    def name(self, table: Table) -> str:
        return f"{self.namespace}.{table.name}"

    def exists(self, table: Table) -> bool:
        if table.name not in self._checked and self.spark.catalog.tableExists(self.name(table)):
            catalog.refuse_other_format(self.name(table), self.iceberg(table).properties())
            self._checked.add(table.name)
        return table.name in self._checked

    def iceberg(self, table: Table) -> Any:
        """The table as Iceberg's Java API sees it."""
        java: Any = self.spark._jvm
        return getattr(java, "org.apache.iceberg.spark.Spark3Util").loadIcebergTable(
            self.spark._jsparkSession, self.name(table)
        )

    def version(self, table: Table) -> int | None:
        """The id of the table's latest commit."""
        snapshot = self.iceberg(table).currentSnapshot() if self.exists(table) else None
        return snapshot and snapshot.snapshotId()

    def count(self, table: Table) -> int:
        """The number of rows, from metadata."""
        snapshot = self.iceberg(table).currentSnapshot() if self.exists(table) else None
        return int(snapshot.summary()["total-records"]) if snapshot else 0

    def read(self, table: Table) -> DataFrame:
        if not self.exists(table):
            return self.rows(table, [])
        rows = self.spark.table(self.name(table))
        return rows if rows.columns == table.names else conform(rows, table)

    def rows(self, table: Table, rows: Iterable[Mapping[str, Any]]) -> DataFrame:
        """A few rows from the driver. A column left out is empty."""
        # Through Arrow they become a local relation, which needs no Python worker.
        return self.spark.createDataFrame(pa.Table.from_pylist(list(rows), table.arrow_schema()))

    def nights(self, table: Table) -> dict[date, str]:
        """The run that wrote each night of a table partitioned by `as_of`, from metadata."""
        return {night: run_id for night, run_id, _ in self._night_files(table)}

    def night_sizes(self, table: Table) -> Counter[date]:
        """The rows in each night of such a table."""
        sizes: Counter[date] = Counter()
        for night, _, rows in self._night_files(table):
            sizes[night] += rows
        return sizes

    def _night_files(self, table: Table) -> list[Row]:
        if (version := self.version(table)) is None:
            return []
        if version not in self._nights:
            files = self.spark.table(f"{self.name(table)}.files")
            columns = ["partition.as_of", "readable_metrics.run_id.lower_bound", "record_count"]
            self._nights[version] = files.select(columns).collect()
        return self._nights[version]

    def append(self, table: Table, rows: DataFrame) -> None:
        self.writer(table, rows).append()

    def overwrite(self, table: Table, rows: DataFrame, where: Column | None = None) -> None:
        """Replace the whole table, or the partitions that `where` selects, in one commit. No rows empties them."""
        self.writer(table, rows).overwrite(F.lit(True) if where is None else where)

    def overwrite_unchanged(self, table: Table, rows: DataFrame, where: Column, since: int | None) -> None:
        """As `overwrite`, but fails if another writer has touched those rows after the version `since`."""
        writer = self.writer(table, rows).option("isolation-level", "serializable")
        (writer if since is None else writer.option("validate-from-snapshot-id", since)).overwrite(where)

    def create(self, table: Table) -> None:
        """Create the table, or add the columns that its declaration has gained."""
        with self._defining:
            if table not in self._complete:
                self._define(table)
                self._complete.add(table)

    def _define(self, table: Table) -> None:
        name = self.name(table)
        properties = ", ".join(f"{_text(key)} = {_text(value)}" for key, value in table.properties().items())
        present = self.spark.table(name).columns if self.exists(table) else []
        columns = ", ".join(
            f"`{column.name}` {column.type} COMMENT {_text(column.description)}"
            for column in table.columns
            if column.name not in present
        )
        if not present:
            partitions = f"PARTITIONED BY ({table.partition_by})" if table.partition_by else ""
            self.spark.sql(f"CREATE NAMESPACE IF NOT EXISTS {self.namespace}")
            self.spark.sql(f"CREATE TABLE {name} ({columns}) USING iceberg {partitions} TBLPROPERTIES ({properties})")
        elif columns:
            self.spark.sql(f"ALTER TABLE {name} ADD COLUMNS ({columns})")
            self.spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ({properties})")

    def writer(self, table: Table, rows: DataFrame) -> DataFrameWriterV2:
        self.create(table)
        return conform(rows, table).writeTo(self.name(table))


def conform(rows: DataFrame, table: Table) -> DataFrame:
    """The table's columns in its order and types; those that `rows` lacks are empty."""
    present = set(rows.columns)
    return rows.selectExpr(
        *(f"CAST({f'`{c.name}`' if c.name in present else 'NULL'} AS {c.type}) AS `{c.name}`" for c in table.columns)
    )


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
