"""Stores model versions in the warehouse, as JSON and safetensors, never as pickles."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.modelling.tables import MODEL_FILES, MODELS
from ewmodels.warehouse.store import Warehouse

MODEL_FORMAT = 2
"""Format 2 adds fields to the risk and grade models. Their defaults describe a model of format 1."""


@dataclass(frozen=True)
class ModelVersion:
    model_version: str
    kind: str
    outcomes_through: date
    terms: list[str]
    trained_at: datetime
    promoted_at: datetime | None
    note: str
    run_id: str

    @property
    def standing(self) -> str:
        """A sentence that says whether this version, which has just been saved, is live."""
        name = self.model_version
        if not self.promoted_at:
            return f"{name} stays a candidate; `ew models promote {name}` would put it live regardless."
        behind = ", until a model that learned from later days takes over" if self.promoted_at < self.trained_at else ""
        return f"{name} is live for nights after {self.outcomes_through}{behind}."


def versions(warehouse: Warehouse, kind: str | None = None) -> list[ModelVersion]:
    """Return the stored versions of one kind, or of all kinds, oldest first."""
    rows = warehouse.read(MODELS).toArrow().to_pylist() if warehouse.count(MODELS) else []
    found = [ModelVersion(**row) for row in rows if kind in (None, row["kind"])]
    return sorted(found, key=lambda version: version.trained_at)


def live(candidates: Sequence[ModelVersion], as_of: date = date.max) -> ModelVersion | None:
    """Return the most recently promoted model that had learned nothing from `as_of` or later."""
    usable = [(v.promoted_at, n) for n, v in enumerate(candidates) if v.promoted_at and v.outcomes_through < as_of]
    return candidates[max(usable)[1]] if usable else None


def save(
    warehouse: Warehouse,
    *,
    kind: str,
    config: dict[str, Any],
    weights: bytes,
    outcomes_through: date,
    terms: Sequence[str],
    promote: bool,
    note: str,
    run_id: str,
    as_of: date = date.max,
) -> ModelVersion:
    """Store a new version. `weights` are the bytes of a safetensors file.

    One trained `as_of` a past day is promoted behind those that learned from later days, which keep their nights.
    """
    now, text = datetime.now(UTC), json.dumps(config, allow_nan=False)
    digest = checksum(text, weights)
    others = versions(warehouse, kind)
    number = 1 + max((int(other.model_version.split("-")[1]) for other in others), default=0)
    name = f"{kind}-{number}-{digest[:6]}"
    later = [other.promoted_at for other in others if other.promoted_at and other.outcomes_through >= as_of]
    promoted_at = (min(later) - timedelta(microseconds=1) if later else now) if promote else None
    content = {"model_version": name, "format": MODEL_FORMAT, "config": text, "weights": weights, "checksum": digest}
    # The content commits first: a version that is listed can always be loaded.
    warehouse.append(MODEL_FILES, warehouse.rows(MODEL_FILES, [content]))
    version = ModelVersion(name, kind, outcomes_through, list(terms), now, promoted_at, note, run_id)
    warehouse.append(MODELS, warehouse.rows(MODELS, [asdict(version)]))
    return version


def load(warehouse: Warehouse, name: str) -> tuple[dict[str, Any], bytes]:
    """Return the config and the safetensors bytes of a version."""
    row = warehouse.read(MODEL_FILES).where(F.col("model_version") == name).first()
    if row and row.format > MODEL_FORMAT:
        raise UserError(f"Model {name} has format {row.format}; this release reads {MODEL_FORMAT}. Upgrade ewmodels.")
    if not row or checksum(row.config, row.weights) != row.checksum:
        raise UserError(f"Model {name} in `model_files` is damaged. Run `ew models rollback`, or train again.")
    return json.loads(row.config), bytes(row.weights)


def set_live(warehouse: Warehouse, name: str, is_live: bool, note: str) -> None:
    promoted_at = datetime.now(UTC) if is_live else None
    rows = [
        replace(v, promoted_at=promoted_at, note=note) if v.model_version == name else v for v in versions(warehouse)
    ]
    warehouse.overwrite(MODELS, warehouse.rows(MODELS, map(asdict, rows)))


def checksum(config: str, weights: bytes) -> str:
    return hashlib.sha256(config.encode() + weights).hexdigest()
