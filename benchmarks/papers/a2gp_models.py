"""The A2GP paper's models, one for each course. Courses are the members of one batched network, and share no weight."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR
from torch import Tensor, nn

from ewmodels.grades.a2gp import layers
from ewmodels.grades.a2gp.catalogue import first_attempts
from ewmodels.grades.a2gp.peers import similarity
from ewmodels.grades.a2gp.transcripts import MOST_PRIOR_COURSES, Transcripts
from ewmodels.grades.contenders import Coming, Past

SEMESTERS = 10
HIDDEN, BATCH, STEPS, LEARNING_RATE = 16, 32, 500, 8e-4
FIT, VALIDATION, TEST = 1, 2, 3


@dataclass(frozen=True)
class Cohorts:
    """Each course's students, padded to one length. Test rows have no `value`."""

    courses: list[str]
    pass_mark: float
    matrix: Tensor  # [courses, students, semesters, L], NaN where a course was not taken.
    first: Tensor  # [courses, students, L]
    value: Tensor
    role: Tensor  # 0 for padding.

    @classmethod
    def build(cls, past: Past, coming: Coming, courses: list[str]) -> Cohorts:
        """`coming.cells` must be in the order of `courses`."""
        parts = []
        for code in courses:
            known, priors = past.transcripts, past.prior_courses.get(code, [])
            seen = earlier_takers(known) & (known.codes[known.course] == code)
            asked = coming.cells[coming.transcripts.codes[coming.transcripts.course[coming.cells]] == code]
            both = zip(
                _matrices(known, np.flatnonzero(seen), priors),
                _matrices(coming.transcripts, asked, priors),
                strict=True,
            )
            role = np.where(known.student[seen] % 5 == 0, VALIDATION, FIT)
            value = np.append(known.value[seen], np.full(len(asked), np.nan))
            parts.append((*map(np.concatenate, both), value, np.append(role, np.full(len(asked), TEST))))
        padded = [
            nn.utils.rnn.pad_sequence([torch.tensor(part).float() for part in column], True, padding)
            for column, padding in zip(zip(*parts, strict=True), (np.nan, np.nan, np.nan, 0), strict=True)
        ]
        used = int((~padded[0].isnan()).any(-1).flatten(0, 1).any(0).sum())
        return cls(courses, past.transcripts.pass_mark, padded[0][:, :, -max(used, 1) :], *padded[1:])

    def consistency(self) -> Tensor:
        rows = self.matrix.flatten(0, 1)
        sums = ((~rows.isnan()).sum(-1).float(), rows.nansum(-1), (rows**2).nansum(-1))
        return layers.consistency(*sums).unflatten(0, self.role.shape)

    def forecast(self, predicted: Tensor) -> pd.DataFrame:
        """Equation 20: at risk means a forecast under the pass mark."""
        grade = predicted[self.role == TEST].clamp(0, 1).numpy()
        return pd.DataFrame({"predicted": grade, "score": -grade, "flagged": grade < self.pass_mark})

    def mean(self) -> Tensor:
        return self.value.nanmean(1, keepdim=True)


def earlier_takers(transcripts: Transcripts) -> np.ndarray:
    """The graded cells whose student has a grade in an earlier term."""
    first = np.full(transcripts.students, len(transcripts.calendar.ids))
    np.minimum.at(first, transcripts.student[transcripts.graded], transcripts.term[transcripts.graded])
    return transcripts.graded & (transcripts.term > first[transcripts.student])


