"""Compares what two sites hold."""

from ewmodels.warehouse.declaration import all_tables

PROVENANCE = ("source_file", "delivered", "run_id")


def contents(site, *tables):
    """Each table's rows in order, without where they came from."""
    found = {}
    for name in tables:
        columns = ", ".join(f'"{column}"' for column in all_tables()[name].names if column not in PROVENANCE)
        found[name] = site.sql(f"select {columns} from {name} order by all")
    return found


def data_files(site):
    """Every file of rows, but for the record of runs."""
    paths = site.settings.warehouse.path.rglob("*.parquet")
    return {path for path in paths if not {"runs", "data_quality"} & set(path.parts)}
