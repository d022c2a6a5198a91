"""What a real `ew` process shows to the other users of its machine, and leaves behind when it is killed."""

import os
import shutil
import subprocess

import pytest
from pyarrow.fs import FileSelector, copy_files

from ewmodels.privacy.erased import ErasedStudents
from ewmodels.settings.secret import key_for, keyed_hash
from tests.campus import STUDENTS, Campus
from tests.kills import EW, dying_at, process_group
from tests.servers import S3_KEYS, bucket_client, catalog_settings, object_store, wait_until, watch
from tests.stored_files import holding

pytestmark = pytest.mark.slow


def test_a_killed_run_is_recorded_and_leaves_no_scratch_files(own_college, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(scratch))
    own_college.write("students.csv", "student_id,adviser_id\nnew,kim\n")

    def folders():
        return [path for path in scratch.iterdir() if path.name.startswith(("ew-", "blockmgr-", "spark-"))]

    with dying_at(own_college, "students", "before", "ingest") as reached:
        assert reached and {folder.name.split("-")[0] for folder in folders()} == {"ew", "blockmgr", "spark"}
        assert {folder.stat().st_mode & 0o777 for folder in folders()} == {0o700}
    wait_until(lambda: not folders(), seconds=30)

    last = "select status from runs where command = 'ingest'"
    assert own_college.value(last) == "unfinished"
    assert "has not finished" in own_college.attempt("status").out
    own_college.ew("publish")
    assert own_college.value(last) == "killed"


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS's `weed` is not on the path")
def test_on_s3_erasure_is_complete_and_no_secret_reaches_a_log_a_command_line_or_a_table(
    postgres, tmp_path, monkeypatch
):
    secrets = {
        "EW_CATALOG_PASSWORD": postgres.password,
        "EW_POSTGRES_PASSWORD": postgres.password,
        "EW_PRIVACY_KEY": "marker-of-the-privacy-key-0123456789",
    }
    for name, value in (S3_KEYS | secrets).items():
        monkeypatch.setenv(name, value)
    events, log, commands = tmp_path / "spark-events", tmp_path / "log", set()
    events.mkdir()
    with object_store(tmp_path / "store") as endpoint:
        site = Campus(tmp_path / "site").found(
            catalog_settings(postgres, "on_s3", "s3://lake/tables", endpoint)
            + f'''postgres.url = "{postgres.create_database("on_s3_bi")}"
retention.version_days = 0
[spark.conf]
"spark.sql.catalog.theirs.credential" = "marker-of-a-rest-credential"
"spark.sql.maxPlanStringLength" = "100000"
"spark.log.level" = "INFO"
"spark.eventLog.enabled" = "true"
"spark.eventLog.compress" = "false"
"spark.eventLog.dir" = "{events}"'''
        )
        shutil.rmtree(site.exports / "events")
        # In a process of its own, because the tests' JVM has no S3 client.
        script = "import sys, ewmodels; s = ewmodels.Site.open(); s.ingest(); s.erase(input()); s.maintain()"
        options = {"cwd": site.folder, "env": os.environ | {"EW_DEBUG": "1"}, "stdin": subprocess.PIPE}
        with (
            log.open("w") as out,
            process_group([EW.with_name("python"), "-c", script], stdout=out, stderr=out, **options) as process,
        ):
            process.stdin.write(STUDENTS[7].encode())
            process.stdin.close()
            commands, _ = watch(process)
        assert process.returncode == 0, log.read_text()[-5000:]
        assert site.value("select count(*) from enrollments join terms on start_date = '2025-10-20'") == 29
        assert site.value("select list(status) from runs") == ["succeeded"] * 3
        store = bucket_client(endpoint)
        assert store.get_file_info(FileSelector("lake", recursive=True))
        copy_files("lake", str(tmp_path / "lake"), source_filesystem=store)
    assert not list(site.folder.rglob("*.parquet"))

    key = key_for(site.settings, "erasure", create=False)
    inner_pad = bytes(byte ^ 0x36 for byte in key).hex()
    markers = [*secrets.values(), S3_KEYS["AWS_SECRET_ACCESS_KEY"], "marker-of-a-rest-credential", STUDENTS[7]]
    markers += [key.hex(), inner_pad, inner_pad.upper(), keyed_hash(key, "bucket")[:16]]
    assert holding(tmp_path / "lake", STUDENTS[8]) and holding(tmp_path / "lake", *markers) == []
    logs = [log, *(file for file in events.rglob("events_*"))]
    seen = "\n".join([*commands, *(file.read_text() for file in logs)])
    assert ErasedStudents(None, key).hash("student_id", STUDENTS[7]) in seen, "the logs should show query plans"
    assert [marker for marker in markers if marker in seen] == []
