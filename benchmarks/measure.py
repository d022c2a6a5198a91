"""Runs a command as a user would, and measures it. Linux only."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The most that the command, its JVM and its workers held at once."""


def measured(*command: object) -> Cost:
    started, peak, last = time.perf_counter(), 0, 0
    with subprocess.Popen(list(map(str, command)), stdout=sys.stderr) as process:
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


def _resident_kilobytes(pid: int) -> int:
    with contextlib.suppress(OSError, IndexError):  # It may end while it is being read.
        process = Path(f"/proc/{pid}")
        own = int((process / "status").read_text().split("VmRSS:")[1].split()[0])
        children = [int(child) for file in process.glob("task/*/children") for child in file.read_text().split()]
        return own + sum(map(_resident_kilobytes, children))
    return 0
