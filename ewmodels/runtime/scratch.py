"""Keeps the folders that hold students' rows for a while private, and removes them however the process ends."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

MARK = ".ewmodels-scratch"
"""A file in each such folder, which its process keeps locked."""
# The pipe closes when this process dies. The JVM outlives it by a moment, and may write once more.
WATCH = 'read _ || { rm -rf -- "$0"; sleep 3; rm -rf -- "$0"; }'


class Scratch:
    """A private folder. It goes at the end of a `with` block, or when nothing refers to it, or with the process."""

    def __init__(self, folder: Path) -> None:
        """Take charge of a folder that exists. This also removes any beside it that a power cut left behind."""
        self.path = folder
        folder.chmod(0o700)
        _sweep(folder.parent)
        mark = (folder / f"{MARK}.new").open("w")
        fcntl.flock(mark, fcntl.LOCK_EX)
        Path(mark.name).rename(folder / MARK)
        # In a session of its own, the watcher survives a kill of the whole process group.
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", WATCH, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        self._remove = weakref.finalize(self, _remove, folder, mark, watcher)

    @classmethod
    def new(cls, parent: Path | None = None) -> Self:
        """Make a folder in `parent`, or else in the system's temporary folder."""
        return cls(Path(tempfile.mkdtemp(prefix=".ew-" if parent else "ew-", dir=parent)))

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self._remove()


def _remove(folder: Path, mark: IO[str], watcher: subprocess.Popen) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    watcher.communicate(b"\n")
    mark.close()


def _sweep(parent: Path) -> None:
    for mark in parent.glob(f"*/{MARK}"):
        with suppress(OSError), mark.open("r+") as opened:
            fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if mark.parent.lstat().st_uid == os.getuid():
                shutil.rmtree(mark.parent)
