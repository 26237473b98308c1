"""Writes the files in this folder, and the reference page, from the config models."""

import json
from pathlib import Path

from destination_graph import destination
from graphferry.imports import Job
from source_graphql import source
from specs import migration_job, project_file, reference


def contents() -> dict[str, str]:
    specs = {"source-graphql.json": source.spec(), "destination-graph.json": destination.spec()}
    specs["import-job.json"] = Job.model_json_schema()
    specs["migration-job.json"] = migration_job.schema()
    specs["project.json"] = project_file.schema()
    texts = {name: json.dumps(spec, indent=2) + "\n" for name, spec in specs.items()}
    return texts | {"../docs/reference.md": reference.page()}


if __name__ == "__main__":
    for name, text in contents().items():
        (Path(__file__).parent / name).write_text(text)
