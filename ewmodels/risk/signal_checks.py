"""Checks the signals that a site lists against its data."""

from pyspark.sql import functions as F

from ewmodels.academic.tables import SIGNALS, STUDENTS
from ewmodels.errors import UserError
from ewmodels.risk.features.assembly import Features
from ewmodels.risk.features.signals import signal_columns
from ewmodels.runs.run import Run
from ewmodels.settings.spelling import plain_name
from ewmodels.text import printable

MOST_NAMES_SHOWN = 12


def refuse_audit_columns(run: Run) -> None:
    """Refuse a signal that is named as a column of `students` is."""
    columns = run.warehouse.read(STUDENTS).select(F.explode(F.json_object_keys("audit"))).distinct().collect()
    audited = {plain_name(name) for (name,) in columns} | {"program"}
    for name in run.settings.risk.signals:
        if plain_name(name) in audited:
            raise UserError(
                f"`risk.signals` lists {name!r}, which is a column of `students`. Those columns audit the scores, so "
                f"they are never inputs. Remove it from the list in {run.settings.file}. {_names_found(run)}"
            )


def warn_of_unknown_signals(run: Run, found: Features) -> None:
    """Warn of each listed signal that no enrolment had a value for."""
    (counts,) = found.static.agg(*map(F.count, signal_columns(run.settings.risk))).collect()
    for name in (name for name, count in zip(found.signals, counts, strict=True) if not count):
        run.warn(
            f"The signal {name!r} had no value for any enrolment on these dates. Check its name and ids. A row with no "
            "`known_at` counts only from the day after its first ingest, unless `risk.signals_known_at_entry` lists "
            f"it. {_names_found(run)}"
        )


def _names_found(run: Run) -> str:
    names = run.warehouse.read(SIGNALS).select("name").distinct().orderBy("name").take(MOST_NAMES_SHOWN)
    listing = printable(", ".join(name for (name,) in names))
    return f"The table `signals` has {listing}." if names else "The table `signals` is empty."
