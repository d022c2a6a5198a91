"""### Maintenance

Compacts small files, expires old table versions and applies the retention settings. Term snapshots never change.

A failed or missed run costs only disk space and speed, and the next one catches up.
"""

import sys
from pathlib import Path

# Airflow imports only from the root of its DAG folder, and these files may be further down.
sys.path.append(str(Path(__file__).parent))
from ewmodels_tasks import SITE, site_dag, spark_job

with site_dag("maintenance", __doc__, SITE["maintenance"]) as dag:
    spark_job("maintain")
