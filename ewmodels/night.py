"""The three stages of a night, and the order in which they run."""

from collections.abc import Sequence
from datetime import date

from ewmodels.errors import PartlyDone, UserError
from ewmodels.ingest import load
from ewmodels.modelling.kinds import KINDS, model_kind
from ewmodels.privacy import upgrade
from ewmodels.privacy.erase import release_former_ids
from ewmodels.privacy.erased import erased_students
from ewmodels.results import IngestResult, NightResult, ScoreResult
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import Run
from ewmodels.runtime.faults import describe
from ewmodels.serving.publish.stage import publish


def run_night(run: Run, nights: Sequence[date], replace: bool) -> NightResult:
    loaded = ingest(run)
    scored, failures = _score(run, nights, replace, KINDS)
    published = publish(run, nights[-1])
    return _unless_failed(NightResult(**vars(loaded) | vars(scored) | vars(published)), failures)


def ingest(run: Run) -> IngestResult:
    erased, outdated = erased_students(run), upgrade.is_due(run)
    loaded = load.ingest(run, erased, run.warehouse.read(COURSE_RISK) if outdated else None)
    release_former_ids(run, erased)
    if outdated:
        upgrade.upgrade(run)
    elif any(record["finished_at"] is None for record in erased.records):
        run.warn("An erasure is not finished. Run `ew maintain`, which finishes it or says what stands in its way.")
    return IngestResult(**run.result_fields(), loaded=loaded.loaded, quarantined=loaded.quarantined)


def score(run: Run, nights: Sequence[date], replace: bool, only: str | None = None) -> ScoreResult:
    return _unless_failed(*_score(run, nights, replace, [only] if only else KINDS))


def _score(run: Run, nights: Sequence[date], replace: bool, kinds: Sequence[str]) -> tuple[ScoreResult, list[str]]:
    """Score with each kind of model. A fault in any but the first does not hold up the others, and is returned."""
    first, *others = map(model_kind, kinds)
    scored, failures = first.score(run, nights, replace), []
    for kind in others:
        try:
            scored += kind.score(run, nights, replace)
        except Exception as error:
            cause = str(error) if isinstance(error, UserError) else describe(error)
            failures.append(
                f"The `{kind.name}` model failed, so it has no new results. "
                + cause.replace("nothing was published", "they were not replaced")
            )
    return ScoreResult(**run.result_fields(), as_of=nights[-1], scored=scored), failures


def _unless_failed[Result](result: Result, failures: list[str]) -> Result:
    if failures:
        raise PartlyDone(f"{' '.join(failures)} The rest of the work is done.", result)
    return result
