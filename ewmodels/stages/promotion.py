"""Overrules the gate: puts a model version live, or takes the live one back."""

from ewmodels.errors import UserError
from ewmodels.stages.run import Run
from ewmodels.warehouse import model_store

WITHOUT_A_MODEL = {"risk": "the rule", "grades": "the baseline"}


def promote(run: Run, name: str) -> None:
    if name not in [version.model_version for version in model_store.versions(run.warehouse)]:
        raise UserError(f"There is no model {name}. `ew models list` shows them all.")
    model_store.load(run.warehouse, name)
    model_store.set_live(run.warehouse, name, True, "Promoted by hand.")
    run.report(f"{name} is live.")


def roll_back(run: Run, kind: str) -> None:
    versions = model_store.versions(run.warehouse, kind)
    if not (live := model_store.live(versions)):
        raise UserError(f"No {kind} model is live, so there is nothing to roll back.")
    model_store.set_live(run.warehouse, live.model_version, False, "Rolled back by hand.")
    before = model_store.live([version for version in versions if version is not live])
    now = before.model_version if before else WITHOUT_A_MODEL[kind]
    run.report(f"Rolled back {live.model_version}. Now live: {now}.")
