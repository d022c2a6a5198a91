"""Provides the site's side of the DAGs. Nothing here imports Airflow."""
