"""Reads a graph's rows as Arrow batches, through the source connector's own reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import msgspec
import pyarrow as pa
from pydantic import Field as Key
from pydantic import model_validator

from graph_core.dialects.interface import Graph
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import Field
from graph_core.model.values import JSON_TYPES, timestamp
from graphferry.migrations import bad_rows
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Batches, Scan, Source
from graphferry.migrations.platforms.graph import shapes
from graphferry.migrations.platforms.graph.address import GraphAddress
from graphferry.migrations.platforms.graph.shapes import Shape
from graphferry.runner.address import Side
from source_graphql import Read, SourceConfig, plan_reads, read_whole


class GraphSource(GraphAddress, Source):
    """Reads one model of a graph, or the rows of one query."""

    SIDE: ClassVar[Side] = "source"

    query: str = ""
    """GraphQL on one model, in place of `model`."""
    page_size: Annotated[int, Key(ge=1, le=100_000)] = 1000
    """Rows in one request."""

    @model_validator(mode="after")
    def _reads_one_thing(self) -> Self:
        if bool(self.model) == bool(self.query):
            raise ValueError("give either model or query")
        return self

    def scan(self) -> Scan:
        with self._opened() as (graph, read):
            if self.query:
                shape = shapes.of_query(graph, self.query, read.scan.model)
            else:
                shape = shapes.of_model(graph.schema, self.keyed_model(graph))
            numbers = shapes.number_types(shape, _pages(graph, read))
            schema = pa.schema(shapes.arrow_type(shape, numbers))
            return Scan(schema, [partial(self._batches, graph.identity, shape, schema)])

    def _batches(self, identity: str, shape: dict[str, Shape], schema: pa.Schema) -> Batches:
        def as_batch(rows: list[JsonObject]) -> pa.RecordBatch:
            columns = [_column(rows, field, shape[field.name]) for field in schema]
            return pa.record_batch(columns, schema=schema)

        with self._opened() as (graph, read):
            if graph.identity != identity:
                raise GraphferryError("On the worker, this address leads to a different graph.")
            yield from bad_rows.converted(_pages(graph, read), as_batch)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Graph, Read]]:
        chosen = {"query": self.query} if self.query else {"models_filter": [self.model]}
        with self.endpoint() as endpoint:
            config = SourceConfig.parse(endpoint | chosen)
            graph = config.open(rows_per_request=self.page_size)
            graph.check()
            [read] = plan_reads(config, graph)
            yield graph, read


def _pages(graph: Graph, read: Read) -> Iterator[list[JsonObject]]:
    for _, rows in read_whole(graph, [read]):
        yield rows


def _column(rows: list[JsonObject], column: pa.Field, shape: Shape) -> pa.Array:
    found = [row[column.name] for row in rows]
    found = [_from_literal(v, shape, column.name) if literals.is_literal(v) else v for v in found]
    if any(field.type == "timestamptz" for _, field, _ in shapes.leaves(shape, [])):
        found = [_with_iso_times(shape, value) for value in found]
    return casting.from_values(found, column.type, column.name)


def _from_literal(literal: JsonObject, shape: Shape, name: str) -> Any:
    """Converts a literal to a column's value. A geometry stays one, since GeoJSON loses detail."""
    if not isinstance(shape, Field):
        raise GraphferryError(f"The column {name} has an array that a list cannot hold exactly.")
    if shape.type in JSON_TYPES:
        return msgspec.Raw(literal[literals.TEXT])
    return literal if values.is_json(shapes.arrow_type(shape, {})) else literal[literals.TEXT]


def _with_iso_times(shape: Shape, value: Any) -> Any:
    """Converts the times in a value to ISO 8601, since V1 gives milliseconds."""
    if value is None:
        return None
    if isinstance(shape, Field):
        return timestamp(value) if shape.type == "timestamptz" else value
    if isinstance(shape, list):
        return [_with_iso_times(shape[0], item) for item in value]
    return {name: _with_iso_times(member, value[name]) for name, member in shape.items()}
