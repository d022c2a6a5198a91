"""Who has been erased, for every stage that must keep them out."""

from ewmodels.errors import UserError
from ewmodels.features.erased import Erased
from ewmodels.progress import say
from ewmodels.settings.secret import key_for
from ewmodels.settings.serving import KEY_VARIABLE
from ewmodels.stages.run import Run
from ewmodels.warehouse.tables.privacy import ERASURES


def erased_students(run: Run, erasing: bool = False) -> Erased:
    """Refuses to go on without the key that earlier erasures used, since they could not be honoured."""
    records = run.warehouse.read(ERASURES).toArrow().to_pylist() if run.warehouse.count(ERASURES) else []
    if not records and not erasing:
        return Erased()
    erased = Erased(key_for(run.settings, "erasure", create=not records) or b"", records)
    if any(record["key_id"] != erased.key_id for record in records):
        raise UserError(
            f"Students were erased with a key that is not in {run.settings.privacy.key_file} or ${KEY_VARIABLE}, "
            "so they could not be kept out. Restore that key."
        )
    if not erasing and any(record["finished_at"] is None for record in records):
        say("Warning: an erasure was interrupted. Run `ew erase` for that student again to finish it.")
    return erased
