"""Copies a graph under PyAirbyte. graphferry's two connectors must be on the PATH."""

import os

import airbyte


def endpoint(side):
    return {
        "api_url": os.environ[f"{side}_URL"],
        "api_key": os.environ[f"{side}_API_KEY"],
        "graph": os.environ[f"{side}_GRAPH"],
    }


source = airbyte.get_source(
    "source-graphql",
    local_executable="source-graphql",
    config=endpoint("SRC") | {"result_model": "Flat"},
    streams="*",
)
destination = airbyte.get_destination(
    "destination-graph",
    local_executable="destination-graph",
    config={"edition_configs": endpoint("DST")},
)
source.check()
destination.check()
# PyAirbyte's cache would rename the records' fields, which are the models' names.
result = destination.write(source, cache=False, write_strategy="append")
print(f"Copied {result.processed_records} rows.")
