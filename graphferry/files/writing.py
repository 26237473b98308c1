"""Writes the temporary graph of an export as files."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa

from graph_core import exact_json
from graph_core.dialects.interface import Graph, Span
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field, Model, Schema
from graphferry.files import cells, columns
from graphferry.files import folder as folders
from graphferry.files.cells import Cell
from graphferry.files.options import ExportOptions
from graphferry.files.spreadsheet_damage import FragileCells
from graphferry.local_graph.storage import graph_file, stored_schema
from graphferry.migrations.arrow import casting, inference
from graphferry.migrations.formats.base import Sink
from graphferry.migrations.formats.keys import FormatKeys
from graphferry.migrations.platforms.graph import shapes
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.plan import Run
from graphferry.runner.report import CopyReport
from source_graphql import SourceConfig

log = logging.getLogger(__name__)

Pages = Callable[[], Iterator[list[JsonObject]]]


def write_folder(run: Run, folder: Path, options: ExportOptions, report: CopyReport) -> None:
    """Writes a file for each model that the run wrote to, or was asked for by name."""
    assert run.destination
    assert run.destination.file
    schema = graph_file.read_header(run.destination.file).schema
    reading = run.source.config if isinstance(run.source, ConnectorSetup) else {}
    writing = run.destination.config
    chosen = {name for name, counts in report.models.items() if counts.written}
    if not writing.get("jsonata_expression"):
        chosen |= schema.models.keys() & reading.get("models_filter", ())
    # A field that no record had must not come back as null, and blank what a graph holds.
    is_partial = reading.get("query") or writing.keys() & {
        "jsonata_expression",
        "exclude_fields_map",
    }
    names = {f"{name}.{options.format}": name for name in sorted(chosen)}
    log.info("Writing %d file%s to %s.", len(names), "s" * (len(names) != 1), folder)
    with ExitStack() as stack:
        graph = SourceConfig.parse(run.destination.served(stack).endpoint).open()
        drafts = stack.enter_context(folders.drafting(folder, list(names)))
        files = {}
        for name, model in names.items():
            pages = partial(_pages, graph, model)
            table = _Table(schema, schema.models[model], options, pages, bool(is_partial))
            with drafts.created(name) as file:
                table.write(file)
            files[name] = table.listed(folders.digest(drafts.path / name))
        drafts.publish(
            folders.Manifest(
                skipped_rows=report.totals.rejected,
                raw_csv=options.raw_csv,
                files=files,
                schema=msgspec.Raw(stored_schema.dumps(schema)),
            )
        )


def _pages(graph: Graph, model: str) -> Iterator[list[JsonObject]]:
    return (page.rows for page in graph.scan(graph.schema.models[model]).pages(Span()))


class _Column:
    """A column to write. Its values show whether it is needed, and which type holds them all."""

    def __init__(self, name: str, field: Field, is_plain: bool, is_typed: bool) -> None:
        self.name, self.cell, self.has_values = name, Cell(field, is_plain), False
        shape: shapes.Shape = [replace(field, is_list=False)] if field.is_list else field
        self.kind = shapes.arrow_type(shape, {}) if is_typed else pa.string()
        self._needs_scale = is_typed and field.type == "numeric" and not field.is_list

    def survey(self, rows: list[JsonObject]) -> None:
        if not (found := [v for v in columns.values_in(self.name, rows) if v is not None]):
            return
        self.has_values = True
        if self.cell.is_text and any(type(value) is not str for value in found):
            self.cell = replace(self.cell, has_structure=True)
        if self._needs_scale:
            scale = len(self.cell.text(found[0]).partition(".")[2])
            self.kind, self._needs_scale = inference.decimal_type(max(38 - scale, 1), scale), False
        if self.kind != pa.string() and not (self.kind and self._fits(self._texts(found))):
            self.kind = pa.string()

    def _fits(self, texts: pa.Array) -> bool:
        with suppress(casting.InexactError):
            typed = casting.cast(texts, self.kind, self.name)
            # These have several spellings, of which a graph keeps none.
            is_respelt = pa.types.is_floating(self.kind) or self.kind == shapes.INSTANT
            return bool(is_respelt or cells.texts_of(typed).equals(texts))
        return False

    def _texts(self, found: list[Any]) -> pa.Array:
        return pa.array([None if v is None else self.cell.text(v) for v in found], pa.string())

    def array(self, rows: list[JsonObject]) -> pa.Array:
        return casting.cast(self._texts(columns.values_in(self.name, rows)), self.kind, self.name)


class _Table:
    """One model's file. The rows are read twice: to settle the columns, and to write them."""

    def __init__(
        self, schema: Schema, model: Model, options: ExportOptions, pages: Pages, is_partial: bool
    ) -> None:
        self._options, self._pages, self._rows = options, pages, 0
        self._fragile = FragileCells()
        fields, is_typed = columns.exported(schema, model), options.format == "parquet"
        every = [_Column(name, field, model.is_plain, is_typed) for name, field in fields.items()]
        for rows in pages():
            self._rows += len(rows)
            for column in every:
                column.survey(rows)
        filled = {*model.key, *(c.name.partition(".")[0] for c in every if c.has_values)}
        self._columns = [
            column
            for column in every
            if (column.has_values or not column.name.endswith(columns.MARK))
            and (not is_partial or column.name.partition(".")[0] in filled)
        ]

    def write(self, file: BinaryIO) -> None:
        names = [column.name for column in self._columns]
        if self._options.format == "jsonl":
            for rows in self._pages():
                found = zip(*(columns.values_in(name, rows) for name in names), strict=True)
                file.write(exact_json.encode_lines(dict(zip(names, r, strict=True)) for r in found))
            return
        options = {"spreadsheet": not self._options.raw_csv}
        keys = FormatKeys.parse({"fileformat": self._options.format, "sparkoptions": options})
        schema = pa.schema([(column.name, column.kind) for column in self._columns])
        with keys.format.writing(Sink(file), schema) as write:
            for rows in self._pages():
                write(
                    batch := pa.record_batch([c.array(rows) for c in self._columns], schema=schema)
                )
                if self._options.format == "csv":
                    self._fragile.add(batch)

    def listed(self, digest: str) -> folders.Listed:
        structured = tuple(column.name for column in self._columns if column.cell.has_structure)
        counts = dict(+self._fragile.numbers), dict(+self._fragile.empty_texts)
        return folders.Listed(self._rows, digest, structured, *counts)
