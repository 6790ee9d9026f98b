"""Writes the reference pages from the settings and the table declarations: `make docs`."""

import json
from importlib import import_module

from crashlake.lake.tables import MODEL_METRICS, MODELS, RUNS
from crashlake.sources.tables import DATA_TABLES
from crashlake.study import JOBS, Study
from tests.conftest import ROOT

GENERATED = "<!-- Written by `make docs` from the code. Change the code, not this page. -->\n"
TYPES = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "true or false",
    "object": "mapping",
}


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in line) + " |\n"
        for line in lines
    )


def type_of(schema):
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(type_of(choice) for choice in schema["anyOf"] if choice.get("type") != "null")
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return ", ".join(f"`{choice}`" for choice in choices)
    if schema.get("type") == "array":
        return f"list of {type_of(schema.get('items') or schema['prefixItems'][0])}"
    values = schema.get("additionalProperties") or next(
        iter(schema.get("patternProperties", {}).values()), None
    )
    return (
        f"mapping to {type_of(values)}" if isinstance(values, dict) else TYPES.get(schema.get("type"), "any")
    )


def default_of(name, field, model):
    if name in model.get("required", ()):
        return "required"
    default = field.get("default")
    return "" if default in (None, [], "") or isinstance(default, dict) else f"`{json.dumps(default)}`"


def study_page():
    schema = Study.model_json_schema()
    text = (
        f"{GENERATED}\n# The study file\n\nWherever a list is expected, a single value stands for a list of one. "
        "A job's section may be empty, to take its defaults, or a list, to use the job several times.\n"
    )
    for name, model in {"Study": schema, **schema["$defs"]}.items():
        rows = [
            [f"`{key}`", type_of(field), default_of(key, field, model), field.get("description", "")]
            for key, field in model["properties"].items()
        ]
        text += f"\n## {name}\n\n{' '.join(model.get('description', '').split())}\n\n"
        text += markdown_table(["Key", "Type", "Default", "Meaning"], rows)
    return text


def tables_page():
    groups = {job: import_module(f"crashlake.jobs.{job}").WRITES for job in JOBS}
    groups["ingest"] = (*DATA_TABLES.values(), *groups["ingest"])
    groups["All jobs"] = (MODEL_METRICS, MODELS, RUNS)
    text = f"{GENERATED}\n# Data dictionary\n\nThese are the core columns. A source's mapping or a job may add more.\n"
    for job, tables in groups.items():
        text += f"\n## {job}\n" if tables else ""
        for table in tables:
            key = f" Key: {', '.join(f'`{name}`' for name in table.key)}." if table.key else ""
            rows = [[f"`{column.name}`", f"`{column.type}`", column.description] for column in table.columns]
            text += f"\n### `{table.name}`\n\n{table.grain}{key}\n\n"
            text += markdown_table(["Column", "Type", "Meaning"], rows)
    return text


PAGES = {ROOT / "docs" / "study-file.md": study_page, ROOT / "docs" / "tables.md": tables_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
