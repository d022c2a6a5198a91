"""Shows the log on the command line: summaries on standard output, and all else on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ewmodels.progress import Step, log, summary_log

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


@contextmanager
def showing_messages() -> Iterator[None]:
    handler, level = _Lines(), log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


class _Lines(logging.Handler):
    """Prints each message as a plain line. On a terminal, each running step also has a progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._bars = _Bars() if sys.stderr.isatty() else None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.INFO:
            lead = f"{record.levelname.capitalize()}: " * (record.levelno >= logging.WARNING)
            stream = sys.stdout if record.name == summary_log.name else sys.stderr
            print(lead + record.getMessage(), file=stream, flush=True)
        elif self._bars and (step := getattr(record, "step", None)):
            self._bars.show(step)


class _Bars:
    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._tasks: dict[Step, TaskID] = {}

    def show(self, step: Step) -> None:
        progress = self._progress = self._progress or _start_progress()
        if step not in self._tasks:
            self._tasks[step] = progress.add_task(step.activity, total=step.parts)
        progress.update(self._tasks[step], completed=step.parts_done)
        if step.ended:
            progress.remove_task(self._tasks.pop(step))
        if not self._tasks:
            progress.stop()
            self._progress = None


def _start_progress() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    progress = Progress(
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        console=Console(file=sys.stderr, markup=False, highlight=False),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    )
    progress.start()
    return progress
