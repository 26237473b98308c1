"""Turns the files of a load into a file of messages. A bad row stops it before the first write."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from hashlib import blake2b
from itertools import repeat
from pathlib import Path

from destination_graph import Converter, DestinationConfig, RowParser
from graph_core import exact_json, scratch
from graph_core.airbyte import messages
from graph_core.errors import ConfigError, MissingGraphError, RowError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.rows import Key, token
from graph_core.model.schema import Schema
from graphferry.files import finding
from graphferry.files import folder as folders
from graphferry.files.finding import Input
from graphferry.files.options import LoadOptions
from graphferry.files.reading import Reader
from graphferry.local_graph.storage import stored_schema
from graphferry.migrations.arrow.casting import same_name
from graphferry.runner.plan import Loaded, Run
from graphferry.runner.prepare import naming

log = logging.getLogger(__name__)

_SEEN = "create table seen (digest blob primary key, place text) without rowid"


def write_messages(path: Path, run: Run, options: LoadOptions, stack: ExitStack) -> Loaded:
    """Reads the file or folder at `path`, and writes the messages that `run` will replay."""
    assert isinstance(run.source, Path)
    if not path.exists():
        raise ConfigError(f"There is no file or folder {path}.")
    if path.is_dir():
        stack.enter_context(folders.locked(path))
    inputs, manifest = finding.find(path, options)
    exported = stored_schema.loads(bytes(manifest.schema).decode()) if manifest else None
    config, target = _destination(run, stack)
    if not (target := target or exported):
        raise ConfigError(
            "The destination does not exist, and only an export's folder has a schema to give it. "
            "Load into a graph that has the model."
        )
    rows = stack.enter_context(closing(_Rows(config, target, options)))
    inputs = [rows.with_model(given, is_alone=given.path == path) for given in inputs]
    inputs.sort(key=lambda given: target.order.get(given.model, 0))
    left_out = rows.left_out(path, manifest.skipped_rows if manifest else 0)
    log.info("Checking the rows of %s.", path)
    with run.source.open("wb") as file:
        for given in inputs:
            schema = exported if exported and given.model in exported.models else target
            file.writelines(line + b"\n" for line in rows.messages(given, schema))
        file.writelines(line + b"\n" for line in left_out)
        # A graph that stages its rows commits them only after this.
        end = {"stream_descriptor": {"name": messages.GRAPH_STREAM}, "status": "COMPLETE"}
        messages.Output(file).send(messages.trace("STREAM_STATUS", stream_status=end))
    models = tuple(given.model for given in inputs if given.model in target.models)
    return Loaded(str(path.resolve()), models, exported)


def _destination(run: Run, stack: ExitStack) -> tuple[DestinationConfig, Schema | None]:
    """The destination's settings, and its schema if it exists."""
    setup = run.destination
    assert setup
    if setup.file and not (setup.file.exists() and setup.file.stat().st_size):
        return DestinationConfig.parse(setup.with_endpoint({"api_key": "-"}).config), None
    with naming("Destination"):
        config = DestinationConfig.parse(setup.served(stack).config)
        graph = config.edition_configs.open()
        try:
            graph.check()
        except MissingGraphError:
            if not run.create:
                raise
            return config, None
        return config, graph.schema


class _Rows:
    """Makes messages of rows. It checks each as the destination will, and for a repeated key."""

    def __init__(self, config: DestinationConfig, target: Schema, options: LoadOptions) -> None:
        self._target, self._options = target, options
        self._is_transformed = config.jsonata_expression is not None
        self._may_skip = config.invalid_record_strategy == "SKIP"
        self._converter = Converter(config, [messages.GRAPH_STREAM], target)
        self._parser = RowParser(target, drop_unknown=config.unknown_fields == "drop")
        self._seen = scratch.database(_SEEN)

    def close(self) -> None:
        self._seen.close()

    def with_model(self, given: Input, *, is_alone: bool) -> Input:
        """Spells the file's model as the destination does. A transform may take any name."""
        name, models = given.model, self._target.models
        if found := same_name(name, models):
            return replace(given, model=found)
        if self._is_transformed or (given.listed and not given.listed.rows):
            return given
        way_out = f"Load {given.path} by itself with --model, or add --exclude-models {name}."
        hint = suggestion(name, models) or f" {'Give --model.' if is_alone else way_out}"
        raise ConfigError(f"{given.path}: The destination has no model {name}.{hint}")

    def left_out(self, path: Path, count: int) -> Iterator[bytes]:
        """Stands in for the rows that an export skipped, so that this run skips them too."""
        if count and not self._may_skip:
            raise ConfigError(
                f"{path} is incomplete: --skip-invalid left {count:,} row{'s' * (count > 1)} out "
                "of its export. Correct the cause and export again, or add --skip-invalid to load "
                "the rest. Nothing was written."
            )
        fault = "--skip-invalid left it out of the export, whose own rejects file has its values."
        message = messages.record(messages.GRAPH_STREAM, None, messages.now_millis())
        return repeat(exact_json.encode(message | {"place": str(path), "fault": fault}), count)

    def messages(self, given: Input, schema: Schema) -> Iterator[bytes]:
        count, now = 0, messages.now_millis()
        for row in Reader(given, schema, self._options, is_transformed=self._is_transformed).rows():
            count, place = count + 1, f"{given.path}, {row.place}"
            message = messages.record(messages.GRAPH_STREAM, {given.model: row.record}, now)
            line = exact_json.encode(message | {"place": place})  # The check changes the record.
            if fault := row.fault or self._fault(message, place):
                if not self._may_skip:
                    raise RowError(f"{place}: {fault} Nothing was written.")
                # A transform may make several rows, of which the destination skips only the bad.
                if row.fault or not self._is_transformed:
                    line = exact_json.encode(exact_json.decode(line) | {"fault": fault})
            yield line
        yield exact_json.encode(messages.counts({"read": {given.model: count}}))
        if given.listed and count != given.listed.rows:
            log.warning(
                "%s has %d rows. Its export wrote %d.", given.path, count, given.listed.rows
            )

    def _fault(self, message: JsonObject, place: str) -> str | None:
        try:
            entries = self._converter.convert(message)
            for entry in entries:
                if entry.fault:
                    raise RowError(entry.fault)
            rows = [self._parser.row(it.model, it.body) for it in entries if not it.operation]
        except RowError as error:
            text = str(error)
            return text if self._is_transformed else text.replace("Field ", "Column ", 1)
        if self._is_transformed or not rows:
            return None
        return self._repeated(rows[0].model, rows[0].key, place)

    def _repeated(self, model: str, key: Key, place: str) -> str | None:
        digest = blake2b(token(model, key), digest_size=16).digest()
        if self._seen.execute("insert or ignore into seen values (?, ?)", (digest, place)).rowcount:
            return None
        [(first,)] = self._seen.execute("select place from seen where digest = ?", (digest,))
        parts = ", ".join(self._target.models[model].key)
        return f"It has the same key ({parts}) as {first}, and would replace that row."
