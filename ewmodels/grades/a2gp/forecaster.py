"""Forecasts a term's registrations with a trained model, and converts the model to and from its stored form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp import provisional
from ewmodels.grades.a2gp.blend import Blend
from ewmodels.grades.a2gp.calibration import Calibration, MedianCurve
from ewmodels.grades.a2gp.catalogue import Catalogue
from ewmodels.grades.a2gp.inputs import Inputs, SummedCells, encode
from ewmodels.grades.a2gp.network import Network
from ewmodels.grades.a2gp.transcripts import Transcripts
from ewmodels.grades.a2gp.withdrawals import Withdrawals

NAMED_COURSES = 3
_STUDENTS_AT_ONCE = 1000


class GradeModel(Protocol):
    """The interface that A2GP and the plain baseline share."""

    @property
    def calibration(self) -> Calibration: ...

    @property
    def withdrawals(self) -> Withdrawals | None: ...

    def uncalibrated(self, past: Transcripts, coming: Transcripts, explain: bool) -> pd.DataFrame: ...


def forecast(model: GradeModel, transcripts: Transcripts, term: int, explain: bool = False) -> pd.DataFrame:
    """Forecast each registration of `term`, on 0-1, indexed by its cell. That term's results are never read."""
    return model.calibration.apply(uncalibrated_forecast(model, transcripts, term, explain))


def uncalibrated_forecast(
    model: GradeModel, transcripts: Transcripts, term: int, explain: bool = False
) -> pd.DataFrame:
    registered = transcripts.term == term
    past, coming = transcripts.before(term), transcripts.where(registered)
    graded, pending = (
        np.bincount(past.student[marked], minlength=past.students)[coming.student] > 0
        for marked in (past.graded, past.result == Result.PENDING)
    )
    return (
        model.uncalibrated(past, coming, explain)
        .assign(
            student=coming.student,
            course_code=coming.codes[coming.course],
            withdrawal_probability=model.withdrawals(past, coming) if model.withdrawals else np.nan,
            history=np.select([~graded, pending], ["none", "waiting"], "complete"),
        )
        .set_axis(np.flatnonzero(registered))
    )


def method_names(name: str, new_student: np.ndarray, new_course: np.ndarray) -> np.ndarray:
    suffixes = ("", "-new-student", "-new-course", "-new-student-and-course")
    return np.array([name + suffix for suffix in suffixes], dtype=object)[new_student + 2 * new_course]


