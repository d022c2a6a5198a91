"""`tables` over JDBC and from a catalog."""

import pytest

from tests.ingest.warehouses import contents
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow


def test_a_database_is_read_by_the_day_and_a_catalog_likewise(site, postgres, monkeypatch, tmp_path):
    monkeypatch.setenv("EW_SOURCE_PASSWORD", postgres.password)
    names = ["sources.tables.tables.events=lms.clicks", "sources.tables.columns.events.student_id=Emplid"]
    site.init("timezone=America/Chicago", *names, sources=[f"tables={postgres.create_database('sis')}"])
    with postgres.connect("sis") as connection:
        connection.execute("""
            CREATE SCHEMA lms;
            CREATE TABLE lms.clicks ("EMPLID" char(8), course_id numeric, occurred_at timestamp);
            INSERT INTO lms.clicks VALUES ('007', 12, '2025-09-01 23:30'), ('007', 12, '2025-09-02 10:00');
            INSERT INTO lms.clicks VALUES ('007', 12, '2025-09-02 07:00')
        """)
        site.ew("ingest")
        connection.execute("""
            DELETE FROM lms.clicks WHERE occurred_at < '2025-09-02 09:00';
            INSERT INTO lms.clicks VALUES ('007', 12, '2025-09-03 10:00')
        """)
    assert site.ew("ingest").out == "Loaded 2 events.\n"
    windows = site.sql("select student_id, course_id, day(day), block from activity_windows order by all")
    assert [list(row.values()) for row in windows] == [
        ["007", "12", 1, 5],
        ["007", "12", 2, 1],
        ["007", "12", 2, 2],
        ["007", "12", 3, 2],
    ]

    # Another site, whose source is the first one's namespace in the same catalog.
    first = site.settings.warehouse
    shared = ["timezone=America/Chicago", f"warehouse.path={first.path}", "warehouse.namespace=second"]
    second = SiteFolder(tmp_path / "second").init(
        *shared, sources=[f"tables=catalog://{first.catalog_name}.{first.namespace}"]
    )
    second.ew("ingest")
    assert contents(second, "activity_windows") == contents(site, "activity_windows")


def test_a_password_in_an_address_is_refused_and_not_repeated(site):
    outcome = site.attempt("init", site.folder, "--source", "moodle=postgresql://ew:hunter2@127.0.0.1/moodle")
    assert outcome.code == 2
    assert "$EW_SOURCE_PASSWORD" in outcome.err
    assert "hunter2" not in outcome.err
