"""Puts the dashboard into the form that Superset imports: a database, datasets, charts and a layout."""

import uuid
from typing import Any
from urllib.parse import urlsplit

from ewmodels.errors import UserError
from ewmodels.serving.bi.dashboard import FILTERS, LABELS, TABS, Chart, Dataset
from ewmodels.serving.postgres.schema import TYPES
from ewmodels.settings.site import Settings

LOGIN = "superset"
"""The role that Superset connects as. The role that loads the copy owns its tables, and no row policy binds it."""
ASK_FOR_PASSWORD = "X" * 10
VERSION = {"version": "1.0.0"}

type Part = dict[str, Any]


def superset_bundle(settings: Settings) -> dict[str, Part]:
    """Return each file of the bundle by its path. The ids never change, so importing again replaces the dashboard."""
    if not settings.postgres.url:
        raise UserError(f"The dashboard reads the copy in PostgreSQL. Set `postgres.url` in {settings.file} first.")
    address, schema = urlsplit(settings.postgres.url), settings.postgres.schema_name
    server = address.netloc.rpartition("@")[2]

    def id_of(name: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"ewmodels {server}{address.path} {schema} {name}"))

    uri = address._replace(scheme="postgresql", netloc=f"{LOGIN}:{ASK_FOR_PASSWORD}@{server}").geturl()
    name = f"ewmodels ({address.path.lstrip('/')}.{schema})"
    parts: dict[str, Part] = {
        "metadata": {"type": "Dashboard"},
        "databases/ewmodels": {"database_name": name, "sqlalchemy_uri": uri, "uuid": id_of("database")}
        | {"expose_in_sqllab": False, "extra": {}},
    }
    charts = [chart for rows in TABS.values() for row in rows for chart in row]
    for chart in charts:
        ids = {"uuid": id_of(chart.dataset.name), "database_uuid": id_of("database")}
        parts[f"datasets/ewmodels/{chart.dataset.name}"] = _dataset(chart.dataset, schema) | ids
        ids = {"uuid": id_of(chart.title), "dataset_uuid": id_of(chart.dataset.name)}
        options = chart.options | {"viz_type": chart.kind}
        about = {"slice_name": chart.title, "viz_type": chart.kind, "params": options}
        parts[f"charts/{charts.index(chart)}"] = about | ids
    filters = [_filter(tab, id_of(dataset.name), column) for tab, (dataset, column) in FILTERS.items()]
    parts["dashboards/ewmodels"] = {
        "dashboard_title": "Early warning" + " (simulated students)" * settings.simulated,
        "uuid": id_of("dashboard"),
        "position": _layout(charts, [id_of(chart.title) for chart in charts]),
        "metadata": {"native_filter_configuration": filters, "filter_bar_orientation": "HORIZONTAL"}
        | {"cross_filters_enabled": False},
    }
    return {path: part | VERSION for path, part in parts.items()}


def _dataset(dataset: Dataset, schema: str) -> Part:
    columns = [
        {
            "column_name": column.name,
            "verbose_name": LABELS.get(column.name, column.name.replace("_", " ").capitalize()),
            "type": TYPES.get(column.type, column.type).upper(),
            "is_dttm": column.type in ("date", "timestamp"),
            "description": column.description,
        }
        for column in dataset.columns
    ]
    sql = dataset.sql.format(ew=f'"{schema}"')
    return {"table_name": f"ewmodels {dataset.name}", "schema": schema, "sql": sql, "columns": columns, "metrics": []}


def _layout(charts: list[Chart], ids: list[str]) -> Part:
    """Return the dashboard's tree, in which each node lists its children and all its ancestors."""
    nodes: Part = {"DASHBOARD_VERSION_KEY": "v2"}

    def add(kind: str, name: str, parents: list[str], **meta: object) -> list[str]:
        nodes[name] = {"type": kind, "id": name, "children": [], "parents": parents, "meta": meta}
        if parents:
            nodes[parents[-1]]["children"].append(name)
        return [*parents, name]

    tabs = add("TABS", "TABS-all", add("ROOT", "ROOT_ID", []))
    for title, rows in TABS.items():
        tab = add("TAB", _tab_id(title), tabs, text=title)
        for row in rows:
            parents = add("ROW", f"ROW-{charts.index(row[0])}", tab, background="BACKGROUND_TRANSPARENT")
            for chart in row:
                n = charts.index(chart)
                add("CHART", f"CHART-{n}", parents, chartId=n + 1, uuid=ids[n], width=chart.width, height=chart.height)
    return nodes


def _filter(tab: str, dataset_id: str, column: str) -> Part:
    return {
        "id": f"NATIVE_FILTER-{column}",
        "type": "NATIVE_FILTER",
        "name": LABELS[column],
        "filterType": "filter_select",
        "targets": [{"datasetUuid": dataset_id, "column": {"name": column}}],
        "controlValues": {"multiSelect": False, "defaultToFirstItem": True, "searchAllOptions": True},
        "defaultDataMask": {"extraFormData": {}, "filterState": {}, "ownState": {}},
        "requiredFirst": True,
        "cascadeParentIds": [],
        "scope": {"rootPath": [_tab_id(tab)], "excluded": []},
    }


def _tab_id(title: str) -> str:
    return f"TAB-{list(TABS).index(title)}"
