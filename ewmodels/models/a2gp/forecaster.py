"""A trained model: forecasts for a term's registrations, and the form in which it is stored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ewmodels.models.a2gp.calibration import Calibration, MedianCurve
from ewmodels.models.a2gp.catalogue import Catalogue
from ewmodels.models.a2gp.inputs import encode
from ewmodels.models.a2gp.network import Network
from ewmodels.models.a2gp.transcripts import Result, Transcripts

NAMED_COURSES = 3
_STUDENTS_AT_ONCE = 1000


class Forecasts(Protocol):
    """What A2GP and the plain baseline both do."""

    @property
    def calibration(self) -> Calibration: ...

    def uncalibrated(self, past: Transcripts, coming: Transcripts, explain: bool) -> pd.DataFrame: ...


def forecast(model: Forecasts, transcripts: Transcripts, term: int, explain: bool = False) -> pd.DataFrame:
    """A row for each registration of `term`, on 0-1, indexed by its cell. That term's results are never read."""
    return model.calibration.apply(uncalibrated_forecast(model, transcripts, term, explain))


def uncalibrated_forecast(model: Forecasts, transcripts: Transcripts, term: int, explain: bool = False) -> pd.DataFrame:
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
            history=np.select([~graded, pending], ["none", "waiting"], "complete"),
        )
        .set_axis(np.flatnonzero(registered))
    )


def method_names(name: str, new_student: np.ndarray, new_course: np.ndarray) -> np.ndarray:
    suffixes = ("", "-new-student", "-new-course", "-new-student-and-course")
    return np.array([name + suffix for suffix in suffixes], dtype=object)[new_student + 2 * new_course]


def name_courses(coming: Transcripts, row: np.ndarray, course: np.ndarray, effect: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's courses with the largest effects, as columns. The attempts of a retaken course add up."""
    keys, of_cell = np.unique(row * len(coming.codes) + course, return_inverse=True)
    row, course = np.divmod(keys, len(coming.codes))
    effect = np.bincount(of_cell, effect, len(keys))
    size = np.abs(effect).round(4)  # So that the last bits, which vary with the batch, do not settle a tie.
    order = np.lexsort((-size, row))
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    columns: dict[str, np.ndarray] = {}
    for place in range(NAMED_COURSES):
        chosen = order[(rank == place) & (size[order] > 0)]
        codes, effects = np.full(len(coming), None, dtype=object), np.full(len(coming), np.nan)
        codes[row[chosen]], effects[row[chosen]] = coming.codes[course[chosen]], effect[chosen]
        columns |= {f"prior_course_{place + 1}": codes, f"prior_effect_{place + 1}": effects}
    return columns


@dataclass(frozen=True)
class Forecaster:
    catalogue: Catalogue
    network: Network
    curve: MedianCurve
    calibration: Calibration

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
        stated, predicted = columns["predicted"], self.curve(columns["predicted"])
        columns |= {
            "predicted": predicted,
            "low": np.minimum(columns["low"], predicted),
            "high": np.maximum(columns["high"], predicted),
        }
        new_course = self.catalogue.trait("novelty")[self.catalogue.rows(coming.codes)[coming.course]] == 1
        columns["method"] = method_names("a2gp", inputs.total("graded").detach().numpy() == 0, new_course)
        if explain:
            # To first order, how far the forecast would move back if the cell were left out of the sums.
            (slope,) = torch.autograd.grad(median.sum(), sums)
            effect = (slope[sources.row, sources.semester] * sources.amounts).sum(1).numpy()
            effect = predicted[sources.row] - self.curve(stated[sources.row] - effect)
            columns |= name_courses(coming, sources.row, sources.course, effect)
        return pd.DataFrame(columns)

    def state(self) -> tuple[dict, dict[str, Tensor]]:
        """What JSON and safetensors store. Neither holds a student id."""
        catalogue, tensors = self.catalogue.state()
        shape = {name: getattr(self.network, name) for name in ("members", "hidden", "dropout", "noise")}
        weights = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        corrections = {"curve": asdict(self.curve), "calibration": asdict(self.calibration)}
        return {"catalogue": catalogue, "network": shape, **corrections}, tensors | weights

    @classmethod
    def from_state(cls, facts: dict, tensors: Mapping[str, Tensor]) -> Self:
        network = Network(**facts["network"])
        network.load_state_dict({name: tensors[f"network.{name}"] for name in network.state_dict()})
        catalogue = Catalogue.from_state(facts["catalogue"], tensors)
        return cls(catalogue, network, MedianCurve(**facts["curve"]), Calibration(**facts["calibration"]))
