"""Points a moved or copied embedded warehouse at its new folder, by rewriting the paths in Iceberg's metadata.

Rows and table versions stay as they are. Each step can be repeated and the catalog changes last, so an
interrupted relocation is finished by the next.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet
from pyiceberg.avro.file import AvroFile, AvroOutputFile
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import DataFileContent, ManifestEntryStatus

from ewmodels.errors import UserError
from ewmodels.settings.warehouse import WarehouseSettings
from ewmodels.warehouse.iceberg import catalog

SIZE, OUTDATED = 5, (10, 11, 13, 16)
"""Places in a data file's record: its size; and its bounds, its split offsets and the one file that it refers to."""


def relocate(settings: WarehouseSettings) -> int:
    """Rewrite the paths of every table, and return the number of tables."""
    with closing(sqlite3.connect(catalog.embedded_database(settings), timeout=30)) as database, database:
        tables = database.execute("select rowid, table_namespace, metadata_location from iceberg_tables")
        moved = [
            # A renamed table keeps its folder: NAMESPACE/FOLDER/metadata/FILE.
            (_MovedTable(settings.path, Path(*namespace.split("."), Path(location).parts[-3])).rewrite(location), row)
            for row, namespace, location in tables.fetchall()
        ]
        change = "update iceberg_tables set metadata_location = ?, previous_metadata_location = null where rowid = ?"
        database.executemany(change, moved)
    return len(moved)


class _MovedTable:
    def __init__(self, home: Path, within: Path) -> None:
        self._folder, self._within = home / within, f"/{within}/"
        self._manifests: set[str] = set()

    def rewrite(self, location: str) -> str:
        file = self._found(location)
        metadata = json.loads(file.read_bytes()) | {"location": str(self._folder)}
        for snapshot in metadata.get("snapshots", []):
            manifests = self._found(snapshot["manifest-list"])
            _rewrite_avro(manifests, "manifest_file", self._move_manifest)
            snapshot["manifest-list"] = str(manifests)
        lists = {
            "metadata-log": "metadata-file",
            "statistics": "statistics-path",
            "partition-statistics": "statistics-path",
        }
        for name, key in lists.items():
            for entry in metadata.get(name, []):
                entry[key] = str(self._here(entry[key]))
        _replace(file, lambda draft: draft.write_text(json.dumps(metadata)))
        return str(file)

    def _move_manifest(self, listed: Any, names: list[str]) -> None:
        path = names.index("manifest_path")
        file = self._found(listed[path])
        if file.name not in self._manifests:
            _rewrite_avro(file, "manifest_entry", self._move_data_file)
            self._manifests.add(file.name)
        listed[path], listed[names.index("manifest_length")] = str(file), file.stat().st_size

    def _move_data_file(self, entry: Any, names: list[str]) -> None:
        find = self._here if entry[names.index("status")] == ManifestEntryStatus.DELETED else self._found
        # In format 2 a data file's record starts with `content` and `file_path`.
        data_file = entry[names.index("data_file")]
        data_file[1] = str(find(data_file[1]))
        if data_file[0] == DataFileContent.POSITION_DELETES and Path(data_file[1]).exists():
            self._move_deletes(data_file)

    def _move_deletes(self, record: Any) -> None:
        """Rewrite a file of position deletes, which names the data files that it applies to."""
        file = Path(record[1])
        if file.suffix != ".parquet":
            raise UserError(f"{file} marks rows as deleted, and cannot be moved. Run `ew maintain` in the old folder.")
        marks = parquet.ParquetFile(file).read()
        paths = pa.array([str(self._here(path)) for path in marks["file_path"].to_pylist()])
        _replace(file, partial(parquet.write_table, marks.set_column(0, marks.field(0), paths)))
        record[SIZE] = file.stat().st_size
        for place in (place for place in OUTDATED if place < len(record)):
            record[place] = None

    def _here(self, path: str) -> Path:
        return self._folder / path.rpartition(self._within)[2]

    def _found(self, path: str) -> Path:
        file = self._here(path)
        if not (file.is_relative_to(self._folder) and file.exists()):
            raise UserError(f"{file} is missing from the warehouse. Copy the whole folder again, while no run writes.")
        return file


def _rewrite_avro(file: Path, record_name: str, change: Callable[[Any, list[str]], None]) -> None:
    io = PyArrowFileIO()
    with AvroFile[Any](io.new_input(str(file))) as source:
        schema, header, records = source.schema, dict(source.header.meta), list(source)
    del header["avro.schema"]
    for record in records:
        change(record, [field.name for field in schema.fields])

    def write(draft: Path) -> None:
        with AvroOutputFile[Any](io.new_output(str(draft)), schema, record_name, metadata=header) as target:
            if records:
                target.write_block(records)

    _replace(file, write)


def _replace(file: Path, write: Callable[[Path], object]) -> None:
    draft = file.with_name("relocating.tmp")
    write(draft)
    # Hadoop would refuse the file for not matching the checksum beside it.
    file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
    draft.replace(file)
