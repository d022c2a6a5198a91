import subprocess
import sys

import pytest

from ewmodels.academic.tables import COURSES, STUDENTS, TERMS
from ewmodels.errors import Busy, UserError
from ewmodels.runs.run import open_run
from ewmodels.runtime.threads import in_parallel
from ewmodels.settings.site import parse
from ewmodels.warehouse.iceberg import catalog
from ewmodels.warehouse.iceberg.lock import write_lock
from tests.campus import Campus
from tests.kills import process_group
from tests.servers import catalog_settings, free_ports, wait_until

JDBC = {"type": "jdbc", "uri": "jdbc:postgresql://db/iceberg", "warehouse": "s3://lake/tables"}
HOLD_LOCK = """
import sys, time
from ewmodels.settings.site import load
from ewmodels.warehouse.access import write_lock
with write_lock(load(sys.argv[1])):
    print(flush=True)
    time.sleep(600)
"""


@pytest.fixture
def shared(postgres, tmp_path, monkeypatch):
    """A site whose catalog is in PostgreSQL."""
    monkeypatch.setenv("EW_CATALOG_PASSWORD", postgres.password)
    own_names = 'warehouse.catalog_name = "lake"\nwarehouse.namespace = "advising.ew"'
    return Campus(tmp_path / "site").found(catalog_settings(postgres, tmp_path.name, tmp_path / "lake") + own_names)


def is_free(settings):
    try:
        with write_lock(settings):
            return True
    except Busy:
        return False


@pytest.mark.slow
def test_tables_go_under_the_chosen_namespace_and_others_are_left_alone(spark, shared, postgres, tmp_path):
    assert "has no tables yet" in shared.attempt("status").err
    with open_run(shared.settings, "ingest") as run:
        warehouse = run.warehouse
        run.spark.sql("CREATE TABLE lake.advising.terms USING iceberg AS SELECT 'theirs' AS owner")
        run.spark.sql("CREATE TABLE lake.advising.ew.students (owner string) USING iceberg")
        tables = (TERMS, COURSES, TERMS)
        in_parallel(run.spark, lambda t: warehouse.append(t, warehouse.rows(t, [{"term_id": "FA"}])), tables)
        with pytest.raises(UserError, match="was not made by ewmodels"):
            warehouse.overwrite(STUDENTS, warehouse.rows(STUDENTS, []))
        assert run.spark.table("lake.advising.terms").first().owner == "theirs"

    assert shared.value("select count(*) from terms join courses using (term_id)") == 2
    with postgres.connect(tmp_path.name) as database:
        ours = "select catalog_name, table_namespace from iceberg_tables where table_name = 'runs'"
        assert database.execute(ours).fetchall() == [("lake", "advising.ew")]
    assert not (shared.folder / "warehouse").exists()
    assert not any(postgres.password.encode() in file.read_bytes() for file in tmp_path.glob("lake/**/*.json"))


@pytest.mark.slow
def test_a_catalog_of_the_older_layout_is_not_migrated_unasked(shared, postgres, tmp_path):
    with postgres.connect(tmp_path.name) as database:
        database.execute("create table iceberg_tables (catalog_name text, table_namespace text, table_name text)")
    outcome = shared.attempt("ingest")
    assert outcome.code == 2 and "jdbc.schema-version" in outcome.err


@pytest.mark.slow
def test_the_advisory_lock_covers_one_namespace_and_dies_with_its_process(shared):
    settings = shared.settings.warehouse
    with process_group([sys.executable, "-c", HOLD_LOCK, shared.folder], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert shared.attempt("ingest").code == 4
        assert is_free(settings.model_copy(update={"namespace": "other"}))
    assert wait_until(lambda: is_free(settings), seconds=10)


@pytest.mark.slow
def test_a_wrong_password_is_for_a_person_to_fix_and_an_absent_server_is_worth_a_retry(shared, postgres, monkeypatch):
    monkeypatch.setenv("EW_CATALOG_PASSWORD", "not-this-one")
    refused = shared.attempt("ingest")
    assert refused.code == 2 and "EW_CATALOG_PASSWORD" in refused.err and "not-this-one" not in refused.err

    file = shared.settings.file
    file.write_text(file.read_text().replace(f":{postgres.port}/", f":{free_ports(1)[0]}/"))
    for command in ("ingest", "status"):
        absent = shared.attempt(command)
        assert absent.code == 1 and "cannot be reached" in absent.err


@pytest.mark.parametrize(
    ("properties", "advice"),
    [
        (JDBC | {"jdbc": {"password": "hunter2"}}, "holds a secret"),
        (JDBC | {"uri": "jdbc:postgresql://db/iceberg?password=hunter2"}, "holds a secret"),
        (JDBC | {"s3.secret-access-key": "hunter2"}, "holds a secret"),
        (JDBC | {"warehouse": "tables"}, "absolute path"),
        ({"uri": "thrift://metastore"}, "its `type`"),
    ],
)
def test_an_unusable_catalog_is_refused_without_quoting_a_secret(properties, advice, tmp_path):
    with pytest.raises(UserError, match=advice) as error:
        parse({"warehouse": {"catalog": properties}}, tmp_path / "ew.toml")
    assert "hunter2" not in str(error.value)


def test_jdbc_options_are_translated_for_libpq(tmp_path):
    properties = JDBC | {"uri": JDBC["uri"] + "?ssl=true&currentSchema=ice&socketTimeout=9", "jdbc.user": "ew"}
    settings = parse({"warehouse": {"catalog": properties}}, tmp_path / "ew.toml").warehouse
    options = "connect_timeout=10&sslmode=verify-full&user=ew&options=%20-c%20search_path%3Dice"
    assert catalog.postgres_uri(settings) == f"postgresql://db/iceberg?{options}"
