import gzip

import pytest

from ewmodels.errors import UserError
from ewmodels.ingest.sources.canvas.source import Canvas
from ewmodels.ingest.sources.source import SourceFile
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
