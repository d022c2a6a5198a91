"""Applies the delete files that another engine may have added to a table. ewmodels itself writes none."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa
    from pyiceberg.manifest import DataFile
    from pyiceberg.table import Table as StoredTable


@dataclass(frozen=True)
class LiveFile:
    data: DataFile
    deletes: list[DataFile]
    """The delete files that may remove some of its rows."""


def live_files(stored: StoredTable) -> list[LiveFile]:
    """List the data files of the latest version. PyIceberg's own planning refuses a table with equality deletes."""
    version = stored.current_snapshot()
    data, deletes = [], defaultdict(list)
    for manifest in version.manifests(stored.io) if version else []:
        everywhere = stored.specs()[manifest.partition_spec_id].is_unpartitioned()
        for entry in manifest.fetch_manifest_entry(stored.io):
            file, number = entry.data_file, entry.sequence_number or 0
            place = None if everywhere else (manifest.partition_spec_id, repr(file.partition))
            if not file.content:
                data.append((file, number, place))
            else:
                # An equality delete spares the rows of its own commit.
                deletes[place].append((file, number - bool(file.equality_ids)))
    return [
        LiveFile(file, [delete for scope in {None, place} for delete, last in deletes[scope] if number <= last])
        for file, number, place in data
    ]


def live_rows(stored: StoredTable, file: LiveFile) -> pa.Table:
    """Read the rows of one data file that no delete file removes."""
    import duckdb
    from pyiceberg.expressions import AlwaysTrue
    from pyiceberg.io.pyarrow import ArrowScan
    from pyiceberg.table import FileScanTask

    scan = ArrowScan(stored.metadata, stored.io, stored.schema(), AlwaysTrue())
    rows = scan.to_table([FileScanTask(file.data, {delete for delete in file.deletes if not delete.equality_ids})])
    for delete in (delete for delete in file.deletes if delete.equality_ids):
        names = [stored.schema().find_column_name(number) for number in delete.equality_ids or ()]
        same = " and ".join(f'kept."{name}" is not distinct from gone."{name}"' for name in names)
        with duckdb.connect(config={"temp_directory": ""}) as database:
            database.register("kept", rows).register("gone", scan.to_table([FileScanTask(delete)]))
            rows = database.sql(f"from kept anti join gone on {same}").to_arrow_table().cast(rows.schema)
    return rows
