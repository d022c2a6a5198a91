"""Progress lines, on standard error so that results can be piped."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def step(message: str) -> Iterator[None]:
    """Report a piece of work with its duration once it is done."""
    started = time.perf_counter()
    yield
    say(f"{time.perf_counter() - started:6.1f} s  {message}")
