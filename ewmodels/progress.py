"""Sends messages and timed steps to `logging`. The command line shows them; a program decides for itself."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger("ewmodels")
log.addHandler(logging.NullHandler())
summary_log = log.getChild("summary")
"""Receives each line of a run's summary as soon as it is known."""


@dataclass(eq=False)
class Step:
    """A piece of work in progress. Its log records carry it as `step`, from which a handler can draw a bar."""

    activity: str
    parts: int | None
    parts_done: int = 0
    ended: bool = False

    def advance(self) -> None:
        self.parts_done += 1
        log.debug("%s: %d of %s", self.activity, self.parts_done, self.parts, extra={"step": self})


@contextmanager
def step(activity: str, parts: int | None = None) -> Iterator[Step]:
    """Log the start of a piece of work, and its duration once it is done."""
    current, started = Step(activity, parts), time.perf_counter()
    log.debug("%s", activity, extra={"step": current})
    try:
        yield current
    finally:
        current.ended = True
        log.debug("%s: ended", activity, extra={"step": current})
    log.info("%6.1f s  %s", time.perf_counter() - started, activity)
