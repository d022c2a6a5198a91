"""Learns from earlier terms each course's difficulty, the prior courses that bear on it, and its peers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp.peers import PeerGraph
from ewmodels.grades.a2gp.provisional import fit_slopes
from ewmodels.grades.a2gp.transcripts import MOST_PRIOR_COURSES, Transcripts, shrunken_mean

PEERS = 64  # The reference set of one course.
NEIGHBOURS = 12
STUDENT_PRIOR = 1.0  # An effect is shrunk as if it had this many more grades, all typical.
_COURSE_PRIOR = 3.0
_OFFERING_PRIOR = 10.0
_PAIR_PRIOR = 30.0
_TAKERS = 4 * PEERS  # Recent takers from whom the importance of prior courses is measured.
_YEARLY_DECAY = 0.9
_SWEEPS = 20

COURSE_TRAITS = ("effect", "mean", "fail_rate", "withdrawal_rate", "passing_mean", "spread", "slope", "novelty")
PEER_FEATURES = 4
_ARRAYS = ("traits", "term_starts", "swings", "priors", "importance")

type PriorCourses = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Catalogue:
    """What earlier terms say of each course.

    Arrays have a row for each code and a last one for any course never seen.
    """

    codes: list[str]
    mean: float
    deviation: float
    fail_rate: float
    traits: np.ndarray  # [C + 1, COURSE_TRAITS]
    term_starts: np.ndarray
    swings: np.ndarray  # [C + 1, terms]: how much easier than its course each offering was.
    priors: np.ndarray  # [C + 1, L]: rows of the prior courses, -1 where there are fewer.
    importance: np.ndarray  # [C + 1, L]: how far a surprise in the prior course carries over.
    peers: PeerGraph
    slopes: list[float] | None = None  # Of a provisional grade. A model of format 1 has none, and ignores such grades.

    @classmethod
    def fit(cls, past: Transcripts, prior_courses: PriorCourses) -> Self:
        """Fit the catalogue to the results in `past`, which must include a grade."""
        graded = past.where(past.graded)
        mean, deviation = float(graded.value.mean()), max(float(graded.value.std()), 0.01)
        effect, swings, ability = _joint_effects(graded, mean)
        priors = np.full((len(effect), MOST_PRIOR_COURSES), -1)
        row_of = {code: row for row, code in enumerate(past.codes)}
        for code in prior_courses.keys() & row_of.keys():
            rows = [row_of[prior] for prior in prior_courses[code] if prior in row_of][:MOST_PRIOR_COURSES]
            priors[row_of[code], : len(rows)] = rows

        takers, place = _recent_takers(graded)
        course = graded.course[takers]
        grades = first_attempts(graded, graded.course, graded.student[takers], graded.term[takers], priors[course])
        residuals = (grades - mean - effect[priors[course]]) / deviation
        outcome = (graded.value[takers] - mean - effect[course] - swings[course, graded.term[takers]]) / deviation
        own = ability[graded.student[takers]] / deviation
        carried = np.nan_to_num(residuals - own[:, None]) * (outcome - own)[:, None]
        taken = (~np.isnan(grades)).astype(float)
        importance = [
            shrunken_mean(course, carried[:, slot], len(effect), _PAIR_PRIOR, taken[:, slot])
            for slot in range(MOST_PRIOR_COURSES)
        ]

        peer = place < PEERS
        at = (course[peer], place[peer])
        peer_grades = torch.full((len(effect), PEERS, MOST_PRIOR_COURSES), torch.nan)
        peer_grades[at] = torch.tensor(grades[peer], dtype=torch.float32)
        features = torch.zeros(len(effect), PEERS, PEER_FEATURES)
        features[at] = peer_features(residuals[peer], outcome[peer])
        fail_rate = float(past.failed.sum() / past.finished.sum())
        return cls(
            list(past.codes),
            mean,
            deviation,
            fail_rate,
            _traits(past, effect, ability, mean, deviation),
            past.calendar.start,
            swings / deviation,
            priors,
            np.stack(importance, axis=1) / ((np.sum((outcome - own) ** 2) + 1) / (len(own) + 1)),
            PeerGraph.build(peer_grades, features, NEIGHBOURS),
            fit_slopes(graded, deviation),
        )

    def rows(self, codes: np.ndarray) -> np.ndarray:
        """Return the catalogue's row for each course code. A code never seen gets the last row."""
        found = pd.Index(self.codes).get_indexer(codes)
        return np.where(found < 0, len(self.codes), found)

    def trait(self, name: str) -> np.ndarray:
        return self.traits[:, COURSE_TRAITS.index(name)]

    def easiness(self, cells: Transcripts) -> np.ndarray:
        """Return how easy each cell's offering was. For a term that came after training, only its course counts."""
        row = self.rows(cells.codes)[cells.course]
        # Terms are matched by date, since the calendar may have grown. Those that start together share a swing.
        same_start = self.term_starts[:, None] == cells.calendar.start
        swings = self.swings @ same_start / ((self.swings != 0) @ same_start.astype(float)).clip(min=1)
        return self.trait("effect")[row] + swings[row, cells.term]

    def state(self) -> tuple[dict, dict[str, Tensor]]:
        facts = {name: getattr(self, name) for name in ("codes", "mean", "deviation", "fail_rate", "slopes")}
        tensors = {name: torch.tensor(getattr(self, name)) for name in _ARRAYS}
        return facts, tensors | {f"peer_{field.name}": getattr(self.peers, field.name) for field in fields(PeerGraph)}

    @classmethod
    def from_state(cls, facts: dict, tensors: Mapping[str, Tensor]) -> Self:
        arrays: dict = {name: tensors[name].numpy() for name in _ARRAYS}
        peers = PeerGraph(**{field.name: tensors[f"peer_{field.name}"] for field in fields(PeerGraph)})
        return cls(**facts, **arrays, peers=peers)


