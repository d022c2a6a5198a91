"""Measures a block of code, or a command run as a user would run it. Linux only."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The most that the command, its JVM and its workers held at once."""

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.gigabytes:.1f} GB"


SECONDS: dict[str, float] = {}


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    SECONDS[name] = time.perf_counter() - started


def measured(*command: object, **options: Any) -> Cost:
    started, peak, last = time.perf_counter(), 0, 0
    with subprocess.Popen(list(map(str, command)), stdout=sys.stderr, **options) as process:
        while process.returncode is None:
            # A level must last for two samples: while the JVM spawns a program, its memory shows twice.
            now = _resident_kilobytes(process.pid)
            peak, last = max(peak, min(now, last)), now
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        sys.exit(process.returncode)
    return Cost(time.perf_counter() - started, peak * 1024 / 1e9)


def ew(site: Path, *arguments: object) -> Cost:
    return measured(Path(sys.executable).with_name("ew"), "--config", site, *arguments)


def module(name: str, *arguments: object) -> Cost:
    """In a process of its own, so that nothing is warm."""
    return measured(sys.executable, "-m", f"benchmarks.{name}", *arguments)


def _resident_kilobytes(pid: int) -> int:
    with contextlib.suppress(OSError, IndexError):  # It may end while it is being read.
        process = Path(f"/proc/{pid}")
        own = int((process / "status").read_text().split("VmRSS:")[1].split()[0])
        children = [int(child) for file in process.glob("task/*/children") for child in file.read_text().split()]
        return own + sum(map(_resident_kilobytes, children))
    return 0
