"""Checks the signals that a site lists against its data."""

from pyspark.sql import functions as F

from ewmodels.ingest.listed_signals import names_found
from ewmodels.risk.features.assembly import Features
from ewmodels.risk.features.signals import signal_columns
from ewmodels.runs.run import Run


def warn_of_unknown_signals(run: Run, found: Features) -> None:
    """Warn of each listed signal that no enrolment had a value for."""
    (counts,) = found.static.agg(*map(F.count, signal_columns(run.settings.risk))).collect()
    for name in (name for name, count in zip(found.signals, counts, strict=True) if not count):
        run.warn(
            f"The signal {name!r} had no value for any enrolment on these dates. Check its name and ids. A row with no "
            "`known_at` counts only from the day after its first ingest, unless `risk.signals_known_at_entry` lists "
            f"it. {names_found(run)}"
        )
