"""Imports the dashboard into a real Superset and photographs each tab, and has dbt parse and test the sources.

    python -m scripts.bi_tools SITE FOLDER

SITE is a published site, such as the demo's. It is copied to a PostgreSQL of this script's own. Superset and dbt are
installed in FOLDER, each in its own environment, and every server listens on loopback alone.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from ewmodels import Site
from ewmodels.serving.bi.dashboard import TABS
from ewmodels.serving.postgres.copy import load
from tests import servers
from tests.conftest import Postgres
from tests.kills import process_group

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
# Superset 6.1 does not run with the later releases of its own requirements, and neither tool runs on Python 3.14.
SUPERSET = ("3.12", "--exclude-newer=2026-05-31", "apache-superset==6.1.0", "psycopg2-binary", "rich", "cachetools")
# Installing dbt 1.12 downloads a parser from GitHub, which a machine behind a package mirror cannot reach.
DBT = ("3.12", "dbt-core~=1.11.0", "dbt-postgres")


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def installed(folder, python, *packages):
    if not folder.exists():
        environment = os.environ | {"UV_SYSTEM_CERTS": "1"}
        run(UV, "venv", "--quiet", "--python", python, folder, env=environment)
        run(UV, "pip", "install", "--quiet", "--python", folder, *packages, env=environment)
    return folder / "bin"


def try_dbt(site, postgres, folder):
    dbt, project = installed(folder / "dbt", *DBT) / "dbt", folder / "dbt-project"
    site.write_bi_file("dbt", project / "models/sources.yml")
    target = {"type": "postgres", "host": "127.0.0.1", "port": postgres.port, "user": "superset"}
    target |= {"password": postgres.password, "dbname": "analytics", "schema": "ew"}
    (project / "profiles.yml").write_text(json.dumps({"site": {"target": "own", "outputs": {"own": target}}}))
    (project / "dbt_project.yml").write_text(json.dumps({"name": "site", "profile": "site"}))
    for command in ("parse", "test"):
        run(dbt, command, "--warn-error", "--quiet", cwd=project, env=os.environ | {"DO_NOT_TRACK": "1"})
    results = json.loads((project / "target/run_results.json").read_text())["results"]
    print(f"dbt parsed the sources, and their {len(results)} tests passed.")


def start_superset(stack, folder, password):
    programs, home = installed(folder / "superset", *SUPERSET), folder / "superset-home"
    environment = os.environ | {"SUPERSET_HOME": str(home), "SUPERSET_SECRET_KEY": secrets.token_hex(32)}
    environment["SCARF_ANALYTICS"] = "false"
    log = stack.enter_context((folder / "superset.log").open("w"))
    shutil.rmtree(home, ignore_errors=True)
    admin = ["--username=admin", "--firstname=A", "--lastname=A", "--email=admin@example.edu", f"--password={password}"]
    for command in (["db", "upgrade"], ["fab", "create-admin", *admin], ["init"]):
        run(programs / "superset", *command, env=environment, stdout=log, stderr=log)
    (port,) = servers.free_ports(1)
    command = [programs / "superset", "run", "--host", "127.0.0.1", "--port", port, "--with-threads"]
    stack.enter_context(process_group(command, env=environment, stdout=log, stderr=log))
    servers.wait_until(lambda: servers.listening(port))
    return f"http://127.0.0.1:{port}"


def import_and_photograph(page: Page, address, bundle, password, folder):
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    page.goto(f"{address}/login/")
    page.fill("#username", "admin")
    page.fill("#password", password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/welcome/")
    token = page.request.get(f"{address}/api/v1/security/csrf_token/").json()["result"]
    file = {"name": bundle.name, "mimeType": "application/zip", "buffer": bundle.read_bytes()}
    form = {"formData": file, "passwords": json.dumps({"databases/ewmodels.yaml": password}), "overwrite": "true"}
    for _ in range(2):
        answer = page.request.post(
            f"{address}/api/v1/dashboard/import/", multipart=form, headers={"X-CSRFToken": token}
        )
        assert answer.ok, answer.text()
    (dashboard,) = page.request.get(f"{address}/api/v1/dashboard/").json()["result"]
    page.goto(address + dashboard["url"])
    for title, rows in TABS.items():
        page.get_by_role("tab", name=title).click()
        drawn = page.locator(".chart-slice:visible").filter(has=page.locator("tbody tr, canvas"))
        try:
            expect(drawn).to_have_count(sum(map(len, rows)), timeout=60_000)
        finally:
            page.wait_for_timeout(3000)
            page.screenshot(path=folder / f"{title}.png")
    print(f"Superset imported the dashboard and drew every chart. The pictures are in {folder}.")


def main():
    site, folder, postgres = Site.open(sys.argv[1]), Path(sys.argv[2]).resolve(), Postgres()
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, postgres.folder)
        postgres.start()
        stack.callback(postgres.stop)
        site.settings.postgres.url = postgres.create_database("analytics")
        os.environ["EW_POSTGRES_PASSWORD"] = postgres.password
        load(site.settings)
        with postgres.connect("analytics") as connection:
            for statement in re.findall(r"```sql\n(.*?)```", (ROOT / "docs/bi.md").read_text(), re.DOTALL)[:3]:
                connection.execute(statement)
            connection.execute(f"CREATE ROLE superset LOGIN PASSWORD '{postgres.password}' IN ROLE bi_readers")
        try_dbt(site, postgres, folder)
        address = start_superset(stack, folder, postgres.password)
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 1150})
        bundle = site.write_bi_file("superset", folder / "dashboard.zip")
        import_and_photograph(page, address, bundle, postgres.password, folder)


if __name__ == "__main__":
    main()
