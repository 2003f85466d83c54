"""Writes the tables of settings and metrics in docs/ from the code: python -m tests.references"""

import json

from spanwarden.config import Config
from spanwarden.metrics import Metrics
from tests.support.tools import ROOT

MARKER = "<!-- The rest of this page is generated: python -m tests.references -->\n"

_TYPES = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "true or false",
    "object": "map",
}


def _table(heads, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def _unwrap(field, definitions):
    """The schema of one value, and whether the key takes a list of them."""
    field = field.get("anyOf", [field])[0]
    if "items" in field:
        return _unwrap(field["items"], definitions)[0], True
    return definitions.get(field.get("$ref", "").rpartition("/")[2], field), False


def _rows(name, field, definitions):
    value, many = _unwrap(field, definitions)
    if "properties" in value:
        yield [f"`{name}`", "list" if many else "section", "", field["description"]]
        for key, inner in value["properties"].items():
            yield from _rows(f"{name}{'[]' if many else ''}.{key}", inner, definitions)
        return
    kind = value.get("format") or _TYPES.get(str(value.get("type")), "value")
    kind = ", ".join(f"`{choice}`" for choice in value["enum"]) if "enum" in value else kind
    default = field.get("default", ...)
    if default is ...:
        shown = "required"
    elif default in (None, "", [], {}):
        shown = ""
    else:
        shown = f"`{default if isinstance(default, str) else json.dumps(default)}`"
    yield [f"`{name}`", "list" if many else kind.replace("password", "secret"), shown, field["description"]]


def settings():
    schema = Config.model_json_schema()
    heads = ["Key", "Value", "Default", "Meaning"]
    general, sections = [], ""
    for name, field in schema["properties"].items():
        first, *rest = _rows(name, field, schema["$defs"])
        if rest:
            sections += f"\n### `{name}`\n\n{field['description']}\n\n{_table(heads, rest)}"
        else:
            general.append(first)
    return f"\n{_table(heads, general)}{sections}"


def metrics():
    rows = [
        [
            f"`{family.name}`",
            family.kind,
            ", ".join(f"`{label}`" for label in family.labels),
            family.description,
        ]
        for family in Metrics().families
    ]
    return "\n" + _table(["Metric", "Type", "Labels", "Meaning"], rows)


PAGES = {ROOT / "docs" / "configuration.md": settings, ROOT / "docs" / "metrics.md": metrics}


def current(path):
    return path.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + PAGES[path]()


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page), encoding="utf-8")
