"""Defines the settings for how course risk is learned, scored and flagged."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from ewmodels.settings.factors import FACTORS, Factor
from ewmodels.settings.section import Section
from ewmodels.settings.spelling import plain_name

MOST_SIGNALS = 30
_DEMOGRAPHICS = {"age", "disability", "ethnicity", "gender", "nationality", "race", "religion", "sex"}
_USUAL_FACTORS: dict[Factor, str] = {
    "history": "entry|admission|prior|previous|school",
    "regularity": "attend|absen",
    "contact": "alert|referral|advis|tutor",
    "scores": "grade|midterm|score|exam|quiz",
}


class RiskSettings(Section):
    inputs: Literal["extended", "paper"] = Field(
        "extended", description='"paper" trains CR-NODE as published; "extended" is more accurate and scores everyone.'
    )
    starter: bool = Field(
        True,
        description="Until your own model is live, the shipped CR-NODE scores, and training starts from it. "
        "With false, a plain rule scores and training starts from nothing.",
    )
    signals: list[str] = Field(
        [],
        max_length=MOST_SIGNALS,
        description='The names in the table `signals` that a model may learn from, such as ["attendance"].',
    )
    signals_known_at_entry: list[str] = Field(
        [], description="Those of them that were known when the student entered, and so need no `known_at`."
    )
    signal_factors: dict[str, Factor] = Field(
        {},
        description='The factor under which reasons count a signal, such as {attendance = "regularity"}: one of '
        f"{', '.join(FACTORS)}. By default it is judged from the name.",
    )
    pass_mark: float = Field(
        70,
        ge=0,
        le=100,
        description="A `final_score` under this fails, where no grade or outcome says otherwise. "
        "Unset, it is the percentage that passes on the scale in [grades], or 70 if that scale does not say.",
    )
    capacity: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of enrolments that advisers can reach, which is then the share flagged. "
        "Unset, the threshold comes from the model's validation rows.",
    )
    marking_delay_days: int = Field(
        0, ge=0, le=365, description="Days until a student sees a score that has no `posted_at`."
    )
    max_training_rows: int = Field(
        200_000, ge=100, description="Past this many enrolment-weeks, training samples them in Spark."
    )
    plausible_fail_rate: tuple[float, float] = Field(
        (0.01, 0.8), description="Training refuses a term whose share of failures and withdrawals lies outside this."
    )
    seed: int = Field(42, ge=0, description="The same seed and data give the same model.")

    @model_validator(mode="after")
    def _signals_are_usable(self) -> Self:
        listed = [plain_name(name) for name in self.signals]
        for name, plain in zip(self.signals, listed, strict=True):
            if not plain or listed.count(plain) > 1:
                raise ValueError(f"`signals` must list each name once, and {name!r} is empty or repeated")
            if plain in _DEMOGRAPHICS:
                raise ValueError(f"{name!r} cannot be in `signals`: demographics are for audits, and never inputs")
        for setting in ("signals_known_at_entry", "signal_factors"):
            if unlisted := [name for name in getattr(self, setting) if name not in self.signals]:
                raise ValueError(f"`{setting}` names {unlisted[0]!r}. Add it to `signals`, spelled the same")
        return self

    @property
    def factor_by_signal(self) -> dict[str, str]:
        """Each listed signal, in order, with its factor."""
        return {name: self.signal_factors.get(name) or self._usual_factor(name) for name in self.signals}

    def _usual_factor(self, name: str) -> Factor:
        found = (factor for factor, words in _USUAL_FACTORS.items() if re.search(words, name.lower()))
        return "history" if name in self.signals_known_at_entry else next(found, "history")