def largest_effects(
    coming: Transcripts, row: np.ndarray, course: np.ndarray, effect: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's courses with the largest effects (-1 for none), and those effects.

    A retake's attempts add up.
    """
    keys, of_cell = np.unique(row * len(coming.codes) + course, return_inverse=True)
    row, course = np.divmod(keys, len(coming.codes))
    effect = np.bincount(of_cell, effect, len(keys))
    size = np.abs(effect).round(4)  # So that the last bits, which vary with the batch, do not settle a tie.
    order = np.lexsort((-size, row))
    place = np.arange(len(row)) - np.searchsorted(row, row)
    kept = (place < NAMED_COURSES) & (size[order] > 0)
    courses, effects = np.full((len(coming), NAMED_COURSES), -1), np.full((len(coming), NAMED_COURSES), np.nan)
    courses[row[kept], place[kept]], effects[row[kept], place[kept]] = course[order[kept]], effect[order[kept]]
    return courses, effects


def name_courses(coming: Transcripts, row: np.ndarray, course: np.ndarray, effect: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `prior_course_N` and `prior_effect_N` columns: the courses that moved each forecast most."""
    courses, effects = largest_effects(coming, row, course, effect)
    codes = np.append(coming.codes, np.array([None]))[courses]
    return {
        f"prior_{name}_{place + 1}": table[:, place]
        for place in range(NAMED_COURSES)
        for name, table in (("course", codes), ("effect", effects))
    }


@dataclass(frozen=True)
class Forecaster:
    catalogue: Catalogue
    network: Network
    curve: MedianCurve
    calibration: Calibration
    blend: Blend = field(default_factory=Blend)
    withdrawals: Withdrawals | None = None  # A model of format 1 has none.

    def uncalibrated(self, past: Transcripts, coming: Transcripts, explain: bool) -> pd.DataFrame:
        block = np.cumsum(np.diff(coming.student, prepend=-1) != 0) // _STUDENTS_AT_ONCE
        blocks = (coming.where(block == number) for number in range(block.max(initial=0) + 1))
        return pd.concat([self._score(past, part, explain) for part in blocks], ignore_index=True)

    def _score(self, past: Transcripts, coming: Transcripts, explain: bool) -> pd.DataFrame:
        inputs, sources = encode(self.catalogue, past, coming)
        with torch.set_grad_enabled(explain):
            sums = inputs.sums.requires_grad_(explain)
            outputs = self.network.eval()(replace(inputs, sums=sums))
            median = outputs.median.mean(0)
        named = {
            "predicted": outputs.median,
            "low": outputs.low,
            "high": outputs.high,
            "fail_logit": outputs.fail_logit,
        }
        columns = {name: members.detach().mean(0).double().numpy() for name, members in named.items()}
        alone = self.curve(columns["predicted"])
        predicted = self.blend("grade", alone, inputs)
        columns |= {
            "predicted": predicted,
            "low": np.minimum(columns["low"], alone) + (predicted - alone),
            "high": np.maximum(columns["high"], alone) + (predicted - alone),
            "fail_logit": self.blend("failing", columns["fail_logit"], inputs),
        }
        running, graded = (inputs.total(name).detach().numpy() for name in ("provisional", "graded"))
        columns["provisional_courses"] = np.rint(running / provisional.WEIGHT).astype(np.int32)
        new_course = self.catalogue.trait("novelty")[self.catalogue.rows(coming.codes)[coming.course]] == 1
        columns["method"] = method_names("a2gp", graded - running < 0.5, new_course)
        if explain:
            # The gradient shortlists the courses in one pass; leaving each out then measures it.
            (slope,) = torch.autograd.grad(median.sum(), sums)
            guess = (slope[sources.row, sources.semester] * sources.amounts).sum(1).numpy()
            courses, _ = largest_effects(coming, sources.row, sources.course, guess)
            effects = np.column_stack([predicted.clip(0, 1) - self._without(inputs, sources, one) for one in courses.T])
            named_at = np.nonzero(courses >= 0)
            columns |= name_courses(coming, named_at[0], courses[named_at], effects[named_at])
        return pd.DataFrame(columns)

    @torch.no_grad()
    def _without(self, inputs: Inputs, sources: SummedCells, course: np.ndarray) -> np.ndarray:
        """Return each row's forecast with one course taken out of its sums. Its peers and its term's load stay."""
        cells = torch.from_numpy(sources.course == course[sources.row])
        at = (torch.from_numpy(sources.row)[cells], torch.from_numpy(sources.semester)[cells])
        fewer = replace(inputs, sums=inputs.sums.index_put(at, -sources.amounts[cells], accumulate=True))
        return self.blend("grade", self.curve(self.network(fewer).median.mean(0).double().numpy()), fewer).clip(0, 1)

    def state(self) -> tuple[dict, dict[str, Tensor]]:
        """Return the model's facts for JSON and its tensors for safetensors. Neither holds a student id."""
        catalogue, tensors = self.catalogue.state()
        shape = {name: getattr(self.network, name) for name in ("members", "hidden", "dropout", "noise", "described")}
        weights = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        mixes, trees = self.blend.state()
        facts: dict = {"catalogue": catalogue, "network": shape, "blend": mixes, "curve": asdict(self.curve)}
        facts |= {"calibration": asdict(self.calibration), "withdrawals": self.withdrawals and asdict(self.withdrawals)}
        return facts, tensors | weights | trees

    @classmethod
    def from_state(cls, facts: dict, tensors: Mapping[str, Tensor]) -> Self:
        network = Network(**facts["network"])
        network.load_state_dict({name: tensors[f"network.{name}"] for name in network.state_dict()})
        catalogue = Catalogue.from_state(facts["catalogue"], tensors)
        curve, calibration = MedianCurve(**facts["curve"]), Calibration(**facts["calibration"])
        withdrawals = Withdrawals(**facts["withdrawals"]) if facts.get("withdrawals") else None
        return cls(catalogue, network, curve, calibration, Blend.from_state(facts.get("blend"), tensors), withdrawals)
