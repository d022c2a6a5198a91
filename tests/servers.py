"""An S3-compatible store and an Airflow, each on loopback and in a folder of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
from pyarrow.fs import S3FileSystem

from tests.conftest import Postgres
from tests.kills import process_group

S3_KEYS = {
    "AWS_ACCESS_KEY_ID": "tests",
    "AWS_SECRET_ACCESS_KEY": "s3-only-for-tests",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition, seconds=120, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return found


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def exposed_by(pid):
    """The command line and listening addresses of each descendant of a process."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                sockets = [found for found in child.net_connections("tcp") if found.status == psutil.CONN_LISTEN]
                yield " ".join(child.cmdline()), {ip_address(s.laddr.ip.removeprefix("::ffff:")) for s in sockets}


def watch(process):
    """Every command line and listening address of a process and its descendants, until it ends."""
    commands, addresses = set(), set()
    while process.poll() is None:
        for command, listens_on in exposed_by(process.pid):
            commands.add(command)
            addresses |= listens_on
        time.sleep(0.5)
    return commands, addresses


def assert_only_loopback():
    addresses = {address for _, listens_on in exposed_by(os.getpid()) for address in listens_on}
    assert addresses and all(address.is_loopback for address in addresses), addresses


@contextmanager
def own_postgres():
    """A server that the caller may stop and start."""
    server = Postgres()
    server.start()
    try:
        yield server
    finally:
        with suppress(subprocess.CalledProcessError):
            server.stop()
        shutil.rmtree(server.folder)


@contextmanager
def object_store(folder):
    """SeaweedFS with a bucket named `lake`. Yields its address."""
    folder.mkdir(parents=True)
    key, secret = S3_KEYS["AWS_ACCESS_KEY_ID"], S3_KEYS["AWS_SECRET_ACCESS_KEY"]
    identity = {"name": "ew", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = (
        f"{shutil.which('weed')} server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
        "-master.volumeSizeLimitMB=64 -volume.max=32 -s3 -s3.config=s3.json -s3.port.iceberg=0"
    ).split() + [f"-{name}={port}" for name, port in ports.items()]
    with (folder / "log").open("w") as log, process_group(command, cwd=folder, stdout=log, stderr=log):
        wait_until(lambda: listening(ports["s3.port"]))
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        bucket_client(endpoint).create_dir("lake")
        yield endpoint


def bucket_client(endpoint):
    keys = {"access_key": S3_KEYS["AWS_ACCESS_KEY_ID"], "secret_key": S3_KEYS["AWS_SECRET_ACCESS_KEY"]}
    return S3FileSystem(**keys, region="us-east-1", endpoint_override=endpoint, allow_bucket_creation=True)


def catalog_settings(postgres, database, warehouse, endpoint=None):
    """The lines of ew.toml for a new catalog in PostgreSQL."""
    postgres.create_database(database)
    properties = {
        "type": "jdbc",
        "uri": f"jdbc:postgresql://127.0.0.1:{postgres.port}/{database}?user={postgres.user}",
        "warehouse": str(warehouse),
    } | ({"s3.endpoint": endpoint} if endpoint else {})
    return "".join(f'warehouse.catalog.{key} = "{value}"\n' for key, value in properties.items())


class Airflow:
    """Its DAGs are in a folder inside the DAG folder. Neither Spark nor `ew` is on its path."""

    def __init__(self, home, python=sys.executable, **connections):
        self.home, self.python, self.dags = home, str(python), home / "dags/early_warning"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("EW_", "PYSPARK"))
        }
        self.environment |= {
            "PATH": os.defpath,
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__API__HOST": "127.0.0.1",
            **{f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in connections.items()},
        }

    def command(self, *arguments):
        return [str(Path(self.python).with_name("airflow")), *map(str, arguments)]

    def run(self, *arguments):
        return self._output(self.command(*arguments))

    def evaluate(self, code):
        """Run Python beside the DAGs, and return what it leaves in `result`."""
        script = (
            f"import json, sys; sys.path.append({str(self.dags)!r})\n{code}\nprint(json.dumps(result, default=str))"
        )
        return json.loads(self._output([self.python, "-c", script]).splitlines()[-1])

    def _output(self, command):
        done = subprocess.run(command, env=self.environment, cwd=self.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout
