"""Overrules the gate: puts a model version live, takes the live one back, or deletes one."""

from pyarrow import parquet
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.modelling import registry
from ewmodels.modelling.kinds import ModelKind
from ewmodels.modelling.tables import MODEL_FILES, MODELS
from ewmodels.runs.run import Run


def promote(run: Run, name: str) -> None:
    if name not in [version.model_version for version in registry.versions(run.warehouse)]:
        raise UserError(f"There is no model {name}. `ew models list` shows them all.")
    registry.load(run.warehouse, name)
    registry.set_live(run.warehouse, name, True, "Promoted by hand.")
    run.report(f"{name} is live.")


def roll_back(run: Run, kind: ModelKind) -> None:
    versions = registry.versions(run.warehouse, kind.name)
    if not (live := registry.live(versions)):
        raise UserError(f"No {kind.name} model is live, so there is nothing to roll back.")
    registry.set_live(run.warehouse, live.model_version, False, "Rolled back by hand.")
    before = registry.live([version for version in versions if version is not live])
    now = before.model_version if before else kind.fallback(run)
    run.report(f"Rolled back {live.model_version}. Now live: {now}.")


def delete(run: Run, name: str) -> None:
    """Delete a version, and the old table versions that hold its weights. A rerun finishes an interrupted deletion."""
    warehouse, versions = run.warehouse, registry.versions(run.warehouse)
    version = next((version for version in versions if version.model_version == name), None)
    if not version:
        raise UserError(f"There is no model {name}. `ew models list` shows them all.")
    if version is registry.live([other for other in versions if other.kind == version.kind]):
        raise UserError(f"{name} is live. Train or promote another, or run `ew models rollback {version.kind}`, first.")
    registry.set_live(warehouse, name, False, "Being deleted.")
    warehouse.overwrite(MODEL_FILES, warehouse.read(MODEL_FILES).where(F.col("model_version") != name))
    warehouse.purge_history(MODEL_FILES)
    leftovers = warehouse.leftovers(MODEL_FILES)
    for opener in leftovers.openers:
        with opener() as file:
            if name in parquet.ParquetFile(file).read(["model_version"]).to_pydict().get("model_version", ()):
                raise UserError(f"{name}'s weights are still in the files of `{MODEL_FILES.name}`. {leftovers.cause}")
    warehouse.overwrite(MODELS, warehouse.read(MODELS).where(F.col("model_version") != name))
    run.report(f"Deleted {name} and its weights. Its scores and measurements stay.")
