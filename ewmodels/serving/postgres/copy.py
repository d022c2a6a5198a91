"""Copies the published tables to PostgreSQL, in one transaction, sending only the partitions that have changed.

Rows are deleted and copied, never truncated or swapped: TRUNCATE shows an empty table to a reader in mid-transaction,
and a swap would leave views and grants on the old table.
"""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from psycopg import Connection
from psycopg.sql import SQL, Identifier
from pyarrow import csv, parquet

from ewmodels.errors import UserError
from ewmodels.progress import log
from ewmodels.serving.postgres.connection import changing, connected
from ewmodels.serving.postgres.schema import LOADS, define, index, lock_new_tables, names
from ewmodels.serving.tables import DIM_TERM, FOR_BI
from ewmodels.settings.site import Settings
from ewmodels.warehouse.access import open_files
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.files import DataFile

OWNER = ("ew_loads", "warehouse")
"""The row of `ew_loads` that says which warehouse the copy follows."""
type Fingerprints = dict[tuple[str, str], str]
"""A hash of the warehouse's files, by table and part."""


@dataclass(frozen=True)
class WarehouseFiles:
    """The warehouse's files, by table and part."""

    warehouse_id: str
    files: dict[tuple[str, str], list[DataFile]]

    @classmethod
    def find(cls, settings: Settings) -> WarehouseFiles:
        finder, warehouse_id = open_files(settings), ""
        files: dict[tuple[str, str], list[DataFile]] = {}
        for table in FOR_BI:
            if not (found := finder.find(table)):
                continue
            if table is DIM_TERM:
                # A copy of the warehouse that was made for a trial must not publish over the original's rows.
                warehouse_id = found.identity
            for file in found.files:
                files.setdefault((table.name, file.partition), []).append(file)
        return cls(warehouse_id, _recent(files, settings.postgres.history_days))

    @property
    def fingerprints(self) -> Fingerprints:
        """Hash each part's file names, which change exactly when its rows may have."""
        found = {
            key: sorted(path.rpartition("/")[2] for file in files for path in (file.location, *file.deletes))
            for key, files in self.files.items()
        }
        return {key: hashlib.sha256(repr(files).encode()).hexdigest()[:32] for key, files in found.items()}


def load(settings: Settings, warn: Callable[[str], None] = log.warning) -> str:
    """Bring the PostgreSQL copy up to date, and return a line for the run's summary."""
    source, schema, sent = WarehouseFiles.find(settings), settings.postgres.schema_name, 0
    wanted = source.fingerprints | {OWNER: source.warehouse_id}
    with connected(settings) as connection, changing(connection, schema):
        new = define(connection, schema, (LOADS, *FOR_BI))
        locked = lock_new_tables(connection, schema, new)
        loaded = loaded_parts(connection, schema)
        refuse_another(schema, loaded, source)
        loaded = {key: value for key, value in loaded.items() if key[0] not in {table.name for table in new}}
        changed = {key for key in wanted | loaded if wanted.get(key) != loaded.get(key)}
        for table in FOR_BI:
            parts = sorted(part for name, part in changed if name == table.name)
            _delete(connection, schema, table, parts if any(key[0] == table.name for key in loaded) else None)
            for part in parts:
                sent += sum(
                    copy_file(connection, schema, table, file) for file in source.files.get((table.name, part), [])
                )
        for table in new:
            index(connection, schema, table)
            connection.execute(SQL("DELETE FROM {} WHERE table_name = %s").format(_loads(schema)), [table.name])
        record_parts(connection, schema, {key: wanted.get(key) for key in changed})
    if locked:
        warn(
            f"Schema {schema} in PostgreSQL uses row security, so nobody can read its new tables yet: "
            f"{', '.join(table.name for table in new)}. Run the SQL under Access in docs/bi.md again."
        )
    return f"Sent {sent:,} rows to schema {schema} in PostgreSQL."


def refuse_another(schema: str, loaded: Fingerprints, source: WarehouseFiles) -> None:
    if loaded.get(OWNER, source.warehouse_id) != source.warehouse_id:
        raise UserError(
            f"Schema {schema} in PostgreSQL is the copy of another warehouse, or of this one before it moved. "
            f"Choose another `postgres.schema_name`, or have its rows replaced: DELETE FROM {schema}.{LOADS.name}."
        )


def _recent(files: dict[tuple[str, str], list[DataFile]], days: int | None) -> dict[tuple[str, str], list[DataFile]]:
    nightly = {table.name for table in FOR_BI if (table.partition_by or "").startswith("as_of")}
    nights = {key: date.fromisoformat(key[1]) for key in files if key[0] in nightly}
    newest = max(nights.values(), default=date.min)
    # A forecast that still stands may be older than any night that is kept.
    latest = dict(sorted(nights)).items()
    return {
        key: found
        for key, found in files.items()
        if not days or key in latest or (newest - nights.get(key, newest)).days < days
    }


def _loads(schema: str) -> Identifier:
    return Identifier(schema, LOADS.name)


def loaded_parts(connection: Connection, schema: str) -> Fingerprints:
    rows = connection.execute(SQL("SELECT table_name, part, fingerprint FROM {}").format(_loads(schema)))
    return {(name, part): fingerprint for name, part, fingerprint in rows}


def record_parts(connection: Connection, schema: str, fingerprints: dict[tuple[str, str], str | None]) -> None:
    with connection.cursor() as cursor:
        forget = SQL("DELETE FROM {} WHERE table_name = %s AND part = %s").format(_loads(schema))
        cursor.executemany(forget, list(fingerprints))
        remember = SQL("INSERT INTO {} VALUES (%s, %s, %s, now())").format(_loads(schema))
        cursor.executemany(remember, [(*key, value) for key, value in fingerprints.items() if value])


def _delete(connection: Connection, schema: str, table: Table, parts: list[str] | None) -> None:
    """Delete the rows of these parts of a table. If `parts` is None, delete every row."""
    deletion = SQL("DELETE FROM {}").format(Identifier(schema, table.name))
    if parts and table.partition_by:
        column = Identifier(table.partition_by.split(",")[0])
        connection.execute(deletion + SQL(" WHERE {} = ANY(%s)").format(column), [parts])
    elif parts != []:
        connection.execute(deletion)


def copy_file(connection: Connection, schema: str, table: Table, file: DataFile) -> int:
    with file.open() as content, connection.cursor() as cursor:
        rows = parquet.ParquetFile(content)
        columns = [name for name in table.names if name in rows.schema_arrow.names]
        target = Identifier(schema, table.name)
        with cursor.copy(SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(target, names(columns))) as copy:
            for batch in rows.iter_batches(8192, columns=columns):
                text = io.BytesIO()
                csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
                # PostgreSQL's text cannot hold a NUL.
                copy.write(text.getvalue().replace(b"\0", "\ufffd".encode()))
        return cursor.rowcount
