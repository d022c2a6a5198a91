"""The JARs that Spark needs beyond its own: fetched once, then used by local path."""

import importlib.util
import os
import subprocess
import tempfile
from pathlib import Path

from ewmodels.errors import UserError
from ewmodels.progress import log
from ewmodels.runtime.java import find_java
from ewmodels.settings.warehouse import WarehouseSettings

ARTIFACTS = (
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    "org.xerial:sqlite-jdbc:3.55.0.0",
    "org.postgresql:postgresql:42.7.15",
)
FOR_S3 = "org.apache.iceberg:iceberg-aws-bundle:1.12.0"
FOR_JAVA_25 = ("org.apache.hadoop:hadoop-client-api:3.5.0", "org.apache.hadoop:hadoop-client-runtime:3.5.0")
"""The Hadoop 3.4.2 inside Spark 4.1 calls `Subject.getSubject`, which Java 25 refuses. These go before it."""
IVY_SETTINGS = """<ivysettings>
  <settings defaultResolver="central"/>
  <resolvers><ibiblio name="central" m2compatible="true"/></resolvers>
</ivysettings>"""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ewmodels"


def spark_home() -> Path:
    """Find the folder of the installed pyspark without importing it."""
    spec = importlib.util.find_spec("pyspark")
    assert spec and spec.origin
    return Path(spec.origin).parent


def jar(artifact: str) -> Path:
    """Return the local file of `group:name:version`, and download it if it is not there yet."""
    group, name, version = artifact.split(":")
    folder = Path(os.environ.get("EW_JARS") or cache_folder() / "jars").resolve()
    file = folder / f"{name}-{version}.jar"
    if file.exists():
        return file
    log.info(f"Fetching {file.name}")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        Path(scratch, "ivy.xml").write_text(IVY_SETTINGS)
        ivy = [
            str(find_java(for_cluster=True).home / "bin/java"),
            "-jar",
            str(next(spark_home().glob("jars/ivy-*.jar"))),
        ]
        options = "-settings ivy.xml -cache cache -notransitive -confs master -retrieve [artifact]-[revision].[ext]"
        subprocess.run([*ivy, "-dependency", group, name, version, *options.split()], cwd=scratch, capture_output=True)
        if not Path(scratch, file.name).exists():
            raise UserError(f"Could not download {artifact}. Check the network, or copy {file.name} into {folder}.")
        Path(scratch, file.name).replace(file)
    return file


def jars(warehouse: WarehouseSettings | None = None) -> list[Path]:
    return [jar(artifact) for artifact in (*ARTIFACTS, *([FOR_S3] if warehouse and warehouse.on_s3 else []))]
