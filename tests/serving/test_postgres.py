import threading
import zipfile
from datetime import date

import pytest
import yaml

from ewmodels import Site
from ewmodels.errors import UserError
from ewmodels.serving.postgres import copy
from ewmodels.serving.tables import FOR_BI
from ewmodels.settings.site import parse
from tests.college import ANN, BEN, EVE, MARKUP, College, night, october
from tests.serving.test_docs import statements

pytestmark = pytest.mark.slow


def aimed(site, database, **more):
    return parse({"timezone": "UTC", "postgres": {"url": database.url, **more}}, site.folder / "ew.toml")


def test_the_copy_has_the_rows_with_types_keys_indexes_and_comments(college, database):
    copy.load(aimed(college, database))
    for table in FOR_BI:
        (count,) = database.execute(f"select count(*) from {table.name}").fetchone()
        assert count == college.value(f"select count(*) from {table.name}")
        # tests/serving/test_access.py loads a site that has these.
        assert count > 0 or table.name in ("worklist_draws", "term_impact", "class_facts")
    ben = "select as_of, max_risk, at_risk, forecast_courses from student_risk_current where student_id = %s"
    assert database.execute(ben, [BEN]).fetchall() == [(date(2025, 10, 12), 0.9, True, None)]
    assert (MARKUP,) in database.execute("select title from dim_course").fetchall()
    assert ('a "b",\nc',) in database.execute("select program from dim_student").fetchall()
    indexes = [row[0] for row in database.execute("select indexdef from pg_indexes where schemaname = 'ew'")]
    assert sum("UNIQUE" in index for index in indexes) == len(FOR_BI) + 1
    assert any("(adviser_id, caseload_rank)" in index for index in indexes)
    comments = "select col_description((table_schema || '.' || table_name)::regclass, ordinal_position)"
    assert all(
        row[0] for row in database.execute(f"{comments} from information_schema.columns where table_schema = 'ew'")
    )
    for query in statements("queries.md"):
        assert len(database.execute(query).fetchall()) == len(college.sql(query))


def test_a_reader_sees_one_whole_night_throughout_and_keeps_its_views(spark, tmp_path, database, postgres, monkeypatch):
    site = College(tmp_path).fill()
    site.publish()
    settings = aimed(site, database)
    copy.load(settings)
    database.execute("CREATE VIEW public.mine AS SELECT * FROM student_risk_current")
    database.execute("CREATE ROLE dashboards; GRANT SELECT ON student_risk_current TO dashboards")
    old_rows = "select array_agg(xmin::text) from course_risk where as_of < '2025-10-13'"
    untouched = database.execute(old_rows).fetchone()
    site.put_night(october(13), night(13, 0.1, 0.1, 0.9, 0.1, None, run="run-2"))
    site.publish()

    latest = ["public.mine", "course_risk_current", "student_risk", "risk_reasons", "department_summary"]
    look = "select (select count(*) from public.mine), " + ", ".join(f"(select max(as_of) from {t})" for t in latest)
    before, after = ((4, *[october(day)] * len(latest)) for day in (12, 13))
    database.execute("SET lock_timeout = '1s'")
    seen, send = [], copy.copy_file

    def watched(connection, schema, table, file):
        seen.append(database.execute(look).fetchone())
        if table.name == "department_summary" and not cut.is_set():
            cut.set()
            database.execute("select pg_terminate_backend(%s, 5000)", [connection.info.backend_pid])
        return send(connection, schema, table, file)

    cut = threading.Event()
    monkeypatch.setattr(copy, "copy_file", watched)
    with pytest.raises(UserError, match="PostgreSQL failed"):
        copy.load(settings)
    assert database.execute(look).fetchone() == before
    # The night's scores, reasons and summaries, the current tables, the running term's outcomes, lists and outlooks.
    assert copy.load(settings).startswith(f"Sent {5 + 28 + 4 + 3 + 3 + 5 + 4 + 6 + (1 + 1 + 2) + (3 + 3 + 2)} rows")
    assert len(seen) > 10
    assert set(seen) == {before}
    assert database.execute(look).fetchone() == after
    assert database.execute(old_rows).fetchone() == untouched
    assert database.execute("select has_table_privilege('dashboards', 'student_risk_current', 'select')").fetchone()[0]
    assert copy.load(settings).startswith("Sent 0 rows")


