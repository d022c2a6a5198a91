import gzip
import json
import os

import pytest

from ewmodels.errors import UserError
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.sources.canvas.source import Canvas
from ewmodels.ingest.sources.canvas.versions import live_versions
from ewmodels.settings.sources import CanvasSettings

BIG = 210700000000000049  # a double would round it


def courses(spark, folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(gzip.compress(text.encode()))
    source = Canvas(CanvasSettings(kind="canvas", path=folder), spark, "UTC", folder)
    rows = source.table("courses", [SourceFile(f"canvas/{name}", folder / name, "courses") for name in files])
    return [tuple(row) for row in rows.select("id", "name", "sis_source_id", "action", "problem").collect()]


def test_each_text_format_has_its_own_nulls_and_escapes(spark, tmp_path):
    header = "key.id,value.name,value.sis_source_id,value.enrollment_term_id,value.workflow_state,meta.action\n"
    files = {
        "a.csv.gz": f'{header}{BIG},"""Art"" \\ 1",NULL,1,available,U\n7,,,,,D\n',
        "b.tsv.gz": f'{header}{BIG},"Art"\\t\\\\ 1,\\N,1,available,U\n7,\\N,\\N,\\N,\\N,D\n'.replace(",", "\t"),
        "c.json.gz": f'{{"key": {{"id": {BIG}}}, "meta": {{"action": "U"}}, "value": {{"name": "\\"Art\\" \\\\ 1", '
        '"enrollment_term_id": 1, "workflow_state": "available"}}\n{"key": {"id": 7}, "meta": {"action": "D"}}\n',
    }
    assert courses(spark, tmp_path, files) == [(BIG, '"Art" \\ 1', None, "U", None), (7, None, None, "D", None)] * 3


def test_another_tables_files_in_the_folder_are_refused(spark, tmp_path):
    with pytest.raises(UserError, match=r"no column `value.enrollment_term_id`.*holds the table it is named for"):
        courses(
            spark, tmp_path, {"a.json.gz": '{"key": {"id": 1}, "value": {"user_id": 2, "workflow_state": "active"}}'}
        )


def live_ids(spark, folder, jobs):
    """Write `accounts` jobs in order, each a list of (id, day of change, action, name), and replay them."""
    files = []
    for second, (job, rows) in enumerate(jobs.items(), 1):
        path = folder / "accounts" / job / "part.json"
        path.parent.mkdir(parents=True)
        metas = [
            {"ts": f"2025-09-0{day}T00:00:00Z"} | ({"action": action} if action else {}) for _, day, action, _ in rows
        ]
        records = [{"key": {"id": r[0]}, "value": {"name": r[3]}, "meta": m} for r, m in zip(rows, metas, strict=True)]
        path.write_text("\n".join(map(json.dumps, records)))
        os.utime(path, (second, second))
        files.append(SourceFile(f"canvas/{path.relative_to(folder)}", path, "accounts"))
    export = Canvas(CanvasSettings(kind="canvas", path=folder), spark, "UTC", folder).export(files)
    return sorted(row.id for row in live_versions(export["accounts"]).where("newest").collect())


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ({"a": [(1, 1, None, "")], "b": [(2, 2, "U", "x" * 300_000)]}, [1, 2]),
        ({"a": [(1, 1, None, ""), (2, 2, None, "")], "b": [(1, 1, None, "")]}, [1]),
        ({"new": [(1, 2, None, ""), (3, 2, None, "")], "old": [(1, 1, None, ""), (2, 1, None, "")]}, [1, 3]),
    ],
    ids=["an increment that opens with a large record", "the last row changed is deleted", "an old job copied last"],
)
def test_only_the_newest_snapshot_removes_rows(spark, tmp_path, jobs, expected):
    assert live_ids(spark, tmp_path, jobs) == expected
