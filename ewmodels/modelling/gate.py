"""Decides whether a candidate may go live: it must beat the fallback, and be no worse than the live model."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Gate:
    """One measure of each contender, taken on the same held-out rows."""

    candidate: float
    fallback: float
    live: float | None
    noise: float
    """How far two fits to the same data differ. A candidate this close to the live model is no worse."""
    lower_is_better: bool = False
    proven: bool | None = None
    """Whether intervals show the candidate to be better than the fallback. With None, any lead will do."""

    @property
    def decidable(self) -> bool:
        """Say whether there were enough rows to measure every contender."""
        return not any(math.isnan(value) for value in (self.candidate, self.fallback, self.live or 0))

    @property
    def beats_fallback(self) -> bool:
        return self._lead_over(self.fallback) > 0 if self.proven is None else self.decidable and self.proven

    @property
    def passed(self) -> bool:
        return self.beats_fallback and (self.live is None or self._lead_over(self.live) >= -self.noise)

    def _lead_over(self, other: float) -> float:
        return float(other - self.candidate if self.lower_is_better else self.candidate - other)
