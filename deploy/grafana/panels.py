"""Grafana's stock panels as JSON, and their layout."""

from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]
Steps = Sequence[tuple[float | None, str]]
"""Each colour with the value from which it holds. The first value is None."""

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
PLAIN: Steps = [(None, "text")]
_GRID_WIDTH = 24


def field(unit: str = "short", steps: Steps = PLAIN, **more: Any) -> Json:
    """How a figure is shown."""
    thresholds = [{"value": value, "color": colour} for value, colour in steps]
    return {"unit": unit, "thresholds": {"mode": "absolute", "steps": thresholds}, **more}


def words(*states: tuple[str, str]) -> Json:
    """A field whose values 0, 1, 2… each stand for a text and a colour."""
    options = {str(n): {"text": text, "color": colour} for n, (text, colour) in enumerate(states)}
    return field(mappings=[{"type": "value", "options": options}])


def _panel(
    kind: str, title: str, text: str, queries: Mapping[str, str], shown: Json, **target: Any
) -> Json:
    """`queries` are by legend."""
    return {
        "type": kind,
        "title": title,
        "description": text,
        "datasource": SOURCE,
        "gridPos": {"h": 4 if kind == "stat" else 8},
        "fieldConfig": {"defaults": shown, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + n), "expr": expr, "legendFormat": legend, **target}
            for n, (legend, expr) in enumerate(queries.items())
        ],
    }


def stat(title: str, text: str, expr: str, shown: Json, label: str | None = None) -> Json:
    """The value now, or with `label` the value of that label."""
    queries = {f"{{{{{label}}}}}" if label else title: expr}
    options = {
        "graphMode": "none",
        "textMode": "name" if label else "value",
        "reduceOptions": {"calcs": ["lastNotNull"]},
    }
    return _panel("stat", title, text, queries, shown, instant=True) | {"options": options}


def graph(title: str, text: str, queries: Mapping[str, str], shown: Json) -> Json:
    marks = "dashed" if len(shown["thresholds"]["steps"]) > 1 else "off"
    style = {
        "color": {"mode": "palette-classic"},
        "custom": {"lineWidth": 2, "showPoints": "never", "thresholdsStyle": {"mode": marks}},
    }
    panel = _panel("timeseries", title, text, queries, shown | style, range=True)
    return panel | {"options": {"tooltip": {"mode": "multi", "sort": "desc"}}}


def bars(title: str, text: str, queries: Mapping[str, str], shown: Json) -> Json:
    options = {"orientation": "horizontal", "displayMode": "basic"}
    return _panel("bargauge", title, text, queries, shown, instant=True) | {"options": options}


def timeline(title: str, text: str, queries: Mapping[str, str], shown: Json) -> Json:
    # Coloured by thresholds, this panel would ignore the words.
    style = {"color": {"mode": "fixed", "fixedColor": "text"}}
    panel = _panel("state-timeline", title, text, queries, shown | style, range=True)
    return panel | {"options": {"legend": {"showLegend": False}}}


def table(
    title: str,
    text: str,
    columns: Mapping[str, tuple[str, Json]],
    order: Mapping[str, bool],
    links: Sequence[Json],
    height: int = 8,
) -> Json:
    """A query for each column, joined on their labels. `order` says if a column descends."""
    queries = {name: expr for name, (expr, _) in columns.items()}
    shown = {"links": list(links), "custom": {"filterable": True}}
    panel = _panel("table", title, text, queries, shown, instant=True, format="table")
    names = {f"Value #{each['refId']}": each["legendFormat"] for each in panel["targets"]}
    panel["transformations"] = [
        {"id": "merge", "options": {}},
        {"id": "organize", "options": {"excludeByName": {"Time": True}, "renameByName": names}},
        # Each sorts by one column, so the one that matters most comes last.
        *(
            {"id": "sortBy", "options": {"sort": [{"field": name, "desc": descends}]}}
            for name, descends in reversed(list(order.items()))
        ),
    ]
    coloured = {"custom.cellOptions": {"type": "color-text"}}
    panel["fieldConfig"]["overrides"] = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": key, "value": value} for key, value in (own | coloured).items()],
        }
        for name, (_, own) in columns.items()
    ]
    return panel | {"gridPos": {"h": height}}


def variable(label: str, selector: str, *, many: bool) -> Json:
    return {
        "type": "query",
        "name": label,
        "label": label.capitalize(),
        "datasource": SOURCE,
        "query": f"label_values({selector}, {label})",
        "refresh": 2,  # With the time range, so that an agent that has gone can be found.
        "sort": 1,
        **({"multi": True, "includeAll": True, "allValue": ".*"} if many else {}),
    }


def page_link(title: str, **place: str) -> Json:
    """To the page. `place` has the Grafana variable for each key of the page's address."""
    keys = "&".join(f"{key}=${{{source}:percentencode}}" for key, source in place.items())
    return {"title": title, "url": "${page:raw}" + (keys and f"#{keys}"), "targetBlank": True}


def dashboard(
    name: str,
    text: str,
    variables: Sequence[Json],
    rows: Sequence[Sequence[Json]],
    page_url: str,
    link: Json,
) -> Json:
    """The panels of a row share its width equally."""
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = _GRID_WIDTH // len(row), max(each["gridPos"]["h"] for each in row)
        for n, panel in enumerate(row):
            place = {"x": n * width, "y": top, "w": width, "h": height}
            panels.append(panel | {"id": len(panels) + 1, "gridPos": place})
        top += height
    source = {"type": "datasource", "name": "datasource", "label": "Source", "query": "prometheus"}
    page = {"type": "textbox", "name": "page", "label": "Page's address", "query": page_url}
    page_now = {"current": {"text": page_url, "value": page_url}}
    return {
        "uid": f"fleetpulse-{name}",
        "title": f"fleetpulse: {name}",
        "description": text,
        "tags": ["fleetpulse"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "links": [
            {"type": "dashboards", "tags": ["fleetpulse"], "keepTime": True},
            {"type": "link", "icon": "external link", **link},
        ],
        "templating": {"list": [source, *variables, page | page_now]},
        "panels": panels,
    }
