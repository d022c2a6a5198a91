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


def miscounted_files(site, tables=("terms", "courses", "enrollments", "assignments", "submissions", "events")):
    """The files whose counts in `file_counts` do not add up, or are not those of the stored rows."""
    stored = " union all ".join(f"select source_file, '{name}' as table_name from {name}" for name in tables)
    return site.sql(f"""
        select * from (from file_counts where table_name in {tuple(tables)})
        full join (select *, count(*) as stored from ({stored}) group by all) using (source_file, table_name)
        where loaded is distinct from coalesce(stored, 0) or least(loaded, duplicates, left_out) < 0
           or rows_read != loaded + duplicates + left_out + quarantined""")
