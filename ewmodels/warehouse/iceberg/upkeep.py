"""Compacts a table, and removes its old versions and stray files. The caller holds the write lock.

In each function, `iceberg` is the table in Iceberg's Java API, and `stored` is the same table in PyIceberg.
"""

import time
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pyspark.sql import SparkSession

from ewmodels.errors import Busy

if TYPE_CHECKING:
    from pyiceberg.table import Table as StoredTable

SMALL_FILE = 16 * 2**20
LEAST_SMALL_FILES = 5


def compact(spark: SparkSession, iceberg: Any, stored: StoredTable) -> int:
    """Merge a partition's small files where there are several. Returns how many fewer files there are."""
    files = [task.file for task in stored.scan().plan_files()]
    small = Counter(repr(file.partition) for file in files if file.file_size_in_bytes < SMALL_FILE)
    if max(small.values(), default=0) < LEAST_SMALL_FILES:
        return 0
    actions = getattr(spark._jvm, "org.apache.iceberg.spark.actions.SparkActions").get(spark._jsparkSession)
    result = actions.rewriteDataFiles(iceberg).option("min-file-size-bytes", str(SMALL_FILE)).execute()
    return result.rewrittenDataFilesCount() - result.addedDataFilesCount()


def expire_versions(iceberg: Any, older_than: timedelta) -> None:
    """Expire the table's versions that are older than `older_than`. The latest version always stays."""
    expiry = iceberg.expireSnapshots().expireOlderThan(_milliseconds_ago(older_than))
    expiry.retainLast(1).commit()


def forget_history(spark: SparkSession, iceberg: Any) -> list[str]:
    """Leave one version, whose manifests name no deleted file. Returns the branches and tags that had to go."""
    pins = [name for name in iceberg.refs().keySet() if name != "main"]
    for name in pins:
        change = iceberg.manageSnapshots()
        (change.removeTag(name) if iceberg.refs().get(name).isTag() else change.removeBranch(name)).commit()
    if iceberg.currentSnapshot():
        # A manifest keeps the statistics of the files that it deleted. Rewriting takes a Java function to group files
        # by, which Python cannot define; an empty Scala set is one that gives the same answer for all.
        same = getattr(spark._jvm, "scala.collection.immutable.HashSet")()
        one_group = getattr(spark._jvm, "scala.jdk.javaapi.FunctionConverters").asJavaFunction(same)
        iceberg.rewriteManifests().clusterBy(one_group).commit()
    expire_versions(iceberg, -timedelta(1))
    return pins


def remove_strays(iceberg: Any, stored: StoredTable, older_than: timedelta | None) -> int:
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
    io, strays = iceberg.io(), []
    listing = io.listPrefix(stored.location() + "/").iterator()
    while listing.hasNext():
        path = (file := listing.next()).location()
        if path.rpartition("/")[2] not in names and (
            older_than is None or file.createdAtMillis() < _milliseconds_ago(older_than)
        ):
            strays.append(path)
    # Without a shared lock, another writer may have committed since `stored` was loaded.
    if iceberg.operations().refresh().metadataFileLocation() != stored.metadata_location:
        raise Busy(f"Another writer changed {stored.name()[-1]} meanwhile. Run the command again when it has finished.")
    for path in strays:
        io.deleteFile(path)
    return len(strays)


def _milliseconds_ago(age: timedelta) -> int:
    return int((time.time() - age.total_seconds()) * 1000)