def first_attempts(
    graded: Transcripts, course: np.ndarray, student: np.ndarray, term: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Return each student's first grade in the `wanted` courses [N, L], if it came before `term` (equation 13)."""
    if not len(graded):
        return np.full(wanted.shape, np.nan)
    width = max(int(course.max()), int(wanted.max(initial=0))) + 1
    keys, first = np.unique(graded.student * width + course, return_index=True)
    asked = student[:, None] * width + wanted
    at = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
    start = graded.calendar.start
    found = (keys[at] == asked) & (wanted >= 0) & (start[graded.term[first]][at] < start[term][:, None])
    return np.where(found, graded.value[first][at], np.nan)


def peer_features(residuals: np.ndarray, outcome: np.ndarray | None) -> Tensor:
    """Return each graph node's features: its standing in the prior courses, and for a peer how the course then went."""
    taken = (~np.isnan(residuals)).sum(1)
    standing = np.nansum(residuals, axis=1) / (taken + STUDENT_PRIOR)
    known = np.full(len(taken), outcome is not None)
    surprise = np.zeros(len(taken)) if outcome is None else outcome - standing
    return torch.tensor(np.stack([standing, taken / MOST_PRIOR_COURSES, known, surprise], axis=1), dtype=torch.float32)


def _offering(cells: Transcripts) -> np.ndarray:
    return cells.course * len(cells.calendar.ids) + cells.term


def _evidence(cells: Transcripts) -> np.ndarray:
    """Return the weight of each cell as evidence about its course.

    However large, one offering is one teacher and one exam, and old offerings fade.
    """
    offering, start = _offering(cells), cells.calendar.start
    recency = _YEARLY_DECAY ** ((start[cells.term.max()] - start) / 365)
    return recency[cells.term] * (_OFFERING_PRIOR / (_OFFERING_PRIOR + np.bincount(offering)))[offering]


def _joint_effects(graded: Transcripts, mean: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit the course, offering and student effects together.

    A plain mean calls a course easy if strong students take it, and a student weak if one exam was harsh.
    """
    weights, centred, offering = _evidence(graded), graded.value - mean, _offering(graded)
    courses, terms = len(graded.codes) + 1, len(graded.calendar.ids)
    course_weight = np.bincount(graded.course, weights, courses) + _COURSE_PRIOR
    student_weight = np.bincount(graded.student, minlength=graded.students) + STUDENT_PRIOR
    ability = np.zeros(graded.students)
    for _ in range(_SWEEPS):
        unexplained = centred - ability[graded.student]
        effect = np.bincount(graded.course, weights * unexplained, courses) / course_weight
        of_course = effect[graded.course]
        swing = shrunken_mean(offering, unexplained - of_course, courses * terms, _OFFERING_PRIOR)
        ability = np.bincount(graded.student, centred - of_course - swing[offering], graded.students) / student_weight
    return effect, swing.reshape(courses, terms), ability


def _traits(past: Transcripts, effect: np.ndarray, ability: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    """Return each course's `COURSE_TRAITS`. Each is 0 for a typical course, and of the order of 1 at most."""
    courses, weights = len(effect), _evidence(past)

    def above_typical(values: np.ndarray, among: np.ndarray, prior: float = _COURSE_PRIOR) -> np.ndarray:
        chosen = values[among].astype(float)
        typical = chosen.mean() if len(chosen) else 0
        return shrunken_mean(past.course[among], chosen - typical, courses, prior, weights[among])

    grade, own = (past.value - mean) / deviation, ability[past.student] / deviation
    leftover = grade - effect[past.course] / deviation - own
    withdrawn = past.result == Result.WITHDRAWN
    traits = {
        "effect": effect / deviation,
        "mean": above_typical(grade, past.graded),
        "fail_rate": 2 * above_typical(past.failed, past.finished),
        "withdrawal_rate": 3 * above_typical(withdrawn, past.finished | withdrawn, 2 * _COURSE_PRIOR),
        "passing_mean": above_typical(grade, past.graded & ~past.failed),
        "spread": 3 * above_typical(np.abs(leftover), past.graded, 2 * _COURSE_PRIOR),
        "slope": 3 * above_typical(leftover * own, past.graded, 4 * _COURSE_PRIOR),
        "novelty": _COURSE_PRIOR / (_COURSE_PRIOR + np.bincount(past.course[past.graded], minlength=courses)),
    }
    return np.stack([traits[name] for name in COURSE_TRAITS], axis=1)


def _recent_takers(graded: Transcripts) -> tuple[np.ndarray, np.ndarray]:
    """Return each course's latest takers that have an earlier grade, as (cell, place). Each term's are shuffled."""
    first_term = graded.term[np.searchsorted(graded.student, np.arange(graded.students)).clip(max=len(graded) - 1)]
    cells = np.flatnonzero(graded.term > first_term[graded.student])
    cells = np.random.default_rng(0).permutation(cells)
    cells = cells[np.argsort(graded.course[cells] * len(graded.calendar.ids) - graded.term[cells], kind="stable")]
    place = np.arange(len(cells)) - np.searchsorted(graded.course[cells], graded.course[cells])
    kept = np.flatnonzero(place < _TAKERS)
    kept = kept[np.argsort(cells[kept])]  # In student order, look-ups walk memory forwards.
    return cells[kept], place[kept]
