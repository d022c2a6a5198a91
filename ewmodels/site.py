"""The public API. The `ew` command, the Spark jobs and a notebook all call it.

Each method imports what it needs when it is called, so that `import ewmodels` and `ew --help` stay instant.
"""

from __future__ import annotations  # So that `help` and notebooks can show a signature without those imports.

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

from ewmodels import results
from ewmodels.arguments import Day, as_date, as_names, nights_between, optional_date
from ewmodels.errors import UserError
from ewmodels.modelling.kinds import model_kind
from ewmodels.progress import step
from ewmodels.serving import listings

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    import shap
    from pyspark.sql import SparkSession

    from ewmodels.ingest.check.findings import Findings
    from ewmodels.runs.run import Run
    from ewmodels.serving.status import Status
    from ewmodels.serving.worklist.published import PublishedLists
    from ewmodels.settings.site import Settings
    from ewmodels.warehouse.reader import Reader

type Terms = Sequence[str] | str | None


class Site:
    """One institution's settings and warehouse. Methods return results, print nothing, and log their progress."""

    def __init__(self, settings: Settings, spark: SparkSession | None = None) -> None:
        self.settings, self._spark = settings, spark

    def __repr__(self) -> str:
        return f"Site.open({str(self.settings.file)!r})"

    @classmethod
    def open(cls, path: Path | str | None = None, spark: SparkSession | None = None) -> Self:
        """Open the site in a folder. With no `spark`, the first call that needs Spark starts one."""
        from ewmodels.settings.site import load

        return cls(load(path), spark)

    @classmethod
    def create(cls, folder: Path | str, settings: Mapping[str, Any], spark: SparkSession | None = None) -> Self:
        """Write a commented `ew.toml` with these settings in a folder, and open the new site."""
        from ewmodels.settings.template import write_settings

        return cls.open(write_settings(Path(folder), dict(settings)), spark)

    def spark_conf(self, master: str | None = None) -> dict[str, str]:
        """Return the settings with which to start a Spark of your own for this site. They hold no secret."""
        from ewmodels.runtime.conf import launch_conf

        return launch_conf(self.settings, master or self.settings.spark.master)

    def check(self) -> Findings:
        """Read the sources and report what they hold and what must be fixed. Writes nothing."""
        from ewmodels.ingest.check.survey import survey
        from ewmodels.runtime import session

        spark = session.start(self.settings, self._spark)
        with step("reading the sources"):
            return survey(self.settings, spark)

    def run(
        self, as_of: Day | None = None, until: Day | None = None, replace: bool = False, accept_shrink: bool = False
    ) -> results.NightResult:
        """Ingest, score and publish one night, or every night up to `until`. The default night is today."""
        from ewmodels import night

        nights = nights_between(self._or_today(as_of), optional_date(until))
        with self._open_run("run", nights[-1], accept_shrink) as run:
            return night.run_night(run, nights, replace)

    def ingest(self, accept_shrink: bool = False) -> results.IngestResult:
        """Load what is new in the sources. `accept_shrink` allows a delivery that removes many stored rows."""
        from ewmodels import night

        with self._open_run("ingest", None, accept_shrink) as run:
            return night.ingest(run)

    def score(
        self,
        as_of: Day | None = None,
        until: Day | None = None,
        replace: bool = False,
        accept_shrink: bool = False,
        only: str | None = None,
    ) -> results.ScoreResult:
        """Score what has been ingested, with every kind of model or with `only` one."""
        from ewmodels import night

        nights = nights_between(self._or_today(as_of), optional_date(until))
        with self._open_run("score", nights[-1], accept_shrink) as run:
            return night.score(run, nights, replace, only)

    def publish(self) -> results.PublishResult:
        """Bring the derived tables, and their copy in PostgreSQL, up to date."""
        from ewmodels.serving.publish.stage import publish

        with self._open_run("publish") as run:
            return publish(run)

    def forecast(
        self, term: str | None = None, as_of: Day | None = None, accept_shrink: bool = False, replace: bool = False
    ) -> results.ScoreResult:
        """Forecast a term's grades. With no term, forecast each coming one whose inputs have changed."""
        from ewmodels.grades.forecast import forecast

        with self._open_run("forecast", optional_date(as_of), accept_shrink) as run:
            made = forecast(run, term, run.as_of, replace)
            night = made[-1].as_of if made else self._or_today(as_of)
            return results.ScoreResult(**run.result_fields(), as_of=night, scored=made)

    def train(self, kind: str, as_of: Day | None = None, terms: Terms = None) -> results.TrainResult:
        """Train a model on what had finished by `as_of`, and put it live if it passes the gate."""
        from ewmodels.modelling.train import train

        model, day = model_kind(kind), self._or_today(as_of)
        with self._open_run(f"train {kind}", day) as run:
            return train(run, model, day, as_names(terms))

    def backtest(
        self, kind: str, test_term: str, terms: Terms = None, out: Path | str | None = None
    ) -> results.BacktestResult:
        """Test a model on one term against its baselines, and write its model card."""
        from ewmodels.modelling.backtest import backtest

        model, card = model_kind(kind), Path(out or self.settings.report_file(f"backtest-{kind}-{test_term}"))
        with self._open_run(f"backtest {kind}") as run:
            return backtest(run, model, test_term, as_names(terms), card)

    def models(self) -> pd.DataFrame:
        """List every model version, with why it did or did not go live."""
        return self.sql(listings.MODELS)

    def promote(self, model_version: str) -> results.RunResult:
        """Put a model version live, whatever the gate said."""
        from ewmodels.modelling.promotion import promote

        with self._open_run("models promote") as run:
            promote(run, model_version)
            return results.RunResult(**run.result_fields())

    def rollback(self, kind: str = "risk") -> results.RunResult:
        """Return to the model version that was live before, or to the fallback if there was none."""
        from ewmodels.modelling.promotion import roll_back

        model = model_kind(kind)
        with self._open_run("models rollback") as run:
            roll_back(run, model)
            return results.RunResult(**run.result_fields())

    def delete_model(self, model_version: str) -> results.RunResult:
        """Remove a model version that is not live, with its weights. This cannot be undone."""
        from ewmodels.modelling.promotion import delete

        self._reader()
        with self._open_run("models delete") as run:
            delete(run, model_version)
            return results.RunResult(**run.result_fields())

    def table(self, name: str) -> pd.DataFrame:
        """Read a whole table. This and the other look-ups start no Spark and take no lock."""
        return self._reader().table(name).to_pandas()

    def sql(self, query: str, parameters: Sequence[Any] = ()) -> pd.DataFrame:
        """Run one DuckDB SELECT over bare table names. Pass values as `?` parameters."""
        return self.stream(query, parameters).read_all().to_pandas()

    def stream(self, query: str, parameters: Sequence[Any] = ()) -> pa.RecordBatchReader:
        """Run a query as `sql` does, and return Arrow batches, for a result that is too large to hold."""
        return self._reader().stream(query, parameters)

    def worklist(self, adviser: str | None = None, as_of: Day | None = None) -> PublishedLists:
        """Return a night's lists, by default the latest. Print the result, or read its `rows` and `counts`."""
        from ewmodels.serving.worklist.published import published_lists

        return published_lists(self._reader(), optional_date(as_of), adviser)

    def export_worklists(
        self,
        out: Path | str | None = None,
        adviser: str | None = None,
        as_of: Day | None = None,
        format: str | None = None,
    ) -> results.ExportResult:
        """Write each adviser's list as an xlsx or CSV file in the folder `out`, by default `worklists`."""
        from ewmodels.serving.worklist.files import default_folder, write_lists

        lists, own = self.worklist(adviser, as_of), self.settings.worklist
        folder = Path(out or default_folder(self.settings))
        return results.ExportResult(len(lists.rows), write_lists(lists, folder, format or own.format, not adviser))

    def impact(self, term: str, out: Path | str | None = None) -> results.ImpactResult:
        """Work out who was caught and reached in a finished term, store it in `term_impact`, and write the report."""
        from ewmodels.serving.impact.stage import impact

        self._reader()
        with self._open_run("impact") as run:
            return impact(run, term, Path(out or self.settings.report_file(f"impact-{term}")))

    def explain(self, student: str, as_of: Day | None = None) -> dict[str, Any]:
        """Return all that was published about one student on one night, by default their latest."""
        from ewmodels.serving.reports.explanation import gather_explanation

        found = gather_explanation(self._reader(), student.strip(), optional_date(as_of))
        return found | {"simulated": self.settings.simulated}

    def shap_values(
        self, as_of: Day | None = None, student: str | None = None, course: str | None = None
    ) -> shap.Explanation:
        """Return a night's exact Shapley values, with a row for each scored enrolment and a column for each factor."""
        from ewmodels.risk.shap_values import published_shap_values

        return published_shap_values(self._reader(), optional_date(as_of), student, course)

    def status(self, as_of: Day | None = None) -> Status:
        """Report whether the tables are fresh, and what last went wrong. `as_of` is the night to expect."""
        from ewmodels.serving.status import night_due, status

        expected = optional_date(as_of) or night_due(self.settings, datetime.now(ZoneInfo(self.settings.zone)))
        return status(self.settings, expected)

    def report(
        self,
        term: str | None = None,
        as_of: Day | None = None,
        adviser: str | None = None,
        out: Path | str | None = None,
    ) -> results.ReportResult:
        """Write a term's report as one HTML page."""
        from ewmodels.serving.reports.page import write_page
        from ewmodels.serving.reports.term_report import gather

        found = gather(self.settings, term, optional_date(as_of), adviser)
        file = Path(out or self.settings.report_file("-".join(filter(None, [found["term_id"], adviser]))))
        write_page("term.html", found, file)
        return results.ReportResult(found["term_id"], found["as_of"], file)

    def create_snapshot(self, name: str, term: str, as_of: Day) -> results.SnapshotResult:
        """Freeze what was published about a term on one night, under a new name."""
        from ewmodels.serving.snapshots.take import create

        with self._open_run("snapshot create", as_date(as_of)) as run:
            create(run, name, term, as_date(as_of))
            return results.SnapshotResult(**run.result_fields(), snapshots=[name])

    def take_census(self, as_of: Day | None = None) -> results.SnapshotResult:
        """Take the snapshot `census-TERM` for each term whose census date has come."""
        from ewmodels.serving.snapshots.take import census

        with self._open_run("snapshot census", day := self._or_today(as_of)) as run:
            taken = census(run, day)
            return results.SnapshotResult(**run.result_fields(), snapshots=taken)

    def snapshots(self) -> pd.DataFrame:
        """List every snapshot."""
        return self.sql(listings.SNAPSHOTS)

    def verify_snapshot(self, name: str) -> results.VerifiedSnapshot:
        """Compare a snapshot's rows with its checksum, and raise `CheckFailed` if they differ."""
        from ewmodels.serving.snapshots.export import verified

        entry, rows = verified(self._reader(), name)
        return results.VerifiedSnapshot(name, len(rows), entry["checksum"], entry["erased_rows"])

    def export_snapshot(
        self,
        name: str,
        out: Path | str | None = None,
        *,
        format: str | None = None,
        overwrite: bool = False,
        pseudonyms: str | None = None,
        aggregate: str | None = None,
        min_cell: int | None = None,
    ) -> results.ExportResult:
        """Write a snapshot to a file, with a codebook. `pseudonyms` names the study whose pseudonyms replace ids."""
        from ewmodels.serving.snapshots.export import write_export

        place = Path(out) if out else None
        return write_export(self.settings, name, place, format, overwrite, pseudonyms, aggregate, min_cell)

    def erase(self, student: str, even_if_absent: bool = False) -> results.EraseResult:
        """Remove a student from every table, snapshot, old table version and copy. This cannot be undone."""
        from ewmodels import night
        from ewmodels.privacy import upgrade
        from ewmodels.privacy.erase import erase
        from ewmodels.settings.sources import LmsSettings

        if not student.strip():
            raise UserError("The student's id is empty. Give it as it stands in `student_id`.")
        self._reader()  # Refuses a site with no warehouse before Spark starts.
        with self._open_run("erase") as run:
            if upgrade.is_due(run) and any(isinstance(s, LmsSettings) for s in run.settings.sources.values()):
                # Only the LMS's history can tell the former ids that the last release did not record.
                try:
                    night.ingest(run)
                except UserError as error:
                    run.warn(f"Former ids will be looked for at the next ingest, since this one failed: {error}")
            return erase(run, student.strip(), even_if_absent)

    def maintain(self, dry_run: bool = False) -> results.RunResult:
        """Apply the retention settings, merge small files and expire old table versions."""
        from ewmodels.maintenance import maintain

        self._reader()
        with self._open_run("maintain") as run:
            maintain(run, dry_run)
            return results.RunResult(**run.result_fields())

    def relocate(self) -> results.RelocateResult | None:
        """Repair a warehouse whose folder was moved or copied. Returns None if it needs no repair."""
        from ewmodels.warehouse.access import relocate

        return relocate(self.settings)

    def write_dags(self, folder: Path | str) -> Path:
        """Write this site's DAGs into an Airflow's DAG folder, and return that folder."""
        from ewmodels.airflow.handover import write_dags

        write_dags(self.settings, Path(folder))
        return Path(folder)

    def write_bi_file(self, tool: str, out: Path | str | None = None) -> Path:
        """Write the dashboard for `superset`, or the sources for `dbt`, over this site's PostgreSQL copy."""
        from ewmodels.serving.bi.files import write_bi_file

        return write_bi_file(self.settings, tool, Path(out) if out else None)

    def _open_run(
        self, command: str, as_of: date | None = None, accept_shrink: bool = False
    ) -> AbstractContextManager[Run]:
        from ewmodels.runs.run import open_run

        return open_run(self.settings, command, as_of, self._spark, accept_shrink)

    def _reader(self) -> Reader:
        from ewmodels.warehouse.reader import Reader

        return Reader(self.settings)

    def _or_today(self, day: Day | None) -> date:
        return optional_date(day) or self.settings.today()
