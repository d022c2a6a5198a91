"""Finds an Iceberg table's files through PyIceberg."""

import uuid
from datetime import date, timedelta
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

from ewmodels.errors import UserError
from ewmodels.settings.site import Settings
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.files import DataFile, TableFiles
from ewmodels.warehouse.iceberg import catalog, lock
from ewmodels.warehouse.iceberg.deletes import LiveFile, live_files, live_rows

if TYPE_CHECKING:
    from pyiceberg.table import Table as StoredTable


class IcebergFiles:
    def __init__(self, settings: Settings) -> None:
        from pyiceberg.catalog import load_catalog  # A night does not need it, and it takes half a second.

        if not catalog.exists(settings.warehouse):
            raise UserError(f"There is no warehouse in {settings.warehouse.path} yet. Run `ew ingest` first.")
        catalog.refuse_if_moved(settings.warehouse)
        if uri := catalog.postgres_uri(settings.warehouse):
            with lock.connect(uri) as connection:
                if connection.execute("SELECT to_regclass('iceberg_tables')").fetchone() == (None,):
                    raise UserError(f"The catalog in {settings.file} has no tables yet. Run `ew ingest` first.")
        self._namespace = settings.warehouse.namespace
        properties = catalog.pyiceberg_properties(settings.warehouse)
        self._catalog = load_catalog(settings.warehouse.catalog_name, **properties)

    def load(self, table: Table) -> StoredTable | None:
        """Return the table as PyIceberg sees it now, if it has been created."""
        from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError

        try:
            stored = self._catalog.load_table(f"{self._namespace}.{table.name}")
        except NoSuchTableError, NoSuchNamespaceError:
            return None
        catalog.refuse_other_format(table.name, stored.properties)
        return stored

    def find(self, table: Table) -> TableFiles | None:
        if not (stored := self.load(table)):
            return None
        live = live_files(stored)
        files = []
        for file in live:
            value = file.data.partition[0] if table.partition_by else "all"
            value = date(1970, 1, 1) + timedelta(value) if isinstance(value, int) else value
            opener = (
                partial(_open_live, stored, file) if file.deletes else partial(open_file, stored, file.data.file_path)
            )
            files.append(
                DataFile(file.data.file_path, str(value), opener, tuple(sorted(d.file_path for d in file.deletes)))
            )
        plain = all(file.location.startswith(("/", "file:")) and not file.deletes for file in files)
        identity = str(uuid.uuid5(stored.metadata.table_uuid, stored.location()))
        return TableFiles(identity, files, None if plain else partial(_dataset, stored, live, table))


def open_file(stored: StoredTable, location: str) -> Any:
    return stored.io.new_input(location).open()


def _open_live(stored: StoredTable, file: LiveFile) -> Any:
    from pyarrow import parquet

    parquet.write_table(live_rows(stored, file), content := BytesIO())
    content.seek(0)
    return content


def _dataset(stored: StoredTable, files: list[LiveFile], table: Table) -> Any:
    import pyarrow as pa
    from pyarrow import dataset
    from pyiceberg.io.pyarrow import PyArrowFileIO

    io, schema = PyArrowFileIO(stored.io.properties), table.arrow_schema()
    scheme, bucket, _ = io.parse_location(files[0].data.file_path)
    paths = [io.parse_location(file.data.file_path)[2] for file in files if not file.deletes]
    parts = [dataset.dataset(paths, schema, filesystem=io.fs_by_scheme(scheme, bucket))] if paths else []
    for rows in (live_rows(stored, file) for file in files if file.deletes):
        present = rows.column_names
        columns = [rows[f.name].cast(f.type) if f.name in present else pa.nulls(len(rows), f.type) for f in schema]
        parts.append(dataset.dataset(pa.table(columns, schema=schema)))
    return dataset.dataset(parts)
