import time

import pytest

from tests.campus import FIRST_NIGHT, STUDENTS, Campus
from tests.kills import process_group
from tests.servers import Airflow, catalog_settings, exposed_by


def watch(process):
    """Every command line and listening address of a process and its descendants, until it ends."""
    commands, addresses = set(), set()
    while process.poll() is None:
        for command, listens_on in exposed_by(process.pid):
            commands.add(command)
            addresses |= listens_on
        time.sleep(0.5)
    return commands, addresses


@pytest.mark.slow
def test_airflow_runs_a_night_through_spark_submit_and_leaks_nothing(tmp_path, postgres, monkeypatch):
    site = Campus(tmp_path / "a site").found(
        catalog_settings(postgres, "dag_catalog", tmp_path / "lake")
        + 'airflow.passwords = {EW_CATALOG_PASSWORD = "catalog"}\nspark.memory = "1g"\n'
        + f'postgres.url = "{postgres.create_database("dag_bi")}"\npostgres.airflow_connection = "bi"'
    )
    login = {"conn_type": "generic", "password": postgres.password}
    airflow = Airflow(tmp_path / "airflow", catalog=login, bi=login)
    site.ew("dags", airflow.dags)
    airflow.run("db", "migrate")

    # Late on the first night's day in Chicago, when it is already the next day in UTC.
    command = airflow.command("dags", "test", "ewmodels_nightly", f"{FIRST_NIGHT}T22:30:00-05:00")
    log = tmp_path / "log"
    with log.open("w") as out, process_group(command, env=airflow.environment, stdout=out, stderr=out) as process:
        commands, addresses = watch(process)
    assert process.returncode == 0, log.read_text()[-5000:]

    monkeypatch.setenv("EW_CATALOG_PASSWORD", postgres.password)
    assert site.value("select list(command order by started_at) from runs") == ["ingest", "score", "publish"]
    assert site.value(f"select count(risk) from course_risk_current where as_of = '{FIRST_NIGHT}'") == len(STUDENTS)
    with postgres.connect("dag_bi") as bi:
        copied = bi.execute(f"select count(*) from {site.settings.postgres.schema_name}.course_risk_current")
        assert copied.fetchone() == (len(STUDENTS),)

    assert sum("org.apache.spark.deploy.SparkSubmit" in line and "java" in line for line in commands) >= 3
    assert addresses and all(address.is_loopback for address in addresses)
    seen = "\n".join([*commands, log.read_text()])
    assert [secret for secret in (postgres.password, *STUDENTS) if secret in seen] == []
    assert [text for text in ("Using incubator modules", "WARNING: package", "[cds]") if text in seen] == []
