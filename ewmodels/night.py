"""The three stages of a night, and the order in which they run."""

from collections.abc import Sequence
from datetime import date

from ewmodels.ingest import load
from ewmodels.modelling.kinds import KINDS, model_kind
from ewmodels.privacy.erased import erased_students
from ewmodels.results import IngestResult, NightResult, ScoreResult
from ewmodels.runs.run import Run
from ewmodels.serving.publish.stage import publish


def run_night(run: Run, nights: Sequence[date], replace: bool) -> NightResult:
    loaded = ingest(run)
    scored = score(run, nights, replace)
    published = publish(run, nights[-1])
    return NightResult(**vars(loaded) | vars(scored) | vars(published))


def ingest(run: Run) -> IngestResult:
    return load.ingest(run, erased_students(run).named_in)


def score(run: Run, nights: Sequence[date], replace: bool) -> ScoreResult:
    scored = [night for kind in KINDS for night in model_kind(kind).score(run, nights, replace)]
    return ScoreResult(**run.result_fields(), as_of=nights[-1], scored=scored)
