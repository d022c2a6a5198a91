"""Queries the warehouse through DuckDB, with no JVM and no lock."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from ewmodels.errors import UserError
from ewmodels.runtime.scratch import Scratch
from ewmodels.settings.site import Settings
from ewmodels.warehouse.access import open_files
from ewmodels.warehouse.declaration import Table, all_tables


class Reader:
    """A read-only connection to the warehouse. Each table is seen as it stood when a query first named it."""

    def __init__(self, settings: Settings) -> None:
        self._files = open_files(settings)
        self._spill = Scratch.new()
        self._attached: set[str] = set()
        self._db = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": str(self._spill.path / "spill")}
        )
        self._db.execute("SET TimeZone = ?", [settings.zone])

    def table(self, name: str) -> pa.Table:
        if name not in all_tables():
            close = difflib.get_close_matches(name, all_tables(), 1)
            fix = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(sorted(all_tables()))}."
            raise UserError(f"There is no table named {name!r}. {fix}")
        return self.query(f"from {name}")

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
            result = self._db.sql(sql, params=list(parameters) or None).to_arrow_reader()
        except duckdb.Error as error:
            raise UserError(f"{error}\n`ew sql 'show tables'` lists the tables.") from None
        return pa.RecordBatchReader.from_batches(result.schema, self._batches(result))

    def _batches(self, result: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        """Yield the batches, which keeps this reader and its spill folder alive until the last has been read."""
        yield from result

    def _attach(self, table: Table) -> None:
        found = self._files.find(table)
        self._attached.add(table.name)
        if found and found.dataset:
            # DuckDB would download an extension to reach an object store. Arrow can already, and takes its filters.
            self._db.register(table.name, found.dataset())
            return
        files = [file.location for file in found.files] if found else []
        # The declaration's empty table supplies any column that older files lack.
        rows = self._db.from_arrow(table.arrow_schema().empty_table())
        self._db.execute("ATTACH IF NOT EXISTS ':memory:' AS declarations")
        rows.create(f"declarations.main.{table.name}")
        query = f"FROM declarations.main.{table.name}"
        if files:
            paths = duckdb.ConstantExpression(files)
            query += f" UNION ALL BY NAME FROM read_parquet({paths}, union_by_name = true, hive_partitioning = false)"
        self._db.execute(f"CREATE VIEW {table.name} AS {query}")
