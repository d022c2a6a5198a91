"""Builds the network's inputs for a term's registrations. Training and scoring share this one path."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp import provisional
from ewmodels.grades.a2gp.calibration import sigmoid
from ewmodels.grades.a2gp.catalogue import COURSE_TRAITS, NEIGHBOURS, Catalogue, first_attempts, peer_features
from ewmodels.grades.a2gp.transcripts import Transcripts

SEMESTERS = 8  # Older terms are folded into the first, so the whole transcript counts.

# What one cell adds to its semester. Every input about the past is a function of these sums.
SUMS = (
    "courses",
    "graded",
    "grade",
    "grade_squared",
    "residual",
    "expected_failures",
    "failed",
    "far_below",
    "withdrawn",
    "pending",
    "related",
    "related_residual",
    "importance",
    "important_residual",
    "attempts",
    "attempt_residual",
    "attempts_withdrawn",
    "attempts_pending",
    "provisional",
)
CONTEXT = (*COURSE_TRAITS, "load", "load_difficulty", "load_retakes", "time_away")


@dataclass(frozen=True)
class Inputs:
    """The network's inputs, one row a registration. Grades are in deviations from the institution's mean."""

    sums: Tensor  # [N, SEMESTERS, SUMS], the latest semester last; unused ones are zero.
    context: Tensor  # [N, CONTEXT]
    edges: Tensor  # [N, 1 + k]
    nodes: Tensor  # [N, 1 + k, F]
    scale: Tensor  # [N, 3]: the mean and deviation that undo the scaling, and the pass mark.

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def total(self, name: str) -> Tensor:
        return self.sums[..., SUMS.index(name)].sum(1)


@dataclass(frozen=True)
class SummedCells:
    """The cells behind `Inputs.sums`, for tracing a forecast back to courses."""

    row: np.ndarray
    semester: np.ndarray
    course: np.ndarray  # Into the transcripts' codes.
    amounts: Tensor  # [cells, SUMS]


def encode(catalogue: Catalogue, past: Transcripts, coming: Transcripts) -> tuple[Inputs, SummedCells]:
    """Build the network's inputs for the registrations in `coming`, and record the cells that they came from.

    `coming` holds all of each student's registrations for one term. Their results are never read.
    """
    rows, catalogue_row = len(coming), catalogue.rows(coming.codes)
    target = catalogue_row[coming.course]
    past = past.where(np.isin(past.student, coming.student, kind="table"))
    row, cell = past.cells_of(coming.student)
    semester = _semesters(past)[cell]

    # A running course counts as part of a grade, and is marked as provisional.
    running = provisional.WEIGHT * past.running * bool(catalogue.slopes)
    above = provisional.above_class(past, catalogue.slopes or [0, 0], catalogue.deviation)
    expected = catalogue.trait("mean")[catalogue_row[past.course]] + above
    grade = np.where(past.graded, (past.value - catalogue.mean) / catalogue.deviation, expected)
    weight, to_pass = past.graded + running, (past.pass_mark - catalogue.mean) / catalogue.deviation
    of_cell = {
        "courses": np.ones(len(past)),
        "graded": weight,
        "grade": weight * grade,
        "grade_squared": weight * grade**2,
        "residual": weight * (grade - catalogue.easiness(past)),
        "expected_failures": (past.finished + running)
        * (catalogue.fail_rate + catalogue.trait("fail_rate")[catalogue_row[past.course]] / 2),
        "failed": past.failed + running * sigmoid(3 * (to_pass - expected)),
        "far_below": past.value < past.pass_mark / 4,
        "withdrawn": past.result == Result.WITHDRAWN,
        "pending": (past.result == Result.PENDING) - running,
        "provisional": running,
    }
    amount = {name: values.astype(np.float32)[cell] for name, values in of_cell.items()}
    slot = _slots(catalogue, target[row], catalogue_row[past.course][cell])
    related = (slot >= 0).astype(np.float32)
    importance = related * catalogue.importance.astype(np.float32)[target[row], slot]
    same = (past.course[cell] == coming.course[row]).astype(np.float32)
    amount |= {
        "related": related * amount["graded"],
        "related_residual": related * amount["residual"],
        "importance": importance * amount["graded"],
        "important_residual": importance * amount["residual"],
        "attempts": same,
        "attempt_residual": same * amount["residual"],
        "attempts_withdrawn": same * amount["withdrawn"],
        "attempts_pending": same * amount["pending"],
    }
    amounts = torch.from_numpy(np.stack([amount[name] for name in SUMS], axis=1))
    sums = torch.zeros(rows * SEMESTERS, len(SUMS)).index_add_(0, torch.from_numpy(row * SEMESTERS + semester), amounts)

    load = np.bincount(coming.student)[coming.student]
    last_end = np.full(coming.students, -np.inf)
    np.maximum.at(last_end, past.student, past.calendar.end[past.term])
    days_away = np.nan_to_num(past.calendar.start[coming.term] - last_end[coming.student], posinf=0)
    context = [
        catalogue.traits[target],
        np.log(load / 4),
        np.bincount(coming.student, catalogue.trait("effect")[target])[coming.student] / load,
        np.bincount(coming.student, np.bincount(row, same, rows) > 0)[coming.student] / load,
        np.clip((days_away - 120) / 120, 0, 1),  # A holiday between terms is not time away.
    ]

    graded, priors = past.where(past.graded), catalogue.priors[target]
    grades = first_attempts(graded, catalogue_row[graded.course], coming.student, coming.term, priors)
    residuals = (grades - catalogue.mean) / catalogue.deviation - catalogue.trait("effect")[priors]
    edges, nodes = catalogue.peers.link(
        torch.tensor(grades, dtype=torch.float32), peer_features(residuals, None), torch.from_numpy(target), NEIGHBOURS
    )
    inputs = Inputs(
        sums.view(rows, SEMESTERS, len(SUMS)),
        torch.tensor(np.column_stack(context), dtype=torch.float32),
        edges,
        nodes,
        torch.tensor([catalogue.mean, catalogue.deviation, past.pass_mark]).repeat(rows, 1),
    )
    return inputs, SummedCells(row, semester, past.course[cell], amounts)


def _semesters(past: Transcripts) -> np.ndarray:
    """Return each cell's column in its student's matrix. Only terms that the student attended take one."""
    opens = (np.diff(past.student, prepend=-1) != 0) | (np.diff(past.term, prepend=-1) != 0)
    count = np.cumsum(opens)
    latest = count[np.searchsorted(past.student, past.student, side="right") - 1]
    return (SEMESTERS - 1 - (latest - count)).clip(min=0)


def _slots(catalogue: Catalogue, target: np.ndarray, course: np.ndarray) -> np.ndarray:
    """Return where each course stands among its target's prior courses, or -1."""
    width = len(catalogue.priors)
    rows, slots = np.nonzero(catalogue.priors >= 0)
    found = pd.Index(rows * width + catalogue.priors[rows, slots]).get_indexer(target * width + course)
    return np.append(slots, -1)[found]
