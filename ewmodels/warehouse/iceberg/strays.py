"""Sorts the files in a table's folder into its own, another table's, and strays that no table uses.

`iceberg` is the table in Iceberg's Java API, and `stored` is the same table in PyIceberg.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ewmodels.errors import Busy
from ewmodels.warehouse.iceberg.upkeep import milliseconds_ago

if TYPE_CHECKING:
    from pyiceberg.io import FileIO
    from pyiceberg.table import Table as StoredTable
    from pyiceberg.table.metadata import TableMetadata

STRAY_AGE = timedelta(days=1)
"""The age at which an unused file counts as stray. A younger one may belong to another engine's write in progress."""


def remove_strays(iceberg: Any, stored: StoredTable, at_once: bool = False, once_used: Collection[str] = ()) -> int:
    """Delete the files that no table uses, such as a crashed run's, and return how many there were.

    A young one goes only if it was `once_used` by a version that has expired. With `at_once`, all young ones and the
    table's earlier metadata files go too. Iceberg's own action cannot do that, takes several Spark jobs, and would
    delete the files of a renamed table, which keeps its folder.
    """
    files = listing(iceberg)
    history = {file_name(entry.metadata_file) for entry in stored.metadata.metadata_log}
    others = _other_tables(stored, [path for path in files if file_name(path) not in history])
    used = {
        file_name(stored.metadata_location),
        *map(file_name, files_of_all_versions(stored)),
        *(() if at_once else history),
    }
    for path, metadata in others.items():
        used |= {file_name(path), *map(file_name, _used(metadata, stored.io, may_be_outdated=True))}
    oldest, dead = milliseconds_ago(STRAY_AGE), history | {*map(file_name, once_used)}
    # The lock does not keep out the writers of another table.
    any_age = at_once and not others
    strays = [
        path
        for path, created in files.items()
        if file_name(path) not in used and (any_age or created < oldest or file_name(path) in dead)
    ]
    if iceberg.operations().refresh().metadataFileLocation() != stored.metadata_location:
        raise Busy(f"Another writer changed {stored.name()[-1]} meanwhile. Run the command again when it has finished.")
    for path in strays:
        iceberg.io().deleteFile(path)
    return len(strays)


def listing(iceberg: Any) -> dict[str, int]:
    """Return each file in the table's `data` and `metadata` folders, with the millisecond at which it was made."""
    folder, files = iceberg.location().rstrip("/"), {}
    inside = tuple(f"/{file_name(folder)}/{part}/" for part in ("data", "metadata"))
    for file in iceberg.io().listPrefix(f"{folder}/").iterator():
        if any(part in file.location() for part in inside):
            files[file.location()] = file.createdAtMillis()
    return files


def files_of_all_versions(stored: StoredTable) -> list[str]:
    """List the files of all the table's versions, wherever they are."""
    return list(_used(stored.metadata, stored.io))


def file_name(path: str) -> str:
    """Return a file's name. Names are unique, and unlike whole paths are spelled the same way by every client."""
    return path.rpartition("/")[2]


def _other_tables(stored: StoredTable, paths: list[str]) -> dict[str, TableMetadata]:
    from pyiceberg.exceptions import ValidationError
    from pyiceberg.serializers import FromInputFile

    others = {}
    for path in (path for path in paths if ".metadata.json" in path):
        # A killed run may have left half a file.
        with suppress(ValidationError, ValueError):
            metadata = FromInputFile.table_metadata(stored.io.new_input(path))
            if metadata.table_uuid != stored.metadata.table_uuid:
                others[path] = metadata
    return others


def _used(metadata: TableMetadata, io: FileIO, may_be_outdated: bool = False) -> set[str]:
    """List the files of each of a table's versions. An outdated metadata file may list versions that have expired."""
    used = [statistics.statistics_path for statistics in (*metadata.statistics, *metadata.partition_statistics)]
    seen = set()
    for version in metadata.snapshots:
        with suppress(*[FileNotFoundError] * may_be_outdated):
            used.append(version.manifest_list)
            for manifest in version.manifests(io):
                if manifest.manifest_path not in seen:
                    seen.add(manifest.manifest_path)
                    used += [entry.data_file.file_path for entry in manifest.fetch_manifest_entry(io)]
    return {*used, *seen}
