"""### Census snapshots

After each published night, takes the snapshot `census-TERM` of every term whose census day has come.

A snapshot copies what was published on its day. If that night is missing, run `ewmodels_nightly` with that `as_of`;
this DAG then follows by itself.
"""

import sys
from pathlib import Path

# Airflow imports only from the root of its DAG folder, and these files may be further down.
sys.path.append(str(Path(__file__).parent))
from ewmodels_tasks import AS_OF, RISK, SNAPSHOTS, site_dag, spark_job

with site_dag("census", __doc__, [RISK], as_of=AS_OF) as dag:
    spark_job("snapshot", "census", options=["as_of"], outlets=[SNAPSHOTS])
