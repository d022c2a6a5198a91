"""Runs the jobs on a Spark standalone cluster that loses a worker, and compares its scores with a local run's.

    python -m scripts.cluster FOLDER

The master, two workers, PostgreSQL (the catalog) and SeaweedFS (S3) are separate processes on loopback. Each worker
has a mount namespace in which the driver's folder is empty, and has no S3 keys. The students are simulated.
It needs Linux, PostgreSQL's server programs and `weed`.
"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from ewmodels.airflow.schedule import launch
from ewmodels.modelling.tables import MODEL_FILES, MODELS
from ewmodels.runs.run import open_run
from ewmodels.runtime.conf import JAVA_25_OPTIONS, launch_environment
from ewmodels.runtime.jars import FOR_JAVA_25, jar, spark_home
from ewmodels.simulator import PASS_MARK, TIMEZONE, TINY, simulate, write_tables
from ewmodels.warehouse.reader import Reader
from tests import servers
from tests.kills import EW, process_group
from tests.sites import SiteFolder

# This cluster is on Java 25, so it gives its own processes what Spark 4.1 lacks there, as an administrator would.
HADOOP, JAVA_OPTIONS = os.pathsep.join(str(jar(artifact)) for artifact in FOR_JAVA_25), " ".join(JAVA_25_OPTIONS)
SETTINGS = f"""
timezone = "{TIMEZONE}"
simulated = true
grades = {{max = 100, pass_mark = {PASS_MARK}}}
airflow.ingest_on_cluster = true
spark.memory = "2g"
spark.conf."spark.driver.host" = "127.0.0.1"
spark.conf."spark.sql.shuffle.partitions" = 2
spark.conf."spark.executor.extraClassPath" = "{HADOOP}"
spark.conf."spark.executor.extraJavaOptions" = "{JAVA_OPTIONS}"
"""
SCORES = "select student_id, course_id, method, at_risk, reason_1, risk from course_risk_current order by 1, 2"


def start_cluster(stack, folder, hidden):
    """Returns the master's address and the workers' processes."""
    port, *pages = servers.free_ports(4)
    master = f"spark://127.0.0.1:{port}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "EW_"))}
    environment |= launch_environment("local") | {
        "SPARK_HOME": str(spark_home()),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_CLASSPATH": HADOOP,
        "SPARK_DAEMON_JAVA_OPTS": JAVA_OPTIONS,
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def daemon(name, kind, arguments, wrapper=()):
        log = stack.enter_context((folder / f"{name}.log").open("w"))
        spark = [spark_home() / "bin/spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1"]
        command = [*wrapper, *spark, "--webui-port", pages.pop(), *arguments]
        return stack.enter_context(process_group(command, env=environment, cwd=folder, stdout=log, stderr=log))

    daemon("master", "master.Master", ["--port", port])
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    workers = [
        daemon(name, "worker.Worker", ["--cores", 1, "--memory", "2g", "--work-dir", folder / name, master], apart)
        for name in ("worker1", "worker2")
    ]
    servers.wait_until(lambda: (folder / "master.log").read_text().count("Registering worker") == 2, 300)
    return master, workers


def submit(site, master, job, *arguments, scratch, on_line=lambda line: None):
    """Submit a job as the DAGs do."""
    plan = launch(site.settings, job, master)
    conf = [f"--conf={key}={value}" for key, value in plan["conf"].items()]
    environment = os.environ | plan["environment"] | {"SPARK_LOCAL_IP": "127.0.0.1", "TMPDIR": str(scratch)}
    command = ["spark-submit", "--master", master, *conf, plan["application"], *arguments]
    print(f"== {job}")
    with process_group(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        for line in run.stdout:
            print(line, end="")
            servers.assert_only_loopback()
            on_line(line)
        assert run.wait() == 0


def new_site(folder, exports, settings=""):
    site = SiteFolder(folder)
    source = f'sources.tables = {{kind = "tables", path = "{exports}"}}\n'
    (folder / "ew.toml").write_text(SETTINGS + source + settings)
    return site


def main(folder):
    college, driver, shared = simulate(TINY, seed=0), folder / "driver", folder / "shared"
    driver.mkdir(parents=True)
    write_tables(college, shared / "exports", before=college.today)
    night = ["--as-of", college.today]
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.own_postgres())
        endpoint = stack.enter_context(servers.object_store(folder / "s3"))
        master, workers = start_cluster(stack, folder, hidden=driver)
        os.environ.update(servers.S3_KEYS, EW_CATALOG_PASSWORD=postgres.password)
        catalog = servers.catalog_settings(postgres, "iceberg", "s3://lake/tables", endpoint)
        site = new_site(driver / "site", shared / "exports", catalog)

        # Files can be read only where they are, so this one job is given a folder that the workers see.
        submit(site, master, "ingest", scratch=shared)
        submit(site, master, "train_risk", *night, scratch=driver)
        if not site.value("select count(promoted_at) from models"):
            version = site.value("select model_version from models")
            subprocess.run([EW, "--config", site.folder, "models", "promote", version], check=True)

        def lose_a_worker(line):
            if "building and checking features" in line:
                os.killpg(workers[0].pid, signal.SIGKILL)
                print("== killed worker 1, which held part of those features")

        submit(site, master, "score", *night, scratch=driver, on_line=lose_a_worker)
        assert workers[0].poll() == -signal.SIGKILL
        submit(site, master, "publish", scratch=driver)
        print(site.ew("status", *night).out)
        on_cluster = site.sql(SCORES)
        model = {table: Reader(site.settings).records(f"from {table.name}") for table in (MODEL_FILES, MODELS)}

    print("== the same exports and model in a local run")
    local = new_site(folder / "local", shared / "exports")
    with open_run(local.settings, "copy the model") as run:
        for table, rows in model.items():
            run.warehouse.append(table, run.warehouse.rows(table, rows))
    local.ew("run", *night)
    expected = local.sql(SCORES)
    gap = max(abs(ours.pop("risk") - theirs.pop("risk")) for ours, theirs in zip(on_cluster, expected, strict=True))
    assert on_cluster == expected and gap < 1e-5 and {row["method"] for row in expected} == {"cr-node"}
    print(f"{len(expected)} enrolments have the same flags and reasons; their risks differ by at most {gap:.1g}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
