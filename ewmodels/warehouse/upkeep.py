"""Compacts a table, and removes its old versions and stray files. The caller holds the write lock."""

import time
from collections import Counter
from datetime import timedelta
from typing import Any

from pyiceberg.table import Table as StoredTable

from ewmodels.errors import Busy
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import Warehouse

SMALL_FILE = 16 * 2**20
LEAST_SMALL_FILES = 5


def compact(warehouse: Warehouse, table: Table, stored: StoredTable) -> int:
    """Merge a partition's small files where there are several. Returns how many fewer files there are."""
    files = [task.file for task in stored.scan().plan_files()]
    small = Counter(repr(file.partition) for file in files if file.file_size_in_bytes < SMALL_FILE)
    if max(small.values(), default=0) < LEAST_SMALL_FILES:
        return 0
    actions = _java(warehouse, "org.apache.iceberg.spark.actions.SparkActions").get(warehouse.spark._jsparkSession)
    result = actions.rewriteDataFiles(warehouse.iceberg(table)).option("min-file-size-bytes", str(SMALL_FILE)).execute()
    return result.rewrittenDataFilesCount() - result.addedDataFilesCount()


def expire_versions(warehouse: Warehouse, table: Table, older_than: timedelta) -> None:
    """The latest version always stays."""
    expiry = warehouse.iceberg(table).expireSnapshots().expireOlderThan(_milliseconds_ago(older_than))
    expiry.retainLast(1).commit()


def forget_history(warehouse: Warehouse, table: Table) -> list[str]:
    """Leave one version, whose manifests name no deleted file. Returns the branches and tags that had to go."""
    iceberg = warehouse.iceberg(table)
    pins = [name for name in iceberg.refs().keySet() if name != "main"]
    for name in pins:
        change = iceberg.manageSnapshots()
        (change.removeTag(name) if iceberg.refs().get(name).isTag() else change.removeBranch(name)).commit()
    if iceberg.currentSnapshot():
        # A manifest keeps the statistics of the files that it deleted. Rewriting takes a Java function to group files
        # by, which Python cannot define; an empty Scala set is one that gives the same answer for all.
        same = _java(warehouse, "scala.collection.immutable.HashSet")()
        one_group = _java(warehouse, "scala.jdk.javaapi.FunctionConverters").asJavaFunction(same)
        iceberg.rewriteManifests().clusterBy(one_group).commit()
    expire_versions(warehouse, table, -timedelta(1))
    return pins


def remove_strays(warehouse: Warehouse, table: Table, stored: StoredTable, older_than: timedelta | None) -> int:
    """Delete the files under the table's location that no version of it uses, such as a crashed run's.

    With no age, earlier metadata files go too. Iceberg's own action cannot do that, and takes several Spark jobs.
    """
    metadata = stored.metadata
    manifests = {m.manifest_path: m for version in stored.snapshots() for m in version.manifests(stored.io)}
    used = [
        stored.metadata_location,
        *(entry.metadata_file for entry in metadata.metadata_log if older_than is not None),
        *(statistics.statistics_path for statistics in (*metadata.statistics, *metadata.partition_statistics)),
        *(version.manifest_list for version in stored.snapshots()),
        *manifests,
        *(entry.data_file.file_path for m in manifests.values() for entry in m.fetch_manifest_entry(stored.io)),
    ]
    # Names are unique, and unlike whole paths are spelled the same way by every file system client.
    names = {path.rpartition("/")[2] for path in used}
    io, strays = warehouse.iceberg(table).io(), []
    listing = io.listPrefix(stored.location() + "/").iterator()
    while listing.hasNext():
        path = (file := listing.next()).location()
        if path.rpartition("/")[2] not in names and (
            older_than is None or file.createdAtMillis() < _milliseconds_ago(older_than)
        ):
            strays.append(path)
    # Without a shared lock, another writer may have committed since `stored` was loaded.
    if warehouse.iceberg(table).operations().current().metadataFileLocation() != stored.metadata_location:
        raise Busy(f"Another writer changed {table.name} meanwhile. Run the command again when it has finished.")
    for path in strays:
        io.deleteFile(path)
    return len(strays)


def _java(warehouse: Warehouse, name: str) -> Any:
    return getattr(warehouse.spark._jvm, name)


def _milliseconds_ago(age: timedelta) -> int:
    return int((time.time() - age.total_seconds()) * 1000)
