"""What the methods of `Site` return."""

from __future__ import annotations  # So that `help` and notebooks can show a signature without importing pandas.

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """The result of any call that writes to the warehouse."""

    run_id: str
    """The call's row in `runs`."""
    summary: str
    """What the `ew` command prints for the same work."""
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class IngestResult(RunResult):
    loaded: dict[str, int]
    """The number of rows loaded, by what they are rows of."""
    quarantined: int


@dataclass(frozen=True)
class Scored:
    """The scores that one kind of model stored for one night."""

    kind: str
    as_of: date
    rows_by_method: dict[str, int]
    at_risk: int
    term_id: str | None = None
    """The term, for a kind that scores one term at a time."""

    @property
    def rows(self) -> int:
        return sum(self.rows_by_method.values())


@dataclass(frozen=True, kw_only=True)
class ScoreResult(RunResult):
    as_of: date
    """The last night that was asked for."""
    scored: list[Scored]
    """Empty if there was nobody to score, or if every night was already published."""


@dataclass(frozen=True, kw_only=True)
class PublishResult(RunResult):
    current_as_of: date | None
    """The night that the `_current` tables now hold."""
    students: int


@dataclass(frozen=True, kw_only=True)
class NightResult(IngestResult, ScoreResult, PublishResult):
    """The results of a night's three stages together."""


@dataclass(frozen=True, kw_only=True)
class TrainResult(RunResult):
    model_version: str
    promoted: bool
    note: str
    """Why the model did or did not go live."""
    metrics: pd.DataFrame
    """The gate's measurements, as they were added to `model_metrics`."""


@dataclass(frozen=True, kw_only=True)
class BacktestResult(RunResult):
    card: Path
    metrics: pd.DataFrame
    """The measurements, as they were added to `model_metrics`."""


@dataclass(frozen=True, kw_only=True)
class ImpactResult(RunResult):
    report: Path
    measures: pd.DataFrame
    """The term's rows of `term_impact`."""
    text: str
    """The same as tables and sentences, as `ew impact` prints them."""


@dataclass(frozen=True, kw_only=True)
class SnapshotResult(RunResult):
    snapshots: list[str]
    """The names of the snapshots that were taken."""


@dataclass(frozen=True, kw_only=True)
class EraseResult(RunResult):
    rows_by_table: dict[str, int]
    amended_snapshots: list[str]


@dataclass(frozen=True)
class VerifiedSnapshot:
    name: str
    rows: int
    checksum: str
    erased_rows: int


@dataclass(frozen=True)
class ExportResult:
    rows: int
    files: list[Path]
    """A snapshot's data, then its codebook if that is a file of its own; or each adviser's list."""


@dataclass(frozen=True)
class ReportResult:
    term_id: str
    as_of: date
    file: Path


@dataclass(frozen=True)
class RelocateResult:
    tables: int
    old_folder: Path
    new_folder: Path
