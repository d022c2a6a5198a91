"""One JVM serves every test of a process; each site has its own warehouse and Spark session."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from ewmodels.runtime import session
from ewmodels.settings.site import parse
from tests.campus import FIRST_NIGHT, Campus
from tests.college import College
from tests.serving.office import office
from tests.sites import SHARED, SiteFolder

# Tests run many small jobs, for which quick compilation beats good compilation.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m")


@pytest.fixture(scope="session")
def spark():
    # On a few rows, compiling a query takes longer than running it. Tests that start a process get the defaults.
    conf = {
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.codegen.wholeStage": False,
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.artifact.isolation.enabled": False,
    }
    return session.start(parse({"spark": {"memory": "3g", "conf": conf}}, Path("ew.toml").resolve()))


@pytest.fixture
def site(spark, tmp_path):
    return SiteFolder(tmp_path)


@pytest.fixture(autouse=True)
def shared_sites_stay_as_they_are():
    """Keeps each test independent of those before it."""
    yield
    for site, before in SHARED.items():
        SHARED[site] = site.state()
        assert SHARED[site] == before, f"the test changed the shared site {site.folder.name}; use `copy_to`"


@pytest.fixture(scope="session")
def first_night(spark, tmp_path_factory):
    campus = Campus(tmp_path_factory.mktemp("first-night")).found()
    campus.ew("run", "--as-of", FIRST_NIGHT)
    return campus.shared()


@pytest.fixture
def campus(first_night, tmp_path):
    """A copy of a site that has published its first night."""
    return first_night.copy_to(tmp_path / "campus")


@pytest.fixture(scope="session")
def college(spark, tmp_path_factory):
    """Five students, published, with one snapshot."""
    site = College(tmp_path_factory.mktemp("college")).fill()
    site.ew("publish")
    site.ew("snapshot", "create", "census", "--term", "2025FA", "--as-of", "2025-10-12")
    return site.shared()


@pytest.fixture
def own_college(college, tmp_path):
    return college.copy_to(tmp_path / "college")


@pytest.fixture(scope="session")
def advising(spark, tmp_path_factory):
    """The office's site, published in one pass, with its term's account."""
    site = office(tmp_path_factory.mktemp("office"))
    site.account = site.ew("impact", "--term", "2025FA").out
    return site.shared()


@pytest.fixture(scope="session")
def outside_data():
    folder = Path(os.environ.get("EW_TEST_DATA") or Path(__file__).parents[2] / "shared/data")
    if not folder.is_dir():
        pytest.skip(f"no outside data in {folder}; EW_TEST_DATA names another folder")
    return folder


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture
def database(postgres, monkeypatch, request):
    """A connection to a database of the test's own."""
    monkeypatch.setenv("EW_POSTGRES_PASSWORD", postgres.password)
    postgres.create_database(name := request.node.name[:60])
    with postgres.connect(name) as connection:
        connection.execute("SET search_path = ew")
        connection.url = postgres.url(name)
        yield connection


class Postgres:
    """A real server on loopback, which asks for a password."""

    user, password = "ew", "only-for-tests"

    def __init__(self):
        initdb = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
        if not initdb:
            pytest.skip("PostgreSQL's server programs are not installed")
        self.programs = Path(initdb).parent
        self.folder = Path(tempfile.mkdtemp(prefix="ew-postgres-"))
        # The server refuses to run as root.
        self.account = "nobody" if os.geteuid() == 0 else None
        if self.account:
            shutil.chown(self.folder, self.account)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (self.folder / "password").write_text(self.password)
        self._call("initdb", "-U", self.user, "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._call("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._call("pg_ctl", "stop", "-m", "immediate")

    def url(self, database="postgres", user=None):
        """Without the password."""
        return f"postgresql://{user or self.user}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="postgres"):
        import psycopg

        return psycopg.connect(self.url(database), password=self.password, autocommit=True)

    def create_database(self, name, owner=None):
        """An `owner` is a new role that is no superuser, so that row policies bind it."""
        with self.connect() as connection:
            if owner:
                connection.execute(f"CREATE ROLE {owner} LOGIN PASSWORD '{self.password}'")
            connection.execute(f'CREATE DATABASE "{name}" OWNER {owner or self.user}')
        return self.url(name, owner)

    def _call(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.account, check=True, capture_output=True)
