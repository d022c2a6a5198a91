import pytest

from ewmodels.ingest.screen import with_problems
from ewmodels.ingest.sources.tables import Tables
from ewmodels.settings.sources import TablesSettings


@pytest.fixture
def read(spark, tmp_path, tmp_path_factory):
    """Writes the files, and gives their rows with instants as UTC text."""

    def read(files, only_inspect=False, **settings):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        scratch = tmp_path_factory.mktemp("scratch")
        source = Tables(TablesSettings(kind="tables", path=tmp_path, **settings), spark, "America/Chicago", scratch)
        (delivery,) = source.read(source.files({}))
        if only_inspect:
            return None
        rows = with_problems(delivery.rows, delivery.table).toArrow().to_pandas()
        for name in rows.select_dtypes("datetimetz"):
            rows[name] = rows[name].dt.strftime("%Y-%m-%d %H:%M:%S")
        return rows.astype(object).where(rows.notna(), None)

    return read
