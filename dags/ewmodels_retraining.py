"""### Retraining

Trains each model once a term, two weeks after the term ends; other weeks it skips. A manual run trains at once.
Persistence is skipped unless `students` has `graduated_on`.
A new model goes live only if it passes its gate. One that does not is kept as a candidate and the task still succeeds.

`ew models list` says why a model did or did not go live; `ew models promote` and `ew models rollback` overrule that.
If a task fails, the live model stays. Correct what the log names, then clear the task.
"""

import sys
from pathlib import Path

from airflow.sdk import get_current_context, task

# Airflow imports only from the root of its DAG folder, and these files may be further down.
sys.path.append(str(Path(__file__).parent))
from ewmodels_tasks import AS_OF, MODELS, SITE, as_of, ask, site_dag, spark_job


@task.short_circuit
def due(kind: str) -> bool:
    context = get_current_context()
    return ask("training_due", kind, as_of(context), "by hand" if context["dag_run"].run_type == "manual" else "")


with site_dag("retraining", __doc__, SITE["retraining"], as_of=AS_OF) as dag:
    for kind in ("risk", "grades", "persistence"):
        due.override(task_id=f"{kind}_due")(kind) >> spark_job(f"train_{kind}", options=["as_of"], outlets=[MODELS])
