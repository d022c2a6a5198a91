"""Recognises erased students by keyed hashes of their ids, so that no id need be kept, or appear in a query plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ewmodels.errors import UserError
from ewmodels.privacy.tables import ERASURES, ID_COLUMNS, RAW_COLUMN
from ewmodels.runs.run import Run
from ewmodels.settings.secret import key_for, keyed_hash
from ewmodels.settings.serving import KEY_VARIABLE

# A raw row is cut into whole fields, and again into words, since an id may hold a space or sit inside an address.
_SEPARATORS = (r'\\[trn]|["\\,;|\t\r\n]', r"\\[trn]|[^\p{L}\p{N}_.-]", r"\\[trn]|[^\p{L}\p{N}]")


@dataclass(frozen=True)
class ErasedStudents:
    key: bytes = b""
    records: Sequence[Mapping[str, Any]] = ()
    """Rows of `erasures`."""

    @property
    def key_id(self) -> str:
        return keyed_hash(self.key, "key id")[:16]

    def hash(self, kind: str, value: str) -> str:
        return keyed_hash(self.key, f"{kind}:{value}")

    def named_in(self, columns: Sequence[str]) -> str | None:
        """Return SQL that is true of a row naming an erased student, and never null.

        Return None if no row with these columns could name one.
        """
        tests = [self._is(kind, kind) for kind in ID_COLUMNS if kind in columns]
        if "student_id" in columns:
            # An id that was erased as 1001.0 is now read as 1001.
            tests.append(self._is("student_id", "(student_id || '.0')"))
        if RAW_COLUMN in columns and (is_student := self._is("student_id", "trim(part)")):
            parts = ", ".join(f"split({RAW_COLUMN}, r'{pattern}')" for pattern in _SEPARATORS)
            tests.append(f"exists(concat({parts}), part -> {is_student})")
        return f"coalesce({' OR '.join(filter(None, tests))}, false)" if any(tests) else None

    def bucket(self, value: str) -> str:
        """Return SQL for a hash that costs a small fraction of the HMAC, and rules out nearly every other id."""
        return f"int(xxhash64('{keyed_hash(self.key, 'bucket')[:16]}', string({value})) & 65535)"

    def _is(self, kind: str, value: str) -> str | None:
        if not (records := [record for record in self.records if record["id_kind"] == kind]):
            return None
        # RFC 2104. Spark has SHA-256 and no HMAC.
        inner, outer = (bytes(byte ^ pad for byte in self.key.ljust(64, b"\0")).hex() for pad in (0x36, 0x5C))
        digest = f"sha2(concat(X'{outer}', unhex(sha2(concat(X'{inner}', binary('{kind}:' || {value})), 256))), 256)"
        buckets = ", ".join(str(record["id_bucket"]) for record in records)
        hashes = ", ".join(f"'{bytes.fromhex(record['id_hash']).hex()}'" for record in records)
        return f"({self.bucket(value)} IN ({buckets}) AND {digest} IN ({hashes}))"


def erased_students(run: Run, erasing: bool = False) -> ErasedStudents:
    """Load the record of erased students.

    Refuse to go on without the key that earlier erasures used, since they could not be honoured.
    """
    records = run.warehouse.read(ERASURES).toArrow().to_pylist() if run.warehouse.count(ERASURES) else []
    if not records and not erasing:
        return ErasedStudents()
    erased = ErasedStudents(key_for(run.settings, "erasure", create=not records) or b"", records)
    if any(record["key_id"] != erased.key_id for record in records):
        raise UserError(
            f"Students were erased with a key that is not in {run.settings.privacy.key_file} or ${KEY_VARIABLE}, "
            "so they could not be kept out. Restore that key."
        )
    if not erasing and any(record["finished_at"] is None for record in records):
        run.warn("An erasure was interrupted. Run `ew erase` for that student again to finish it.")
    return erased