def _matrices(transcripts: Transcripts, cells: np.ndarray, priors: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Equations 2 and 13 for the student of each cell, from the terms before the cell's."""
    graded, student, term = transcripts.where(transcripts.graded), transcripts.student[cells], transcripts.term[cells]
    row, cell = graded.cells_of(student)
    slot, ago = pd.Index(priors).get_indexer(graded.codes)[graded.course[cell]], term[row] - graded.term[cell]
    kept = (slot >= 0) & (ago > 0) & (ago <= SEMESTERS)
    matrix = np.full((len(cells), SEMESTERS, MOST_PRIOR_COURSES), np.nan)
    matrix[row[kept], SEMESTERS - ago[kept], slot[kept]] = graded.value[cell[kept]]
    wanted = np.full((len(cells), MOST_PRIOR_COURSES), -1)
    wanted[:, : len(priors)] = pd.Index(graded.codes).get_indexer(priors)
    return matrix, first_attempts(graded, graded.course, student, term, wanted)


def _masked(grades: Tensor, pass_mark: float) -> Tensor:
    """A course not taken is marked, so that it cannot be read as a grade."""
    return torch.cat([4 * (grades - pass_mark).nan_to_num(), (~grades.isnan()).float()], dim=-1)


class PaperNetwork(nn.Module):
    def __init__(self, cohorts: Cohorts, parts: tuple[str, ...], weighted: bool) -> None:
        super().__init__()
        courses, width = len(cohorts.courses), 2 * MOST_PRIOR_COURSES
        self.parts = parts
        self.lstm = layers.LSTM(courses, width, HIDDEN)
        self.attention = layers.AttentionLSTM(courses, width, HIDDEN)
        self.gated = layers.ShortTermGatedLSTM(courses, width, HIDDEN)
        self.gcn = layers.PeerGCN(courses, width, HIDDEN)
        self.fusion = layers.WeightedFusion(courses, len(parts)) if weighted else None
        self.output = layers.Dense(courses, len(parts) * HIDDEN, 1)

        self.x, self.mean = _masked(cohorts.matrix, cohorts.pass_mark), cohorts.mean()
        self.means = 4 * (cohorts.matrix.nanmean(-1) - cohorts.pass_mark).nan_to_num()
        self.consistency = cohorts.consistency()
        # The paper's dense graph, over training and test students alike.
        adjacency = torch.stack([similarity(first, first[None]) for first in cohorts.first])
        adjacency.diagonal(dim1=1, dim2=2).fill_(1)
        scale = adjacency.sum(-1).rsqrt()
        self.graph = scale[:, :, None] * adjacency * scale[:, None]
        self.propagated = self.graph @ _masked(cohorts.first, cohorts.pass_mark)

    def forward(self, rows: Tensor) -> Tensor:
        at = (torch.arange(len(rows))[:, None], rows)
        x = self.x[at]
        present = torch.ones(x.shape[1:3], dtype=torch.bool)
        modules = {
            "lstm": lambda: self.lstm(x, present)[:, :, -1],
            "attention": lambda: self.attention(x, present),
            "gated": lambda: self.gated(x, present, self.means[at]),
            "gcn": lambda: self.gcn.second(self.graph[at] @ self.gcn.first(self.propagated).relu()).relu(),
        }
        parts = [modules[name]() for name in self.parts]
        fused = self.fusion(parts, self.consistency[at]) if self.fusion else torch.cat(parts, dim=-1)
        return self.mean + self.output(fused)[..., 0] / 4


def network(cohorts: Cohorts, parts: tuple[str, ...], weighted: bool = False) -> pd.DataFrame:
    """Each course keeps the forecasts of the step at which its validation error was least."""
    torch.manual_seed(0)
    model = PaperNetwork(cohorts, parts, weighted)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    everyone = torch.arange(cohorts.role.shape[1]).expand_as(cohorts.role)
    least, best = torch.full((len(everyone), 1), torch.inf), cohorts.mean().expand_as(cohorts.role)
    for step in range(1, STEPS + 1):
        rows = torch.multinomial((cohorts.role == FIT).float(), BATCH, replacement=True)
        optimiser.zero_grad()
        ((model(rows) - cohorts.value.gather(1, rows)) ** 2).mean(1).sum().backward()
        optimiser.step()
        if step % 25 == 0:
            with torch.no_grad():
                predicted = model(everyone)
            error = ((predicted - cohorts.value) ** 2).where(cohorts.role == VALIDATION, 0).sum(1, keepdim=True)
            least, best = least.minimum(error), predicted.where(error <= least, best)
    return cohorts.forecast(best)


def course_mean(cohorts: Cohorts) -> pd.DataFrame:
    return cohorts.forecast(cohorts.mean().expand_as(cohorts.role))


def svm(cohorts: Cohorts) -> pd.DataFrame:
    features, predicted = _masked(cohorts.first, cohorts.pass_mark), torch.zeros_like(cohorts.value)
    for course, known in enumerate(~cohorts.value.isnan()):
        model = SVR(C=0.3).fit(features[course, known].numpy(), cohorts.value[course, known].numpy())
        predicted[course] = torch.tensor(model.predict(features[course].numpy()))
    return cohorts.forecast(predicted)


def logistic_regression(cohorts: Cohorts) -> pd.DataFrame:
    """Of the grade on 0-1: each row is a success with the grade's weight, and a failure with the rest."""
    features, predicted = _masked(cohorts.first, cohorts.pass_mark), torch.zeros_like(cohorts.value)
    for course, known in enumerate(~cohorts.value.isnan()):
        x, value = features[course, known].numpy(), cohorts.value[course, known].numpy()
        model = LogisticRegression().fit(np.vstack([x, x]), np.repeat([1, 0], len(x)), np.append(value, 1 - value))
        predicted[course] = torch.tensor(model.predict_proba(features[course].numpy())[:, 1])
    return cohorts.forecast(predicted)
