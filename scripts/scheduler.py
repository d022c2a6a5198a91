"""Runs three nights under a real Airflow scheduler on loopback. One fails, sends its mail, and is then cleared.

    python -m scripts.scheduler FOLDER [AIRFLOW'S PYTHON]

Today's night is scheduled and the two before it are backfilled. The other DAGs then run once each. Pictures of
Airflow's UI are left in FOLDER.
"""

import email.policy
import shutil
import socketserver
import sqlite3
import sys
import threading
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from playwright.sync_api import sync_playwright

from tests import servers
from tests.campus import STUDENTS, Campus
from tests.kills import process_group

PATIENCE = 3600
mails = []


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                mails.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


def start_airflow(stack, site, folder, python):
    mailbox = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), Mailbox))
    threading.Thread(target=mailbox.serve_forever, daemon=True).start()
    plain = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.edu"}
    smtp = {"conn_type": "smtp", "host": "127.0.0.1", "port": mailbox.server_address[1], "extra": plain}
    airflow = servers.Airflow(folder / "airflow", python, smtp_default=smtp)
    (port,) = servers.free_ports(1)
    airflow.environment |= {
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    site.ew("dags", airflow.dags)
    airflow.run("db", "migrate")
    for part in (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]):
        log = stack.enter_context((folder / f"{part[0]}.log").open("w"))
        stack.enter_context(process_group(airflow.command(*part), env=airflow.environment, stdout=log, stderr=log))
    servers.wait_until(lambda: servers.listening(port) and len(ask(airflow, "select 1 from dag")) == 5, PATIENCE)
    return airflow


def ask(airflow, query):
    with closing(sqlite3.connect(airflow.home / "airflow.db", timeout=60)) as database:
        return database.execute(query).fetchall()


def finished(airflow, count):
    """The DAG, state and id of every run, once there are `count` and all have ended."""

    def runs():
        servers.assert_only_loopback()
        found = ask(airflow, "select dag_id, state, run_id from dag_run order by dag_id, run_after")
        return len(found) == count and all(state in ("success", "failed") for _, state, _ in found) and found

    found = servers.wait_until(runs, PATIENCE, pause=5)
    print(*found, sep="\n", end="\n\n")
    return found


def photograph(airflow, folder, **pages):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        for name, path in pages.items():
            page.goto(airflow.environment["AIRFLOW__API__BASE_URL"] + path, timeout=180_000)
            page.get_by_text("ewmodels_nightly").first.wait_for(timeout=180_000)
            page.wait_for_timeout(10_000)
            page.screenshot(path=folder / f"{name}.png")


def main(folder, python=sys.executable):
    now = datetime.now(ZoneInfo("America/Chicago"))
    first, second, today = (now.date() - timedelta(n) for n in (2, 1, 0))
    settings = f'airflow.nightly = "{now.minute} {now.hour} * * *"\nairflow.notify = ["data@example.edu"]\n'
    settings += 'airflow.retraining = ""\nairflow.maintenance = ""\nspark.memory = "1g"'
    site = Campus(folder / "site").found(settings, first_night=first)
    site.deliver_day(first, until_hour=12)
    site.deliver_day(second)

    with ExitStack() as stack:
        airflow = start_airflow(stack, site, folder, python)
        airflow.run("dags", "unpause", "ewmodels_nightly")
        finished(airflow, 1)
        dates = [f"--from-date={first}T00:00{now:%z}", f"--to-date={second}T23:59{now:%z}"]
        airflow.run("backfill", "create", "--dag-id=ewmodels_nightly", "--max-active-runs=1", *dates)
        runs = finished(airflow, 3)
        print(site.ew("status").out)
        assert [state for _, state, _ in runs] == ["success", "failed", "success"]
        assert ask(airflow, "select task_id, try_number from task_instance where state = 'failed'") == [("score", 1)]
        (mail,) = servers.wait_until(lambda: mails)
        print(mail["subject"], body := mail.get_body().get_content(), sep="\n")
        assert f"as of {second}" in body and not any(student in body for student in STUDENTS)
        nightly = "/dags/ewmodels_nightly"
        photograph(airflow, folder, failed=nightly, log=f"{nightly}/runs/{runs[1][2]}/tasks/score")

        site.deliver_day(first)
        airflow.run("dags", "unpause", "--treat-dag-id-as-regex", "--yes", "ewmodels_.*")
        its_day = [f"--start-date={second}T00:00{now:%z}", f"--end-date={second}T23:59{now:%z}"]
        airflow.run("tasks", "clear", "ewmodels_nightly", "--task-regex=ingest", "--downstream", "--yes", *its_day)
        finished(airflow, 4)
        for count, name in enumerate(("retraining", "forecast", "maintenance"), 5):
            airflow.run("dags", "trigger", f"ewmodels_{name}")
            runs = finished(airflow, count)
        photograph(airflow, folder, cleared=nightly, dags="/dags")
        print("Seconds to parse:", ask(airflow, "select dag_id, round(last_parse_duration, 2) from dag"))

    assert {state for _, state, _ in runs} == {"success"}
    nights = site.sql("select as_of, backfilled, count(*) as n from course_risk group by all order by all")
    assert nights == [{"as_of": str(day), "backfilled": day < today, "n": 30} for day in (first, second, today)]
    assert site.value("select distinct as_of from course_risk_current") == str(today)
    print(site.ew("status").out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
