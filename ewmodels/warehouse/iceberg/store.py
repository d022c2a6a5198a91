"""Reads and writes Iceberg tables through Spark."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, DataFrameWriterV2, SparkSession
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.runtime.conf import SECRET
from ewmodels.runtime.scratch import Scratch
from ewmodels.settings.site import Settings
from ewmodels.warehouse.declaration import FORMAT_PROPERTY, FORMAT_VERSION, Table
from ewmodels.warehouse.iceberg import catalog, lock, strays, upkeep
from ewmodels.warehouse.iceberg.deletes import live_files
from ewmodels.warehouse.iceberg.files import IcebergFiles, open_file
from ewmodels.warehouse.iceberg.lease import LEASES, Lease
from ewmodels.warehouse.iceberg.properties import table_properties
from ewmodels.warehouse.store import Leftovers, Stamp, StoredFile, Tidied, Warehouse, conform

CATALOG_CLASS = "org.apache.iceberg.spark.SparkCatalog"
STAMP_PROPERTY = "ewmodels.made-from"


class IcebergWarehouse(Warehouse):
    def __init__(self, spark: SparkSession, settings: Settings) -> None:
        self.spark, self._settings = spark, settings
        self.namespace = f"{settings.warehouse.catalog_name}.{settings.warehouse.namespace}"
        self._checked: set[str] = set()
        self._complete: set[Table] = set()
        self._files: dict[int, list[StoredFile]] = {}
        self._defining = threading.Lock()
        self._lease: Lease | None = None
        if not getattr(spark._jvm, "org.apache.spark.util.Utils").classIsLoadable(CATALOG_CLASS):
            raise UserError("This Spark was started without Iceberg. Start it with the settings of `Site.spark_conf`.")
        # Set on the running session, so that no address or secret reaches a command line.
        prefix = f"spark.sql.catalog.{settings.warehouse.catalog_name}"
        spark.conf.set(prefix, CATALOG_CLASS)
        properties = catalog.spark_properties(settings.warehouse)
        if settings.warehouse.on_s3 and str(spark.conf.get("spark.master")).startswith("local"):
            # Each file is staged on disk before it is uploaded.
            self._staging = Scratch.new()
            properties = {"s3.staging-dir": str(self._staging.path)} | properties
        for key, value in properties.items():
            spark.conf.set(f"{prefix}.{key}", value)
        if secrets := [key for key, value in properties.items() if re.search(SECRET, f"{key}={value}")]:
            # Spark copies a session's settings into its event log with each job. A loaded catalog keeps its own.
            spark.catalog.databaseExists(self.namespace)
            for key in secrets:
                spark.conf.unset(f"{prefix}.{key}")

    def name(self, table: Table) -> str:
        return f"{self.namespace}.{table.name}"

    def exists(self, table: Table) -> bool:
        if table.name not in self._checked and self.spark.catalog.tableExists(self.name(table)):
            catalog.refuse_other_format(self.name(table), self.iceberg(table).properties())
            self._checked.add(table.name)
        return table.name in self._checked

    def iceberg(self, table: Table) -> Any:
        """Return the table as Iceberg's Java API sees it."""
        load = getattr(self.spark._jvm, "org.apache.iceberg.spark.Spark3Util").loadIcebergTable
        return load(self.spark._jsparkSession, self.name(table))

    def read(self, table: Table) -> DataFrame:
        if not self.exists(table):
            return self.rows(table, [])
        rows = self.spark.table(self.name(table))
        return rows if rows.columns == table.names else conform(rows, table)

    def version(self, table: Table) -> int | None:
        commit = self._latest_commit(table)
        return commit and commit.snapshotId()

    def count(self, table: Table) -> int:
        commit = self._latest_commit(table)
        if commit and upkeep.has_deletes(commit):
            return self.read(table).count()
        return int(commit.summary()["total-records"]) if commit else 0

    def stamp(self, table: Table) -> Stamp:
        commit = self._latest_commit(table)
        return json.loads((commit and commit.summary().get(STAMP_PROPERTY)) or "{}")

    def files(self, table: Table) -> list[StoredFile]:
        if not (commit := self._latest_commit(table)):
            return []
        if (version := commit.snapshotId()) not in self._files:
            if upkeep.has_deletes(commit):
                files = self.spark.table(self.name(table)).groupBy("_partition").agg(F.min("run_id"), F.count("*"))
            else:
                files = self.spark.table(f"{self.name(table)}.files")
                files = files.select("partition", "readable_metrics.run_id.lower_bound", "record_count")
            self._files[version] = [StoredFile(*file) for file in files.collect()]
        return self._files[version]

    def note(self, table: Table, name: str) -> str | None:
        return self.iceberg(table).properties().get(f"ewmodels.{name}") if self.exists(table) else None

    def set_note(self, table: Table, name: str, value: str) -> None:
        self.iceberg(table).updateProperties().set(f"ewmodels.{name}", value).commit()

    def append(self, table: Table, rows: DataFrame, *, laid_out: bool = False) -> None:
        self._writer(table, rows, laid_out).append()

    def overwrite(
        self,
        table: Table,
        rows: DataFrame,
        where: Column | None = None,
        *,
        stamp: Stamp | None = None,
        laid_out: bool = False,
    ) -> None:
        writer = self._writer(table, rows, laid_out)
        if stamp is not None:
            writer.option(f"snapshot-property.{STAMP_PROPERTY}", json.dumps(stamp))
        writer.overwrite(F.lit(True) if where is None else where)

    def overwrite_unchanged(self, table: Table, rows: DataFrame, where: Column, since: int | None) -> None:
        writer = self._writer(table, rows).option("isolation-level", "serializable")
        (writer if since is None else writer.option("validate-from-snapshot-id", since)).overwrite(where)

    def delete(self, table: Table, condition: str) -> None:
        # The condition may name declared columns, which a table from an earlier release may lack.
        self._create(table)
        self.spark.sql(f"DELETE FROM {self.name(table)} WHERE {condition}")

    def tidy(self, table: Table, keep_versions: timedelta) -> Tidied:
        if not (stored := self._without_spark.load(table)):
            return Tidied()
        upkeep.fold_deletes(self.spark, self.iceberg(table))
        # A stamped table's partitions are written whole, so they gather no small files.
        merged = 0 if self.stamp(table) else upkeep.compact(self.spark, self.iceberg(table), stored.refresh())
        if not upkeep.may_delete_files(self.iceberg(table)):
            return Tidied(merged, tables_not_cleaned=1)
        versions, own = len(stored.refresh().snapshots()), strays.files_of_all_versions(stored)
        upkeep.expire_versions(self.iceberg(table), keep_versions)
        expired = versions - len(stored.refresh().snapshots())
        self._refuse_if_lapsed()
        return Tidied(merged, expired, strays.remove_strays(self.iceberg(table), stored, once_used=own))

    def purge_history(self, table: Table) -> list[str]:
        upkeep.fold_deletes(self.spark, self.iceberg(table))
        if not upkeep.may_delete_files(self.iceberg(table)):
            return []
        pins = upkeep.forget_history(self.spark, self.iceberg(table))
        if stored := self._without_spark.load(table):
            self._refuse_if_lapsed()
            strays.remove_strays(self.iceberg(table), stored, at_once=True)
        return pins

    def leftovers(self, table: Table) -> Leftovers:
        stored = self._without_spark.load(table)
        assert stored
        paths = {strays.file_name(path): path for path in strays.listing(self.iceberg(table))}
        paths = {strays.file_name(path): path for path in strays.files_of_all_versions(stored)} | paths
        for file in live_files(stored):
            if not file.deletes:
                del paths[strays.file_name(file.data.file_path)]
        if not upkeep.may_delete_files(self.iceberg(table)):
            cause = (
                "Its `gc.enabled` is false, so its old files may not be deleted. Have its owner remove them, or run "
                f"ALTER TABLE {self.name(table)} SET TBLPROPERTIES ('gc.enabled' = 'true')."
            )
        else:
            cause = (
                f"Its folder, {stored.location()}, holds files that are not its own, as when a table was renamed or "
                "dropped. Delete the student from that table and expire its old versions, or remove it and its files."
            )
        return Leftovers(
            [partial(open_file, stored, path) for path in paths.values() if path.endswith(".parquet")], cause
        )

    def format_of(self, table: Table) -> int:
        return int(self.note(table, "format") or FORMAT_VERSION)

    def raise_format(self, table: Table) -> None:
        if self.format_of(table) < FORMAT_VERSION:
            self.set_note(table, "format", str(FORMAT_VERSION))

    @contextmanager
    def shared_lock(self) -> Iterator[None]:
        settings = self._settings.warehouse
        # The embedded catalog is on one machine, and PostgreSQL has a lock of its own.
        if not settings.catalog or catalog.postgres_uri(settings):
            yield
            return
        try:
            self._create(LEASES)
        except AnalysisException:
            # Another machine has just created it.
            self._create(LEASES)
        lease = Lease(self.iceberg(LEASES), lock.lock_file(settings))
        with lease.held():
            self._lease = lease
            yield

    def _refuse_if_lapsed(self) -> None:
        if self._lease:
            self._lease.refuse_if_lapsed()

    @cached_property
    def _without_spark(self) -> IcebergFiles:
        return IcebergFiles(self._settings)

    def _latest_commit(self, table: Table) -> Any:
        return self.iceberg(table).currentSnapshot() if self.exists(table) else None

    def _writer(self, table: Table, rows: DataFrame, laid_out: bool = False) -> DataFrameWriterV2:
        self._create(table)
        writer = conform(rows, table).writeTo(self.name(table))
        return writer.option("distribution-mode", "none") if laid_out else writer

    def _create(self, table: Table) -> None:
        """Create the table, or add the columns that its declaration has gained."""
        self._refuse_if_lapsed()
        with self._defining:
            if table not in self._complete:
                self._define(table)
                self._complete.add(table)

    def _define(self, table: Table) -> None:
        name = self.name(table)
        present = self.spark.table(name).columns if self.exists(table) else []
        # Only a migration that has finished raises a table's format.
        wanted = table_properties(table) | {FORMAT_PROPERTY: str(self.format_of(table))}
        properties = ", ".join(f"{_text(key)} = {_text(value)}" for key, value in wanted.items())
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


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
