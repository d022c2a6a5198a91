"""Defines the settings for how course risk is learned, scored and flagged."""

from typing import Literal

from pydantic import Field

from ewmodels.settings.section import Section


class RiskSettings(Section):
    inputs: Literal["extended", "paper"] = Field(
        "extended", description='"paper" trains CR-NODE as published; "extended" is more accurate and scores everyone.'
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
