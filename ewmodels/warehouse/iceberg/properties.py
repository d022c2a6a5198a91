"""Chooses the Iceberg properties with which a table is created."""

from ewmodels.warehouse.declaration import Table

# The only text columns whose lowest and highest values may stand in metadata, where erasure cannot reach.
IMPERSONAL_TEXT = ("term_id", "course_id", "course_code", "assignment_id", "run_id", "source_file", "model_version")


def table_properties(table: Table) -> dict[str, str]:
    properties = {
        "comment": table.description,
        "format-version": "2",
        "write.metadata.metrics.default": "none",
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": "5",
        "write.parquet.compression-level": "1",
        **{f"write.{verb}.mode": "copy-on-write" for verb in ("delete", "update", "merge")},
    }
    for column in table.columns:
        if column.name in IMPERSONAL_TEXT or column.type == "date":
            properties[f"write.metadata.metrics.column.{column.name}"] = "full"
        elif column.type in ("string", "binary"):
            properties[f"write.metadata.metrics.column.{column.name}"] = "counts"
            properties[f"write.parquet.stats-enabled.column.{column.name}"] = "false"
    return properties
