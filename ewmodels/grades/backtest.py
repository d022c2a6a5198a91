"""Tests grade forecasts forward on one term, at its start and again with the term before it still open."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from ewmodels.errors import UserError
from ewmodels.grades import data as matrices
from ewmodels.grades.a2gp.training import can_train
from ewmodels.grades.a2gp.transcripts import Calendar
from ewmodels.grades.card import grades_card, summary_lines
from ewmodels.grades.contenders import Coming, GradeContenders, Past
from ewmodels.grades.results import GradeResults, Trial
from ewmodels.grades.train import refuse_untrainable, training_data
from ewmodels.grades.udf import still_registered
from ewmodels.modelling.backtest import Evaluation
from ewmodels.modelling.harness import Backtest
from ewmodels.progress import step
from ewmodels.runs.run import Run

_DAYS_BEFORE_THE_END = 30  # When students register for the next term: mid-November, in an autumn term.


@dataclass(frozen=True)
class Split:
    """What a forecast made on one date could learn from, and the rows on which it is then tested."""

    past: Past
    coming: Coming
    truth: pd.DataFrame


def evaluate(run: Run, test_term: str, terms: Sequence[str] | None) -> Evaluation:
    calendar = matrices.read_calendar(run)
    term = matrices.find_term(calendar, test_term)
    start, named = calendar.first_day(term), [matrices.find_term(calendar, term_id) for term_id in terms or ()]
    overlapping = [calendar.ids[other] for other in named if calendar.last_day(other) + timedelta(1) >= start]
    learned_by = max(run.settings.today(), start) if overlapping else start
    split = forward_split(run, calendar, term, terms, learned_by)
    on_time = _run_trial(run, split, start, ablate=True)

    early, graded = None, split.coming.transcripts.before(term).finished_terms()
    latest = max(graded, key=calendar.last_day)
    as_of = max(calendar.last_day(latest) - timedelta(_DAYS_BEFORE_THE_END), calendar.first_day(latest))
    sooner = [
        calendar.ids[n] for n in split.past.transcripts.finished_terms() if calendar.last_day(n) + timedelta(1) < as_of
    ]
    if sooner and as_of < start:
        data = training_data(run, calendar, as_of, sooner)
        if can_train(data.transcripts):
            returning = split.truth[split.truth["history"] == "earlier grades"]
            coming, truth = _as_it_stood(run, calendar, term, as_of, returning)
            early = _run_trial(run, Split(Past(data.transcripts, data.prior_courses), coming, truth), as_of)

    with step("measuring the forecasts"):
        found = GradeResults.measure(test_term, on_time, early, calendar.ids[latest], overlapping)
        card = grades_card(found, run.settings.grades, run.settings.simulated)
    return Evaluation(card, found.long_rows(), summary_lines(found))


def _results(run: Run, calendar: Calendar, term: int) -> pd.DataFrame:
    """Return how each registration of the term ended, by student and course. Only the test reads it."""
    rows = matrices.collect(run, matrices.build_matrices(run, calendar, date.max, [calendar.ids[term]]), calendar)
    ended = rows.transcripts
    if not ended.graded.any():
        raise UserError(
            f"{calendar.ids[term]} has no grades yet, so there is nothing to test on. Name an earlier term."
        )
    cells = np.flatnonzero(ended.finished)
    return pd.DataFrame({"value": ended.value[cells], "failed": ended.failed[cells]}, index=rows.keys(cells))


def forward_split(run: Run, calendar: Calendar, term: int, terms: Sequence[str] | None, learned_by: date) -> Split:
    """Train on what had finished by `learned_by`, and test on the term as it stood on its first day."""
    results = _results(run, calendar, term)
    data = training_data(run, calendar, learned_by, terms)
    refuse_untrainable(run, data, learned_by)
    coming, truth = _as_it_stood(run, calendar, term, calendar.first_day(term), results)
    past = coming.transcripts.before(term)
    returning = np.isin(truth["student"], past.student[past.graded])
    if not returning.any():
        raise UserError(f"No student graded in {calendar.ids[term]} has an earlier grade. Name a later term.")
    truth = truth.assign(history=np.where(returning, "earlier grades", "new student"))
    return Split(Past(data.transcripts, data.prior_courses), coming, truth)


def _as_it_stood(
    run: Run, calendar: Calendar, term: int, as_of: date, results: pd.DataFrame
) -> tuple[Coming, pd.DataFrame]:
    """Return the inputs that `ew forecast` would have had, and the results of the registrations among them."""
    found = matrices.collect(run, matrices.matrices_for_term(run, calendar, term, as_of), calendar)
    found = matrices.CollectedMatrices(still_registered(found.transcripts, term), found.student_ids)
    registered = np.flatnonzero(found.transcripts.term == term)
    cells = registered[found.keys(registered).isin(results.index)]
    truth = results.loc[found.keys(cells)]
    truth = truth.assign(student=found.transcripts.student[cells], course=truth.index.get_level_values(1))
    return Coming(found.transcripts, term, cells), truth


def _run_trial(run: Run, split: Split, as_of: date, ablate: bool = False) -> Trial:
    with step(f"training and forecasting as of {as_of}"):
        contenders, past = GradeContenders(run.settings.grades.flag_at), split.past.transcripts
        tested = Backtest.run(contenders.all(), split.past, split.coming, split.truth)
        ablated = contenders.ablated(split.coming) if ablate else {}
    assert contenders.trained
    learned_from = [past.calendar.ids[term] for term in past.finished_terms()]
    return Trial(
        as_of,
        learned_from,
        int(past.finished.sum()),
        tested,
        contenders.trained.curves,
        str(contenders.trained.forecaster.blend),
        ablated,
    )
