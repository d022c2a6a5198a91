"""### The term forecast

Forecasts the coming term's grades after each retraining, and publishes them. The night does the same whenever
registrations or grades change. Trigger this DAG with `term` to forecast a term of your choice.

If it fails, the last forecast stands. Correct what the log names, then clear the task.
"""

import sys
from pathlib import Path

from airflow.sdk import Param

# Airflow imports only from the root of its DAG folder, and these files may be further down.
sys.path.append(str(Path(__file__).parent))
from ewmodels_tasks import AS_OF, FORECASTS, MODELS, site_dag, spark_job

TERM = Param(None, type=["null", "string"], description="Empty means the coming term.")

with site_dag("forecast", __doc__, [MODELS], as_of=AS_OF, term=TERM) as dag:
    spark_job("forecast", options=["as_of", "term"]) >> spark_job("publish", outlets=[FORECASTS])
