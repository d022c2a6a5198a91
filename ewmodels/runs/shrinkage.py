"""The one guard against losing stored rows: it compares what is about to be written with what is stored."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ewmodels.errors import CheckFailed
from ewmodels.runs.run import Run

CHURN_SHARE, CHURN_ROWS = 0.05, 5
"""A part may lose this share of its rows, or this many, through ordinary corrections."""
MOST_NAMED = 5


@dataclass(frozen=True)
class PartSize:
    """The rows in one part of a table, such as a term, a day or a night, before and after a write."""

    table: str
    part: str
    """Such as "in term 2025FA". Rows with an empty part count only towards the table's total."""
    stored: int
    next: int
    gone: int = 0
    """The stored rows whose keys are no longer there, where that is known. New rows cannot make up for them."""

    @property
    def lost(self) -> int:
        return max(self.stored - self.next, self.gone)

    @property
    def past_churn(self) -> bool:
        return self.lost > max(CHURN_ROWS, CHURN_SHARE * self.stored) or self.next == 0 < self.stored

    def __str__(self) -> str:
        return f"`{self.table}` from {self.stored:,} rows to {self.next:,} {self.part}" + (
            f", with {self.gone:,} of the stored rows gone" * (self.gone > self.stored - self.next and self.gone > 0)
        )


def guard_against_shrinking(run: Run, sizes: Iterable[PartSize], command: str, advice: str) -> None:
    """Stop the run if a write would remove more than ordinary churn, and otherwise report what it removes.

    `command` repeats the work, and `advice` says how to put right a loss that was not meant.
    """
    by_table: dict[str, list[PartSize]] = defaultdict(list)
    for size in sizes:
        by_table[size.table].append(size)
    too_much: list[PartSize] = []
    for table, parts in by_table.items():
        # Many small losses add up, as when a file that spans many days is cut short.
        whole = PartSize(
            table, "in all", *(sum(getattr(part, n) for part in parts) for n in ("stored", "next", "gone"))
        )
        too_much += [part for part in parts if part.part and part.past_churn] or [whole] * whole.past_churn
    if too_much and not run.accept_shrink:
        too_much.sort(key=lambda size: (-size.lost, size.table, size.part))
        more = f"; and {len(too_much) - MOST_NAMED:,} more" * (len(too_much) > MOST_NAMED)
        raise CheckFailed(
            f"This would take {'; '.join(map(str, too_much[:MOST_NAMED]))}{more}. Those rows are still stored. "
            f"{advice} If the change is right, run `{command} --accept-shrink`."
        )
    for table, parts in sorted(by_table.items()):
        if lost := sum(part.lost for part in parts):
            run.report(f"This removes {lost:,} stored row(s) from `{table}`.")
