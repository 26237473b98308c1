"""Writes the files in this folder from the config models."""

import json
from pathlib import Path

from destination_graph import destination
from source_graphql import source


def contents() -> dict[str, str]:
    specs = {"source-graphql.json": source.spec(), "destination-graph.json": destination.spec()}
    return {name: json.dumps(spec, indent=2) + "\n" for name, spec in specs.items()}


if __name__ == "__main__":
    for name, text in contents().items():
        Path(__file__).with_name(name).write_text(text)
