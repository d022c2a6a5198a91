"""Makes training examples by replaying each past term as a forecast.

A term is replayed at its start, and again as of when the term before it was still running.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ewmodels.grades.a2gp.catalogue import Catalogue, PriorCourses
from ewmodels.grades.a2gp.inputs import Inputs, encode
from ewmodels.grades.a2gp.transcripts import Transcripts

_REPLAYED_TERMS = 6
_ROWS_A_TERM = 30_000  # The network has a few thousand weights. The catalogue still learns from every grade.


class Examples(NamedTuple):
    inputs: Inputs
    value: Tensor  # NaN for a pass/fail result.
    failed: Tensor
    term: Tensor

    @property
    def cohort(self) -> Tensor:
        """Each row's group: twice its term, plus 1 if the student has no earlier grade."""
        return 2 * self.term + (self.inputs.total("graded") == 0)

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.inputs[rows], self.value[rows], self.failed[rows], self.term[rows])

    def sample(self, most: int) -> Self:
        return self.take(torch.arange(0, len(self.term), 1 + len(self.term) // most))


def replayable_terms(transcripts: Transcripts) -> list[int]:
    """Return the graded terms that began after another had ended."""
    terms, calendar = transcripts.finished_terms(), transcripts.calendar
    return [term for term in terms if calendar.end[terms].min() < calendar.start[term]]


class Replays:
    """A maker of training examples from past terms.

    What was known is given as a mask of terms, and each mask's catalogue is fitted once.
    """

    def __init__(self, transcripts: Transcripts, prior_courses: PriorCourses) -> None:
        self.transcripts, self.prior_courses = transcripts, prior_courses
        self.finished = transcripts.finished_terms()
        self._catalogues: dict[bytes, Catalogue] = {}

    def known_before(self, term: int) -> np.ndarray:
        return self.transcripts.calendar.end < self.transcripts.calendar.start[term]

    def known_early(self, term: int) -> np.ndarray | None:
        """Return the mask of terms that were known while the term before was still running, or None if none was."""
        end = self.transcripts.calendar.end
        early = end < end[self.finished][self.known_before(term)[self.finished]].max()
        return early if early[self.finished].any() else None

    def catalogue(self, known: np.ndarray) -> Catalogue:
        key = known[self.finished].tobytes()
        if key not in self._catalogues:
            past = self.transcripts.where(known[self.transcripts.term])
            self._catalogues[key] = Catalogue.fit(past, self.prior_courses)
        return self._catalogues[key]

    def latest_catalogue(self) -> Catalogue:
        return self.catalogue(np.ones(len(self.transcripts.calendar.ids), dtype=bool))

    def examples(self, seed: int, without: np.ndarray | None = None) -> Examples:
        cells = np.ones(len(self.transcripts), dtype=bool) if without is None else ~without
        inputs, *rest = zip(*self._views(cells, seed), strict=True)
        return Examples(Inputs.join(inputs), *map(torch.cat, rest))

    def _views(self, cells: np.ndarray, seed: int) -> Iterator[Examples]:
        """Yield the examples of each recent term: as of its start, and as of while the term before still ran."""
        for term in replayable_terms(self.transcripts)[-_REPLAYED_TERMS:]:
            yield self.replay(term, self.known_before(term), cells, _ROWS_A_TERM, seed)
            if (early := self.known_early(term)) is not None:
                rows = min(_ROWS_A_TERM, int((self.transcripts.term == term).sum()))
                yield self.replay(term, early, cells, rows // 2, seed + 1)

    def replay(self, term: int, known: np.ndarray, cells: np.ndarray, rows: int, seed: int) -> Examples:
        """Return examples for at most about `rows` of the term's marked cells.

        Students are drawn whole, so that their load is right.
        """
        everyone = self.transcripts
        cells = cells & (everyone.term == term)
        drawn = np.random.default_rng([seed, term]).random(everyone.students) * cells.sum() < rows
        coming = everyone.where(cells & drawn[everyone.student])
        past = everyone.where(drawn[everyone.student]).before(term).replaying(term, ~known)
        inputs, _ = encode(self.catalogue(known), past, coming)
        value, failed = (torch.tensor(column, dtype=torch.float32) for column in (coming.value, coming.failed))
        return Examples(inputs, value, failed, torch.full((len(coming),), term)).take(torch.tensor(coming.finished))
