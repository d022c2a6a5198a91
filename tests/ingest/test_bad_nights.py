import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta

import pytest

from ewmodels.errors import UserError
from ewmodels.modelling import registry
from ewmodels.modelling.tables import MODEL_FILES
from ewmodels.runs.run import open_run
from ewmodels.serving.status import night_due
from tests.campus import FIRST_NIGHT, SECOND_NIGHT, STUDENTS
from tests.kills import dying_at
from tests.servers import own_postgres, wait_until

pytestmark = pytest.mark.slow


def stopped(campus, *arguments, code=3):
    """The message of a command that fails and leaves the published tables as they were."""
    before = campus.published()
    outcome = campus.attempt(*arguments)
    assert outcome.code == code, outcome.err
    assert campus.published() == before
    assert not any(student in outcome.err for student in STUDENTS)
    return outcome.err


def test_a_night_with_no_export_stops_and_status_says_why(campus):
    assert campus.ew("status", "--as-of", FIRST_NIGHT).out.startswith(f"Fresh: the tables are as of {FIRST_NIGHT}")

    assert "`views_missing` is" in stopped(campus, "run", "--as-of", SECOND_NIGHT)

    status = campus.attempt("status", "--as-of", SECOND_NIGHT)
    assert status.code == 5
    assert status.out.startswith(f"STALE: the tables are as of {FIRST_NIGHT}, and {SECOND_NIGHT} is due")
    assert "it has not succeeded since" in status.out and "the logs reach the day before" in status.out
    assert campus.value("select column_name from data_quality where not success") == "views_missing"


def test_partial_data_stops_the_night_until_it_is_accepted(campus):
    for back in range(4):
        campus.deliver_day(FIRST_NIGHT - timedelta(back), until_hour=12)
    campus.deliver_roster(STUDENTS[:20])
    campus.deliver(
        "assignments.csv", "assignment_id,course_id,due_at", [(n, "BIO-FA", FIRST_NIGHT) for n in ("a", "b", "c")]
    )
    campus.deliver("submissions.csv", "student_id,assignment_id,submitted_at", [(STUDENTS[0], "a", "2025-10-30")])

    assert "`enrollments` from 30 rows to 20 in term FA" in stopped(campus, "run", "--as-of", SECOND_NIGHT)
    message = stopped(campus, "run", "--as-of", SECOND_NIGHT, "--accept-shrink")
    assert "`days_cut` is 2." in message and "day_missing" not in message
    assert f"`roster_lost` is 0.33 as of {SECOND_NIGHT}" in message
    assert f"`hand_ins_missing` is 59 as of {SECOND_NIGHT}" in message

    campus.add_settings(f"nights.accepted = [{SECOND_NIGHT}]")
    warnings = campus.ew("score", "--as-of", SECOND_NIGHT).err
    assert "Warning: freshness" in warnings and f"lack some of the usual hours on {FIRST_NIGHT}" in warnings
    status = campus.attempt("status", "--as-of", SECOND_NIGHT)
    assert f"{SECOND_NIGHT} is scored but not published" in status.out and "Warning       freshness" in status.out


def test_a_mistyped_end_of_term_deletes_no_published_night_until_that_is_accepted(campus):
    campus.deliver("terms.csv", "term_id,start_date,end_date", [("FA", "2025-10-20", "2025-10-21")])
    message = stopped(campus, "run", "--as-of", FIRST_NIGHT)
    assert f"`course_risk` from 30 rows to 0 on {FIRST_NIGHT}" in message
    campus.ew(*re.search(r"run `ew (.*?)`", message)[1].split())
    assert campus.value("select count(*) from course_risk") == 0


def test_a_renamed_column_stops_the_night(campus):
    campus.deliver("enrollments.csv", "learner,course_id", [(student, "BIO-FA") for student in STUDENTS])
    message = stopped(campus, "run", "--as-of", FIRST_NIGHT, code=2)
    assert "enrollments.csv" in message and "student_id" in message


def test_a_damaged_or_newer_model_stops_the_night(campus):
    with open_run(campus.settings, "train risk") as run:
        warehouse = run.warehouse
        facts = {"outcomes_through": date(2025, 6, 1), "terms": [], "note": "", "run_id": run.id}
        registry.save(warehouse, kind="risk", config={}, weights=b"weights", promote=True, **facts)
    stored = warehouse.read(MODEL_FILES).first().asDict()

    warehouse.overwrite(MODEL_FILES, warehouse.rows(MODEL_FILES, [stored | {"format": 99}]))
    with pytest.raises(UserError, match="has format 99"):
        registry.load(warehouse, stored["model_version"])

    warehouse.overwrite(MODEL_FILES, warehouse.rows(MODEL_FILES, [stored | {"weights": b"other"}]))
    assert "is damaged. Run `ew models rollback`" in stopped(campus, "score", "--as-of", FIRST_NIGHT, code=2)

    for file in campus.folder.glob("warehouse/ew/model_files/data/*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    assert "A stored file is damaged" in stopped(campus, "score", "--as-of", FIRST_NIGHT, code=1)


def test_a_second_run_gives_way_and_a_killed_one_leaves_nothing_to_clear(campus):
    undisturbed, before = campus.contents(), campus.published()

    with dying_at(campus, "course_risk", "before", "score", "--as-of", FIRST_NIGHT) as reached:
        assert reached
        assert "Another run is writing" in stopped(campus, "run", "--as-of", FIRST_NIGHT, code=4)
    assert campus.published() == before

    campus.ew("run", "--as-of", FIRST_NIGHT)
    assert campus.published() != before
    assert campus.contents() == undisturbed


def test_losing_postgres_in_mid_publish_leaves_its_readers_the_last_night(campus, monkeypatch):
    def copied():
        with server.connect() as connection:
            return [connection.execute(f"select count(*) from bi.{name}").fetchone()[0] for name in tables]

    def pull_the_plug(holder):
        waiting = "select 1 from pg_locks where not granted"
        wait_until(lambda: holder.execute(waiting).fetchone())
        server.stop()

    tables = ("course_risk", "course_risk_current", "student_risk_current")
    with own_postgres() as server, ThreadPoolExecutor() as pool:
        monkeypatch.setenv("EW_POSTGRES_PASSWORD", server.password)
        campus.add_settings(f'postgres = {{url = "{server.url()}", schema_name = "bi"}}')
        campus.ew("publish")
        campus.deliver_roster([*STUDENTS, "a-late-joiner"])
        campus.ew("ingest")
        campus.ew("score", "--as-of", FIRST_NIGHT)

        # The load replaces every other table, and then has to wait for the one that it writes last.
        holder = server.connect()
        holder.execute("begin; lock bi.ew_loads in share mode")
        plug = pool.submit(pull_the_plug, holder)
        failed = campus.attempt("publish")
        plug.result()
        holder.close()
        assert failed.code == 1 and "PostgreSQL" in failed.err

        server.start()
        assert copied() == [30, 30, 30]
        campus.ew("publish")
        assert copied() == [31, 31, 31]


def test_todays_night_is_due_from_the_set_hour(first_night):
    settings = first_night.settings
    assert night_due(settings, datetime(2025, 11, 2, 8, 59)) == FIRST_NIGHT
    assert night_due(settings, datetime(2025, 11, 2, 9)) == SECOND_NIGHT