def test_a_dropped_table_comes_back_and_history_can_be_limited(college, database):
    copy.load(aimed(college, database))
    database.execute("DROP TABLE dim_term")
    assert copy.load(aimed(college, database, history_days=8)).startswith("Sent 3 rows")
    assert database.execute("select min(as_of) from course_risk").fetchone() == (october(5),)


def test_it_leaves_another_owners_table_and_another_warehouses_copy_alone(college, database):
    database.execute("CREATE SCHEMA theirs; CREATE TABLE theirs.dim_student AS SELECT 1 AS mine")
    with pytest.raises(UserError, match="not made by ewmodels"):
        copy.load(aimed(college, database, schema_name="theirs"))
    assert database.execute("select count(*) from pg_tables where schemaname = 'theirs'").fetchone() == (1,)
    copy.load(aimed(college, database))
    database.execute("UPDATE ew_loads SET fingerprint = 'other' WHERE part = 'warehouse'")
    with pytest.raises(UserError, match="another warehouse"):
        copy.load(aimed(college, database))


def test_a_copied_warehouse_can_neither_publish_nor_erase_in_the_originals_schema(college, own_college, database):
    copy.load(aimed(college, database))
    own_college.configure(f'[postgres]\nurl = "{database.url}"')
    rows = "select xmin::text, * from student_risk_current order by student_id"
    before = database.execute(rows).fetchall()
    for command in (["publish"], ["erase", EVE, "--yes"]):
        outcome = own_college.attempt(*command)
        assert outcome.code == 2, command
        assert "the copy of another warehouse" in outcome.err
        assert database.execute(rows).fetchall() == before


def test_errors_quote_neither_the_password_nor_a_row(college, database, monkeypatch):
    copy.load(aimed(college, database))
    database.execute("DELETE FROM ew_loads; ALTER TABLE dim_student ADD CHECK (adviser_id != 'kim') NOT VALID")
    with pytest.raises(UserError, match="violates check constraint") as refused:
        copy.load(aimed(college, database))
    assert not any(student in str(refused.value) for student in (ANN, BEN))
    monkeypatch.setenv("EW_POSTGRES_PASSWORD", "wrong-secret")
    with pytest.raises(UserError, match="password authentication failed") as refused:
        copy.load(aimed(college, database))
    assert "wrong-secret" not in str(refused.value)
    with pytest.raises(UserError, match="it holds a password") as refused:
        parse({"postgres": {"url": database.url.replace("@", ":in-the-file@")}}, college.folder / "ew.toml")
    assert "in-the-file" not in str(refused.value)


@pytest.mark.parametrize("fixture", ["advising", "college"])
def test_the_dashboards_queries_feed_its_charts(fixture, request, database, tmp_path):
    """`python -m scripts.bi_tools` imports the same file into Superset itself."""
    copy.load(settings := aimed(request.getfixturevalue(fixture), database))
    with zipfile.ZipFile(Site(settings).write_bi_file("superset", tmp_path / "dashboard.zip")) as bundle:
        parts = [yaml.safe_load(bundle.read(name)) for name in bundle.namelist()]
    assert "//superset:XXXXXXXXXX@127.0.0.1" in parts[1]["sqlalchemy_uri"]
    datasets = {part["uuid"]: part for part in parts if "sql" in part}
    for chart in (part for part in parts if "slice_name" in part):
        dataset, options = datasets[chart["dataset_uuid"]], chart["params"]
        result = database.execute(dataset["sql"])
        names = {column.name for column in result.description}
        # The office has no transcripts, so only the college has outlooks.
        assert result.fetchall() or ("student_outlook" in dataset["sql"]) != (fixture == "college")
        assert names == {column["column_name"] for column in dataset["columns"]}
        assert names >= set(options.get("all_columns") or [options["x_axis"], *options["groupby"]])
        assert "adviser_id" in names or "student_id" not in names


def test_dbts_sources_describe_the_copy_and_never_replace_another_file(college, database, tmp_path):
    copy.load(aimed(college, database))
    for _ in range(2):
        college.ew("bi", "dbt", "--out", file := tmp_path / "sources.yml")
    (source,) = yaml.safe_load(file.read_text())["sources"]
    described = {(table["name"], column["name"]) for table in source["tables"] for column in table["columns"]}
    stored = "select table_name, column_name from information_schema.columns where table_schema = %s"
    assert described == set(database.execute(stored, [source["schema"]]))
    file.write_text("version: 2")
    assert (college.attempt("bi", "dbt", "--out", file).code, file.read_text()) == (2, "version: 2")
