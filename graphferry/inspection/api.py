"""`graphferry.inspect`: counts a graph's rows, and describes its models."""

import os
from itertools import chain, islice

from graph_core.dialects.interface import Graph, Span, restriction_of
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema
from graphferry import calls
from graphferry.errors import OptionError
from graphferry.inspection.report import FieldReport, InspectReport, Link, ModelReport
from graphferry.runner.address import open_graph

DEFAULT_ROWS, MOST_ROWS = 3, 1000


def inspect(
    address: str | os.PathLike[str],
    model: str | None = None,
    *,
    rows: int | None = None,
    api_key: str | None = None,
    src_config: JsonObject | None = None,
) -> InspectReport:
    """Describes the models that have rows, or one `model`. Writes nothing.

    `rows` is how many rows to read of each: by default 3 of a named model, and else none. The key
    is `api_key`, or else comes from SRC_API_KEY. `src_config` is for headers and the like.
    """
    wanted = DEFAULT_ROWS * (model is not None) if rows is None else rows
    if type(wanted) is not int or not 0 <= wanted <= MOST_ROWS:
        raise OptionError(f"--rows takes 0 to {MOST_ROWS:,}. For more, use `graphferry export`.")
    opening = open_graph(address, "source", src_config, api_key, rows_per_request=max(wanted, 1))
    with calls.typed_errors(), opening as graph:
        schema = graph.schema
        if model is None:
            counts = _counts(graph, sorted(schema.models))
            chosen = [name for name, count in counts.items() if count != 0]
        else:
            counts, chosen = _with_neighbours(graph, schema.model(model, ConfigError)), [model]
        models = {
            name: _described(schema, name, counts[name], _first_rows(graph, name, wanted))
            for name in chosen
        }
        empty = [name for name, count in counts.items() if count == 0]
        return InspectReport(
            models=models,
            empty=empty,
            views=sorted(schema.views),
            unreadable=schema.unreadable,
            left_out=list(schema.left_out),
            restriction=restriction_of(graph),
        )


def _counts(graph: Graph, names: list[str]) -> dict[str, int | None]:
    counts = dict(zip(names, graph.count([(name, {}) for name in names]), strict=True))
    return counts | _if_empty(graph, [name for name, count in counts.items() if count is None])


def _if_empty(graph: Graph, names: list[str]) -> dict[str, int | None]:
    """Gives 0 for each model that has no rows, which any server can tell, and else None."""
    found = graph.exists([(name, {}) for name in names])
    return {name: None if has_rows else 0 for name, has_rows in zip(names, found, strict=True)}


def _with_neighbours(graph: Graph, model: Model) -> dict[str, int | None]:
    linked = {*model.targets(), *(m.name for m, _ in graph.schema.foreign_keys_to(model.name))}
    return _if_empty(graph, sorted(linked - {model.name})) | _counts(graph, [model.name])


def _first_rows(graph: Graph, name: str, most: int) -> list[JsonObject]:
    if not (most and (model := graph.schema.models[name]).key):
        return []
    pages = graph.scan(model).pages(Span())
    return list(islice(chain.from_iterable(page.rows for page in pages), most))


def _described(schema: Schema, name: str, count: int | None, rows: list[JsonObject]) -> ModelReport:
    model = schema.models[name]
    fields = {
        f.name: FieldReport(f"[{f.type}]" if f.is_list else f.type, f.required, f.generated)
        for f in model.fields.values()
    } | {reference.name: FieldReport(reference.model) for reference in model.references.values()}
    referrers = [
        Link(link.fields, other.name)
        for other in schema.models.values()
        if name in other.targets()
        for link in _links(other)
        if link.model == name
    ]
    in_order = {part: fields[part] for part in (*model.key, *model.data_names())} | fields
    return ModelReport(count, list(model.key), in_order, _links(model), referrers, rows)


def _links(model: Model) -> list[Link]:
    references = [Link([it.name], it.model) for it in model.references.values()]
    return references + [Link(list(it.columns), it.model) for it in model.foreign_keys]
