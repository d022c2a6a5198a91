"""Which Java runs Spark, and what each version is given. The programs here only report a version."""

from pathlib import Path

import pytest

from ewmodels.errors import UserError
from ewmodels.runtime import java
from ewmodels.runtime.conf import launch_conf, launch_environment
from ewmodels.settings.site import parse

CLUSTER = "spark://spark.example.edu:7077"


@pytest.fixture
def only_java(tmp_path, monkeypatch):
    def install(version):
        home = tmp_path / f"jdk-{version}"
        for folder in ("bin", "lib"):
            (home / folder).mkdir(parents=True)
        (home / "lib/modules").touch()
        report = f"java.home = {home}\njava.specification.version = {version}"
        (home / "bin/java").write_text(f"#!/bin/sh\necho '{report}' >&2")
        (home / "bin/java").chmod(0o755)
        monkeypatch.setenv("JAVA_HOME", str(home))
        monkeypatch.setenv("PATH", str(home / "bin"))
        monkeypatch.setattr(java, "USUAL_PLACES", ())
        java.find_java.cache_clear()
        return home

    yield install
    java.find_java.cache_clear()


def test_a_local_spark_refuses_an_older_java_and_says_how_to_get_25(only_java):
    home = only_java(17)
    with pytest.raises(UserError, match=rf"needs Java 25, and {home}/bin/java is version 17\. .*openjdk=25"):
        launch_environment("local[*]")


def test_a_driver_for_a_cluster_on_java_17_gets_nothing_that_only_25_takes(only_java):
    home = only_java(17)
    conf = launch_conf(parse({}, Path("ew.toml").resolve()), CLUSTER)
    assert launch_environment(CLUSTER)["JAVA_HOME"] == str(home)
    assert "hadoop" not in str(conf) and "--sun-misc-unsafe" not in str(conf) and "AOT" not in str(conf)


def test_a_later_hadoop_goes_first_on_the_driver_and_is_not_sent_to_the_cluster(only_java):
    only_java(25)
    conf = launch_conf(parse({}, Path("ew.toml").resolve()), CLUSTER)
    assert Path(conf["spark.driver.extraClassPath"].split(":")[0]).name.startswith("hadoop-client-api")
    assert "iceberg" in conf["spark.jars"] and "hadoop" not in conf["spark.jars"]
    assert not [key for key in conf if key.startswith("spark.executor.")]
