"""The row policies of docs/bi.md, on a new copy and on one that followed the first release's page."""

import psycopg
import pytest

from ewmodels.serving import advising_tables
from ewmodels.serving.postgres import copy
from ewmodels.serving.tables import FOR_BI
from tests.serving.test_docs import statements
from tests.serving.test_postgres import aimed

pytestmark = pytest.mark.slow

NEW = [table for table in FOR_BI if table in vars(advising_tables).values()]
FIRST_RECIPE = """
CREATE ROLE bi_readers;
GRANT USAGE ON SCHEMA ew TO bi_readers;
GRANT SELECT ON ALL TABLES IN SCHEMA ew TO bi_readers;
CREATE ROLE advisers;
GRANT USAGE ON SCHEMA ew TO advisers;
GRANT SELECT ON ALL TABLES IN SCHEMA ew TO advisers;
REVOKE SELECT ON ew.course_summary, ew.department_summary FROM advisers;
DO $$
DECLARE name text;
BEGIN
  FOR name IN SELECT table_name FROM information_schema.columns WHERE table_schema = 'ew' AND column_name = 'student_id'
  LOOP
    EXECUTE format('ALTER TABLE ew.%I ENABLE ROW LEVEL SECURITY', name);
    EXECUTE format('CREATE POLICY everyone ON ew.%I FOR SELECT TO bi_readers USING (true)', name);
    EXECUTE format('CREATE POLICY caseload ON ew.%I FOR SELECT TO advisers USING (%s)', name,
      CASE name WHEN 'dim_student' THEN 'adviser_id = current_user'
                ELSE 'student_id IN (SELECT student_id FROM ew.dim_student)' END);
  END LOOP;
END $$;
"""


@pytest.fixture
def server(database):
    """Roles belong to the whole server, so each test drops its own."""
    yield database
    database.execute("RESET ROLE")
    for role in ("kim", "pat", "dean", "advisers", "instructors", "bi_readers"):
        if database.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [role]).fetchone():
            database.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def seen_by(server, role):
    """The rows that a role gets from each table that it may query."""
    found = {}
    server.execute(f"SET ROLE {role}")
    for table in FOR_BI:
        try:
            rows = server.execute(f"select * from {table.name}")
        except psycopg.errors.InsufficientPrivilege:
            continue
        found[table.name] = [dict(zip(table.names, row, strict=True)) for row in rows]
    server.execute("RESET ROLE")
    return found


def follow_the_manual(server):
    for statement in statements("bi.md")[:3] * 2:
        server.execute(statement)
    server.execute("CREATE ROLE pat IN ROLE instructors; CREATE ROLE dean IN ROLE bi_readers")


def assert_each_sees_their_own(server, site):
    adviser, instructor, dean = (seen_by(server, role) for role in ("kim", "pat", "dean"))
    withheld = {
        "course_summary",
        "department_summary",
        "course_outlook",
        "term_impact",
        "worklist_draws",
        "class_facts",
    }
    assert {table.name for table in FOR_BI} - adviser.keys() == withheld
    assert {row["student_id"] for row in adviser["worklist_current"]} == set("abd")
    assert {row.get("student_id") for rows in adviser.values() for row in rows} == {*"abcde", "clear", None}
    assert {row["adviser_id"] for row in adviser["worklist_counts"]} == {"kim"}
    assert instructor.keys() == {"class_facts", "dim_course", "dim_term"}
    assert {(row["instructor_id"], row["course_id"]) for row in instructor["class_facts"]} == {("pat", "MATH-F")}
    assert all(len(dean[table.name]) == site.value(f"select count(*) from {table.name}") > 0 for table in NEW)


def test_the_recipe_can_be_rerun_and_shows_each_role_only_its_own_rows(advising, server):
    copy.load(aimed(advising, server))
    server.execute("CREATE VIEW ew.mine AS SELECT student_id FROM ew.worklist")
    follow_the_manual(server)
    server.execute("CREATE ROLE kim IN ROLE advisers")
    assert_each_sees_their_own(server, advising)
    assert server.execute("select has_table_privilege('kim', 'ew.mine', 'select')").fetchone() == (False,)


def test_after_an_upgrade_no_new_table_shows_a_row_until_it_has_its_policy(advising, server, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr(copy, "FOR_BI", tuple(table for table in FOR_BI if table not in NEW))
        copy.load(aimed(advising, server))
    server.execute(FIRST_RECIPE)
    # As a site would, to spare itself the grants after each upgrade.
    server.execute("ALTER DEFAULT PRIVILEGES IN SCHEMA ew GRANT SELECT ON TABLES TO advisers")
    server.execute("CREATE ROLE kim IN ROLE advisers")
    warnings = []
    copy.load(aimed(advising, server), warnings.append)
    assert "nobody can read its new tables yet: worklist_current, worklist," in warnings[0]
    seen = seen_by(server, "kim")
    assert ([seen[table.name] for table in NEW], len(seen["student_risk_current"])) == ([[]] * 6, 6)
    follow_the_manual(server)
    assert_each_sees_their_own(server, advising)
