"""Records in the register what an erasure removes from the term snapshots."""

from datetime import UTC, datetime

from pyarrow import compute as pc
from pyspark.sql import functions as F

from ewmodels.privacy.search import Search
from ewmodels.runs.run import Run
from ewmodels.serving.snapshot_tables import SNAPSHOT_REGISTER, TERM_SNAPSHOTS
from ewmodels.serving.snapshots import take
from ewmodels.serving.snapshots.checksum import checksum


def note_erasure(run: Run, search: Search) -> list[str]:
    """Amend the register for the rows that are about to be erased, and name the snapshots that hold any.

    A snapshot that fails its checksum keeps its entry: either this has been done already, or damage must stay visible.
    """
    warehouse, register = run.warehouse, take.register(run)
    if not register:
        return []
    rows = search.marked(TERM_SNAPSHOTS, warehouse.read(TERM_SNAPSHOTS))
    names = {row.snapshot for row in rows.where("erased").select("snapshot").distinct().collect()}
    touched = [entry for entry in register if entry["snapshot"] in names]
    for entry in touched:
        before = rows.where(F.col("snapshot") == entry["snapshot"]).toArrow()
        if checksum(before.drop_columns("erased"), TERM_SNAPSHOTS.key) == entry["checksum"]:
            after = before.filter(~pc.field("erased")).drop_columns("erased")
            entry["checksum"], entry["row_count"] = checksum(after, TERM_SNAPSHOTS.key), len(after)
            entry["erased_rows"] += len(before) - len(after)
            entry["amended_at"] = datetime.now(UTC)
    if touched:
        warehouse.overwrite(SNAPSHOT_REGISTER, warehouse.rows(SNAPSHOT_REGISTER, register).coalesce(1))
    return sorted(entry["snapshot"] for entry in touched)
