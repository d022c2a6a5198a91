"""Compacts a table, and removes its old versions. The caller holds the write lock.

In each function, `iceberg` is the table in Iceberg's Java API, and `stored` is the same table in PyIceberg.
"""

import time
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pyspark.sql import SparkSession

from ewmodels.warehouse.iceberg.deletes import live_files

if TYPE_CHECKING:
    from pyiceberg.table import Table as StoredTable

SMALL_FILE = 16 * 2**20
LEAST_SMALL_FILES = 5


def compact(spark: SparkSession, iceberg: Any, stored: StoredTable) -> int:
    """Merge a partition's small files where there are several. Returns how many fewer files there are."""
    files = [file.data for file in live_files(stored)]
    small = Counter(repr(file.partition) for file in files if file.file_size_in_bytes < SMALL_FILE)
    if max(small.values(), default=0) < LEAST_SMALL_FILES:
        return 0
    result = _rewrite(spark, iceberg).option("min-file-size-bytes", str(SMALL_FILE)).execute()
    return result.rewrittenDataFilesCount() - result.addedDataFilesCount()


def has_deletes(version: Any) -> bool:
    return bool(version) and version.summary().get("total-delete-files") not in (None, "0")


def fold_deletes(spark: SparkSession, iceberg: Any) -> None:
    """Rewrite the data files to which delete files apply, and drop those. Until then both still hold the rows."""
    if not has_deletes(iceberg.currentSnapshot()):
        return
    _rewrite(spark, iceberg).option("delete-file-threshold", "1").execute()
    iceberg.refresh()
    if has_deletes(version := iceberg.currentSnapshot()):
        files = getattr(spark._jvm, "org.apache.iceberg.ManifestFiles")
        change = iceberg.newRewrite().validateFromSnapshot(version.snapshotId())
        for manifest in version.deleteManifests(iceberg.io()):
            for file in (reader := files.readDeleteManifest(manifest, iceberg.io(), iceberg.specs())).iterator():
                change.deleteFile(file)
            reader.close()
        change.commit()


def may_delete_files(iceberg: Any) -> bool:
    """Say whether the table owns its files. With `gc.enabled` false, other tables or branches may share them."""
    return (iceberg.properties().get("gc.enabled") or "true").lower() == "true"


def _rewrite(spark: SparkSession, iceberg: Any) -> Any:
    actions = getattr(spark._jvm, "org.apache.iceberg.spark.actions.SparkActions").get(spark._jsparkSession)
    return actions.rewriteDataFiles(iceberg)


def expire_versions(iceberg: Any, older_than: timedelta) -> None:
    """Expire the table's versions that are older than `older_than`. The latest version always stays."""
    expiry = iceberg.expireSnapshots().expireOlderThan(milliseconds_ago(older_than))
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
        # Named one by one, versions expire whatever retention the main branch has been given.
        expiry, latest = iceberg.expireSnapshots(), iceberg.currentSnapshot().snapshotId()
        for version in iceberg.snapshots():
            if version.snapshotId() != latest:
                expiry.expireSnapshotId(version.snapshotId())
        expiry.commit()
    return pins


def milliseconds_ago(age: timedelta) -> int:
    return int((time.time() - age.total_seconds()) * 1000)
