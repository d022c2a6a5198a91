"""Finds an Iceberg table's files through PyIceberg."""

import uuid
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from ewmodels.errors import UserError
from ewmodels.settings.site import Settings
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.files import DataFile, TableFiles
from ewmodels.warehouse.iceberg import catalog, lock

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
        files = []
        for task in stored.scan().plan_files():
            if task.delete_files:
                raise UserError(f"Another engine left delete files in {table.name}. Rewrite its data files in Spark.")
            value = task.file.partition[0] if table.partition_by else "all"
            value = date(1970, 1, 1) + timedelta(value) if isinstance(value, int) else value
            files.append(DataFile(task.file.file_path, str(value), partial(_open, stored, task.file.file_path)))
        is_remote = files and not files[0].location.startswith(("/", "file:"))
        identity = str(uuid.uuid5(stored.metadata.table_uuid, stored.location()))
        return TableFiles(identity, files, partial(_dataset, stored, files, table) if is_remote else None)


def _open(stored: StoredTable, location: str) -> Any:
    return stored.io.new_input(location).open()


def _dataset(stored: StoredTable, files: list[DataFile], table: Table) -> Any:
    from pyarrow import dataset
    from pyiceberg.io.pyarrow import PyArrowFileIO

    io = PyArrowFileIO(stored.io.properties)
    scheme, bucket, _ = io.parse_location(files[0].location)
    paths = [io.parse_location(file.location)[2] for file in files]
    return dataset.dataset(paths, table.arrow_schema(), filesystem=io.fs_by_scheme(scheme, bucket))
