"""Sets how often each kind of untidiness occurs. The rates are plausible guesses, not measurements."""

from dataclasses import dataclass

import numpy as np

RATES = {
    # Of enrolments.
    "drop before the start": 0.03,
    "drop within add/drop": 0.03,
    "late add": 0.03,
    "reinstatement": 0.015,
    # Of the enrolments in a first section whose course has a second.
    "section change": 0.05,
    # Of those who failed or withdrew.
    "retake in the second half": 0.3,
    "retake in a short session": 0.08,
    # Of final grades, and of those that just failed.
    "correction": 0.005,
    "correction of a near miss": 0.08,
    # Of course codes.
    "half-term course": 0.06,
    "second section": 0.12,
    "lab": 0.12,
    # Of offerings.
    "copied course": 0.1,
    "practice work": 0.25,
    "group work": 0.1,
    "access ends with the course": 0.12,
    "access ends after grading": 0.08,
    "year-long term": 0.08,
    "open-ended term": 0.04,
    "default end date": 0.25,
    # Of quizzes, of students' online work, and of terms.
    "essay question": 0.2,
    "lifted deadline": 0.005,
    "outage": 0.5,
}


@dataclass(frozen=True)
class Untidiness:
    scale: float
    """What multiplies each event's odds, so that 0 makes a tidy college and no scale makes an event certain."""
    rng: np.random.Generator
    """A stream of its own, so that a tidy college does not depend on what is drawn here."""

    def strikes(self, kind: str, count: int) -> np.ndarray:
        """Return to which of `count` cases this kind of untidiness happens."""
        odds = self.scale * RATES[kind] / (1 - RATES[kind])
        return self.rng.random(count) < odds / (1 + odds)
