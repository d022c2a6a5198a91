import sqlite3
from contextlib import closing

import pytest

from tests.campus import FIRST_NIGHT, STUDENTS, Campus
from tests.kills import process_group
from tests.servers import Airflow, catalog_settings, watch


@pytest.mark.slow
def test_airflow_publishes_a_night_whose_forecast_fails_and_leaks_nothing(tmp_path, postgres, monkeypatch):
    site = Campus(tmp_path / "a site").found(
        catalog_settings(postgres, "dag_catalog", tmp_path / "lake")
        + 'airflow.passwords = {EW_CATALOG_PASSWORD = "catalog"}\nspark.memory = "1g"\n'
        + f'postgres.url = "{postgres.create_database("dag_bi")}"\npostgres.airflow_connection = "bi"'
    )
    # A grade with an unknown code stops the forecast of the coming term.
    terms = [
        ("SP", "2025-01-13", "2025-05-09"),
        ("FA", "2025-10-20", "2025-12-12"),
        ("NEXT", "2026-01-12", "2026-05-08"),
    ]
    site.deliver("terms.csv", "term_id,start_date,end_date", terms)
    grades = [(STUDENTS[0], "SP", "ART", "3"), (STUDENTS[1], "SP", "ART", "XQ"), (STUDENTS[0], "NEXT", "LAW", "")]
    site.deliver("grades.csv", "student_id,term_id,course_code,grade", grades)
    login = {"conn_type": "generic", "password": postgres.password}
    airflow = Airflow(tmp_path / "airflow", catalog=login, bi=login)
    site.ew("dags", airflow.dags)
    airflow.run("db", "migrate")

    # Late on the first night's day in Chicago, when it is already the next day in UTC.
    command = airflow.command("dags", "test", "ewmodels_nightly", f"{FIRST_NIGHT}T22:30:00-05:00")
    log = tmp_path / "log"
    with log.open("w") as out, process_group(command, env=airflow.environment, stdout=out, stderr=out) as process:
        commands, addresses = watch(process)
    assert process.returncode == 1, log.read_text()[-5000:]
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        failed = database.execute("select task_id from task_instance where state = 'failed'").fetchall()
        assert (failed, database.execute("select count(*) from asset_event").fetchone()) == ([("forecast",)], (2,))

    monkeypatch.setenv("EW_CATALOG_PASSWORD", postgres.password)
    ran = site.value("select list(command || ' ' || status order by started_at) from runs")
    assert (ran[:2], ran[-1]) == (["ingest succeeded", "score succeeded"], "publish succeeded")
    assert sorted(ran[2:-1]) == ["forecast failed", "score succeeded"]
    assert site.value(f"select count(risk) from course_risk_current where as_of = '{FIRST_NIGHT}'") == len(STUDENTS)
    with postgres.connect("dag_bi") as bi:
        copied = bi.execute(f"select count(*) from {site.settings.postgres.schema_name}.course_risk_current")
        assert copied.fetchone() == (len(STUDENTS),)

    assert sum("org.apache.spark.deploy.SparkSubmit" in line and "java" in line for line in commands) >= 3
    assert addresses and all(address.is_loopback for address in addresses)
    seen = "\n".join([*commands, log.read_text()])
    assert [secret for secret in (postgres.password, *STUDENTS) if secret in seen] == []
    assert [text for text in ("Using incubator modules", "WARNING: package", "[cds]") if text in seen] == []
