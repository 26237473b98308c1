"""Copies the benchmark's table with dlt. It runs in dlt's own environment."""

import sys

import dlt
from dlt.sources.sql_database import sql_table

url, backend, target, file_format, *strategy = sys.argv[1:]
options = {"conn": url} if backend.startswith("connectorx") else {"tz": "UTC"}
if backend == "connectorx-stream":
    options["return_type"] = "arrow_stream"
table = sql_table(
    url.replace("postgresql:", "postgresql+psycopg2:"),
    table="sample",
    backend=backend.partition("-")[0],
    backend_kwargs=options,
    chunk_size=100_000,
    reflection_level="full_with_precision",
)
places = dlt.destinations
destination = places.postgres(url) if target == "postgres" else places.filesystem("out")
pipeline = dlt.pipeline("peer", "state", destination=destination, dataset_name="arrived")
if strategy:  # It is told that no key repeats, which saves it a sort.
    merge = {"disposition": "merge", "strategy": strategy[0], "deduplicated": True}
    table.apply_hints(write_disposition=merge, primary_key="id")
pipeline.run(table, table_name="sample", loader_file_format=file_format)
