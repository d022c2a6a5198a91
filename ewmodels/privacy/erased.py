"""Recognises erased students by keyed hashes of their ids, so that no id need be kept, or appear in a query plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.ingest.reading.parsing import SHIFTED
from ewmodels.privacy.tables import ERASURES, FORMER
from ewmodels.runs.run import Run
from ewmodels.settings.secret import key_for, keyed_hash
from ewmodels.settings.serving import KEY_VARIABLE

type Record = Mapping[str, Any]
"""A row of `erasures`."""

# A raw row is cut into whole fields, and again into words, since an id may hold a space or sit inside an address.
_SEPARATORS = (r'\\[trn]|["\\,;|\t\r\n]', r"\\[trn]|[^\p{L}\p{N}_.-]", r"\\[trn]|[^\p{L}\p{N}]")
TELLING_LENGTH = 5
"""The length from which an id is unlikely to be a score, a year or a part of a date."""
_KEY_VIEW = "ewmodels_erasure_key"
_KEY = f"(SELECT parts FROM {_KEY_VIEW})"


@dataclass(frozen=True)
class ErasedStudents:
    spark: SparkSession
    key: bytes = b""
    records: Sequence[Record] = ()

    @property
    def key_id(self) -> str:
        return keyed_hash(self.key, "key id")[:16]

    def hash(self, kind: str, value: str) -> str:
        return keyed_hash(self.key, f"{_column(kind)}:{value}")

    def buckets(self, values: Sequence[str]) -> list[int]:
        rows = self.spark.createDataFrame(pa.table({"value": values})).crossJoin(self._key_parts)
        found = {row[0]: row[1] for row in rows.selectExpr("value", _bucket("value", "parts")).collect()}
        return [found[value] for value in values]

    def named_in(self, columns: Sequence[str], former_ids: bool = True) -> str | None:
        """Return SQL that is true of a row whose id columns name an erased student, and never null.

        Return None if no row with these columns could name one.
        """
        kinds = ("student_id", FORMER) if former_ids else ("student_id",)
        # An id that was erased as 1001.0 is now read as 1001.
        values = ("student_id", "(student_id || '.0')") if "student_id" in columns else ()
        tests = [self.is_id(value, kinds) for value in values]
        tests += [self.is_id("lms_user", ("lms_user",))] if "lms_user" in columns else []
        return f"coalesce({' OR '.join(filter(None, tests))}, false)" if any(tests) else None

    def with_mentions(self, quarantined: DataFrame, students: DataFrame) -> DataFrame:
        """Add `erased`, which says whether a quarantined row is an erased student's. `students` has the known ids.

        A row's `student_id` says whose it is. Its text is searched only if that is empty or its cells are out of
        place, and for a short id only if the row is no other student's.
        """
        if not (is_student := self.is_id("trim(part)", ("student_id", FORMER), "parts")):
            return quarantined.withColumn("erased", F.lit(False))
        pieces = ", ".join(f"split(record, r'{pattern}')" for pattern in _SEPARATORS)
        found = F.expr(f"filter(concat({pieces}), part -> {is_student})")
        garbled = (F.col("problem") == SHIFTED) | F.col("problem").endswith(" is not JSON")
        telling = F.exists(found, lambda part: F.length(F.trim(part)) >= TELLING_LENGTH)
        mentioned = (telling & (garbled | F.isnull("student_id"))) | (garbled & F.isnull("known") & (F.size(found) > 0))
        erased = F.expr(str(self.named_in(["student_id"]))) | F.coalesce(mentioned, F.lit(False))
        known = students.selectExpr("student_id", "true as known").distinct()
        rows = quarantined.join(known, "student_id", "left").crossJoin(F.broadcast(self._key_parts))
        return rows.select(*quarantined.columns, erased.alias("erased"))

    def is_id(self, value: str, kinds: Sequence[str], key: str = _KEY) -> str | None:
        """Return SQL that is true if `value` is an erased id of one of these kinds, or None if there is no such id."""
        if not (records := [record for record in self.records if record["id_kind"] in kinds]):
            return None
        assert self._key_parts
        # RFC 2104. Spark has SHA-256 and no HMAC.
        inner = f"sha2(concat({key}.inner, binary('{_column(kinds[0])}:' || {value})), 256)"
        digest = f"sha2(concat({key}.outer, unhex({inner})), 256)"
        buckets = ", ".join(str(record["id_bucket"]) for record in records)
        hashes = ", ".join(f"'{bytes.fromhex(record['id_hash']).hex()}'" for record in records)
        return f"({_bucket(value, key)} IN ({buckets}) AND {digest} IN ({hashes}))"

    @cached_property
    def _key_parts(self) -> DataFrame:
        """The key as one row of data. Unlike a literal, data is in no query plan, and so in no log."""
        inner, outer = (bytes(byte ^ pad for byte in self.key.ljust(64, b"\0")) for pad in (0x36, 0x5C))
        parts = {"inner": inner, "outer": outer, "salt": keyed_hash(self.key, "bucket")[:16]}
        rows = self.spark.createDataFrame(pa.table({"parts": [parts]}))
        rows.createOrReplaceTempView(_KEY_VIEW)
        return rows


def erased_students(run: Run, erasing: bool = False) -> ErasedStudents:
    """Load the record of erased students.

    Refuse to go on without the key that earlier erasures used, since they could not be honoured.
    """
    records = run.warehouse.read(ERASURES).toArrow().to_pylist() if run.warehouse.count(ERASURES) else []
    if not records and not erasing:
        return ErasedStudents(run.spark)
    erased = ErasedStudents(run.spark, key_for(run.settings, "erasure", create=not records) or b"", records)
    if any(record["key_id"] != erased.key_id for record in records):
        raise UserError(
            f"Students were erased with a key that is not in {run.settings.privacy.key_file} or ${KEY_VARIABLE}, "
            "so they could not be kept out. Restore that key."
        )
    return erased


def store_records(run: Run, records: Sequence[Record]) -> None:
    """Write the rows of `erasures`. Of several for one id, the last counts."""
    latest = {record["id_hash"]: record for record in records}
    run.warehouse.overwrite(ERASURES, run.warehouse.rows(ERASURES, latest.values()).coalesce(1))


def _column(kind: str) -> str:
    return "student_id" if kind == FORMER else kind


def _bucket(value: str, key: str) -> str:
    """Return SQL for a hash that costs a small fraction of the HMAC, and rules out nearly every other id."""
    return f"int(xxhash64({key}.salt, string({value})) & 65535)"
