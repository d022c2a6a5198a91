"""Queries the warehouse with no JVM and no lock: PyIceberg finds the files and DuckDB reads them."""

import tempfile
from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.table import Table as StoredTable

from ewmodels.errors import UserError
from ewmodels.settings.site import Settings
from ewmodels.warehouse import catalog, lock
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.tables import all_tables


class Reader:
    """Each table is seen as it stood when a query first named it."""

    def __init__(self, settings: Settings) -> None:
        if not catalog.exists(settings.warehouse):
            raise UserError(f"There is no warehouse in {settings.warehouse.path} yet. Run `ew ingest` first.")
        catalog.refuse_if_moved(settings.warehouse)
        self._namespace = settings.warehouse.namespace
        if uri := catalog.postgres_uri(settings.warehouse):
            with lock.connect(uri) as connection:
                if connection.execute("SELECT to_regclass('iceberg_tables')").fetchone() == (None,):
                    raise UserError(f"The catalog in {settings.file} has no tables yet. Run `ew ingest` first.")
        properties = catalog.pyiceberg_properties(settings.warehouse)
        self._catalog = load_catalog(settings.warehouse.catalog_name, **properties)
        self._spill = tempfile.TemporaryDirectory(prefix="ew-")
        self._attached: set[str] = set()
        self._db = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": self._spill.name})
        self._db.execute("SET TimeZone = ?", [settings.zone])

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """Run one SELECT over bare table names. Pass values as `?` parameters."""
        return self.stream(sql, parameters).read_all()

    def records(self, sql: str, parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
        return self.query(sql, parameters).to_pylist()

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> pa.RecordBatchReader:
        try:
            statements = self._db.extract_statements(sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise UserError("The warehouse is read-only here: give one SELECT statement.")
            listing = any(word in sql.lower() for word in ("show", "information_schema", "duckdb_"))
            for name, table in all_tables().items():
                if name not in self._attached and (listing or name in sql.lower()):
                    self._attach(table)
            return self._db.sql(sql, params=list(parameters) or None).to_arrow_reader()
        except duckdb.Error as error:
            raise UserError(f"{error}\n`ew sql 'show tables'` lists the tables.") from None

    def stored(self, table: Table) -> StoredTable | None:
        """The table as PyIceberg sees it now, if it has been created."""
        try:
            stored = self._catalog.load_table(f"{self._namespace}.{table.name}")
        except NoSuchTableError, NoSuchNamespaceError:
            return None
        catalog.refuse_other_format(table.name, stored.properties)
        return stored

    def _attach(self, table: Table) -> None:
        stored = self.stored(table)
        tasks = list(stored.scan().plan_files()) if stored else []
        if any(task.delete_files for task in tasks):
            raise UserError(f"Another engine left delete files in {table.name}. Rewrite its data files in Spark.")
        files = [task.file.file_path for task in tasks]
        self._attached.add(table.name)
        if stored and files and not files[0].startswith(("/", "file:")):
            self._db.register(table.name, _remote_rows(stored, files, table))
            return
        # The declaration's empty table supplies any column that older files lack.
        rows = self._db.from_arrow(table.arrow_schema().empty_table())
        self._db.execute("ATTACH IF NOT EXISTS ':memory:' AS declarations")
        rows.create(f"declarations.main.{table.name}")
        query = f"FROM declarations.main.{table.name}"
        if files:
            paths = duckdb.ConstantExpression(files)
            query += f" UNION ALL BY NAME FROM read_parquet({paths}, union_by_name = true, hive_partitioning = false)"
        self._db.execute(f"CREATE VIEW {table.name} AS {query}")


def _remote_rows(stored: StoredTable, files: list[str], table: Table) -> Any:
    """DuckDB would download an extension to reach an object store; Arrow can already, and takes its filters."""
    from pyarrow import dataset
    from pyiceberg.io.pyarrow import PyArrowFileIO

    io = PyArrowFileIO(stored.io.properties)
    scheme, bucket, _ = io.parse_location(files[0])
    paths = [io.parse_location(file)[2] for file in files]
    return dataset.dataset(paths, table.arrow_schema(), filesystem=io.fs_by_scheme(scheme, bucket))
