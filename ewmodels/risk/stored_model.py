"""Describes a risk model as it travels to the workers. The driver never imports torch to score."""

from dataclasses import dataclass
from typing import Any

from ewmodels.risk import rule
from ewmodels.risk.inputs import PAPER_DAY

STARTER = "starter"
"""What the shipped model's version begins with."""
WITHOUT_LEVEL = f"coalesce(model_version like '{STARTER}%' and not calibrated, false)"
"""SQL that is true of a score whose level is only nominal. Such scores are never added up."""


@dataclass(frozen=True)
class StoredModel:
    """A model's version, config and weights. With no version, it is the rule."""

    version: str | None = None
    config: dict[str, Any] | None = None
    weights: bytes = b""

    @property
    def is_starter(self) -> bool:
        return (self.version or "").startswith(STARTER)

    @property
    def thresholds(self) -> dict[str, float]:
        return self.config["thresholds"] if self.config else rule.THRESHOLDS

    @property
    def knows_clicks(self) -> bool:
        return self.config["knows_clicks"] if self.config else True

    @property
    def calibrated_where(self) -> str:
        """SQL over the inputs that says whether a row's risk may be read as a probability."""
        if not self.config:
            return "false"
        if self.is_starter:
            return "expected_fail_rate is not null"
        return f"day_of_course >= {PAPER_DAY}" if self.config["scaling"]["input_set"] == "paper" else "true"
