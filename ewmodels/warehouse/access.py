"""Opens a site's warehouse in its table format. Other packages reach the format only through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ewmodels.results import RelocateResult
from ewmodels.settings.site import Settings
from ewmodels.warehouse.files import FileFinder
from ewmodels.warehouse.iceberg import catalog, lock
from ewmodels.warehouse.iceberg.files import IcebergFiles

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from ewmodels.warehouse.store import Warehouse


def may_exist(settings: Settings) -> bool:
    """Say whether there can be any table yet. Unlike asking Spark, this creates nothing."""
    return catalog.exists(settings.warehouse)


@contextmanager
def write_lock(settings: Settings) -> Iterator[None]:
    """Keep other writers out. Refuses a warehouse that has been moved and not yet relocated."""
    catalog.refuse_if_moved(settings.warehouse)
    with lock.write_lock(settings.warehouse):
        yield


def open_warehouse(spark: SparkSession, settings: Settings) -> Warehouse:
    from ewmodels.warehouse.iceberg.store import IcebergWarehouse

    return IcebergWarehouse(spark, settings)


def open_files(settings: Settings) -> FileFinder:
    return IcebergFiles(settings)


def relocate(settings: Settings) -> RelocateResult | None:
    """Repair a warehouse whose folder was moved or copied. Returns None if it needs no repair."""
    from ewmodels.warehouse.iceberg import relocation

    old_folder = catalog.made_in(settings.warehouse)
    if old_folder is None or old_folder == settings.warehouse.path:
        return None
    with lock.write_lock(settings.warehouse):
        return RelocateResult(relocation.relocate(settings.warehouse), old_folder, settings.warehouse.path)
