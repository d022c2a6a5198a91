"""Loads the starter from the package, and says where it may be used. Nothing here imports torch."""

import json
from collections.abc import Collection
from datetime import date
from functools import cache
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.modelling.registry import checksum
from ewmodels.risk.stored_model import STARTER, StoredModel

CONFIG, WEIGHTS = (Path(__file__).with_name(name) for name in ("model.json", "weights.safetensors"))


@cache
def starter() -> StoredModel:
    text, weights = CONFIG.read_text("utf-8"), WEIGHTS.read_bytes()
    return StoredModel(f"{STARTER}-{checksum(text, weights)[:6]}", json.loads(text), weights)


def unlearned(calendar: DataFrame, nights: Collection[date]) -> list[date]:
    """Return the nights from which on the starter has learned nothing of this site, and which it may so score."""
    later = [night for night in nights if night > date.fromisoformat(_learned()["outcomes_through"])]
    return later if len(later) < len(nights) and _is_its_source(calendar) else list(nights)


def may_join(calendar: DataFrame, terms: Collection[str]) -> bool:
    """Say whether the starter learned nothing of this site but these terms, and so may meet a test on any other."""
    return set(_learned()["terms"]) <= set(terms) or not _is_its_source(calendar)


def _is_its_source(calendar: DataFrame) -> bool:
    """Say whether the site holds OULAD, under whatever kind of source."""
    learned = F.col("course_code").isin(_learned()["course_codes"]) & F.col("term_id").isin(_learned()["terms"])
    return not calendar.where(learned).isEmpty()


def _learned() -> dict:
    return (starter().config or {})["learned_from"]
