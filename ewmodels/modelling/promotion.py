"""Overrules the gate: puts a model version live, or takes the live one back."""

from ewmodels.errors import UserError
from ewmodels.modelling import registry
from ewmodels.modelling.kinds import ModelKind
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
    now = before.model_version if before else kind.fallback
    run.report(f"Rolled back {live.model_version}. Now live: {now}.")
