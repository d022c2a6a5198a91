"""Keeps out writers on other machines, through a catalog that has no lock of its own.

Each run records a claim, with a deadline, in the properties of one table, and goes ahead only if it then sees no other.
The catalog puts those commits in order, so of two runs at least one sees the other.
"""

import hashlib
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ewmodels.errors import Busy
from ewmodels.warehouse.declaration import Column, Table

LEASES = Table("run_lock", "Has no rows. Its properties say which run may write.", (Column("unused", "int", "None."),))
PREFIX = "ewmodels.claim."
LEASE_SECONDS, RENEW_SECONDS = 300, 60
"""How long a claim outlasts a run that has died, and how often a live run renews it."""


class Lease:
    def __init__(self, iceberg: Any, lock_file: Path) -> None:
        self._iceberg, self._until = iceberg, 0.0
        # Only one process at a time holds this file's lock, so an earlier claim under the same name is a dead run's.
        place = (socket.gethostname(), lock_file, lock_file.stat().st_ino)
        self._key = PREFIX + hashlib.sha256(repr(place).encode()).hexdigest()[:16]

    @contextmanager
    def held(self) -> Iterator[None]:
        self._refuse_if_taken()
        done = threading.Event()
        renewing = threading.Thread(target=self._renew_until, args=(done,), daemon=True)
        try:
            self._claim()
            renewing.start()
            yield
        finally:
            done.set()
            with suppress(Exception):
                if renewing.is_alive():
                    renewing.join()
                self._iceberg.updateProperties().remove(self._key).commit()

    def refuse_if_lapsed(self) -> None:
        """Stop a run whose claim could not be renewed, a little before another may take over."""
        if time.time() > self._until - RENEW_SECONDS:
            raise Busy("This run lost touch with the catalog, so another may be writing now. Run the command again.")

    def _claim(self) -> None:
        until = time.time() + LEASE_SECONDS
        self._iceberg.updateProperties().set(self._key, str(int(until))).commit()
        self._refuse_if_taken()
        self._until = until

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(Exception):
                self.refuse_if_lapsed()
                self._claim()

    def _refuse_if_taken(self) -> None:
        self._iceberg.refresh()
        claims = {key: until for key, until in self._iceberg.properties().items() if key.startswith(PREFIX)}
        if any(key != self._key and int(until) > time.time() for key, until in claims.items()):
            raise Busy(
                "A run on another machine is writing to this warehouse. Try again when it has finished. If it was "
                f"killed, its claim lapses within {LEASE_SECONDS // 60} minutes."
            )
