"""Prepares a local graph for a copy, and marks it as finished once the copy has arrived."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from graph_core.airbyte import messages
from graph_core.dialects.interface import Graph, restriction_of
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject, encode
from graph_core.model.schema import Schema
from graphferry.local_graph.integrity import completeness, constraints
from graphferry.local_graph.storage import copy_history, damage, graph_file, schema_changes
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.backup.missing_parents import fetch_missing_parents
from graphferry.runner.plan import Loaded
from graphferry.runner.tracker import Tracker
from source_graphql import SourceConfig, plan_reads

log = logging.getLogger(__name__)

_SELECTING = {"models_filter": "--models", "exclude_models": "--exclude-models"}
_CHOOSING = {"query": "--query", "subset": "--subset", "jsonata_expression": "--transform"}
_CHANGING = {
    "mask": "--mask",
    "origin": "--origin",
    "replace_origin_map": "--map-origin",
    "exclude_fields_map": "--dst.exclude_fields_map",
    "redact_fields_map": "--dst.redact_fields_map",
}


class Backup:
    """One copy into a local graph. A replay of messages has no `source` and no `graph`."""

    _outcome: tuple[int, bool] | None = None
    _wanted: schema_changes.WantedSchema | None = None
    _is_own_source = False
    _file_id: str | None = None
    written_before = 0.0
    """The time of the file's last write before this run."""
    revision = 0
    """Rises when a new schema takes values out of the file, so that saved state no longer holds."""

    def __init__(
        self,
        target: ConnectorSetup,
        source: ConnectorSetup | None,
        graph: Graph | None,
        loaded: Loaded | None = None,
    ) -> None:
        assert target.file
        self._setup, self._path, self._source = target, target.file, graph
        self._is_transformed = bool(target.config.get("jsonata_expression"))
        if not (source and graph):
            self.copy = _copy_record(
                loaded.address if loaded else "a file of messages", target.config
            )
            return
        self._is_own_source = graph.instance.endswith(f" {graph_file.file_id(self._path)}")
        config, settings = SourceConfig.parse(source.config), source.config | target.config
        # Buckets share a file, so each must ask for the same schema.
        whole = config.model_copy(update={"bucket_id": 1, "bucket_total": 1})
        adds_fields = settings.get("unknown_fields") != "drop"
        self._wanted = schema_changes.WantedSchema(graph.schema, _names(whole, graph), adds_fields)
        is_filtered = restriction_of(graph) and not config.trust_role
        self.copy = replace(
            _copy_record(str(source.file.resolve()) if source.file else config.address, settings),
            identity=graph.identity,
            models=_names(config, graph),
            bucket=(config.bucket_id, config.bucket_total) if config.bucket_total > 1 else None,
            every_row=not any(map(settings.get, _CHOOSING)),
            lacks="any that Hasura hid from the role" if is_filtered else _missing_rows(source),
        )

    def new_schema(self) -> Schema | None:
        """Returns the schema that the file needs for this copy, or None if it has that already."""
        damage.check(self._path)
        header = graph_file.read_header(self._path)
        # A transform may be there to fit the rows to a file that came from elsewhere.
        is_foreign = not header.copies or not all(c.is_from(self.copy) for c in header.copies)
        if not self._wanted or self._is_own_source or (self._is_transformed and is_foreign):
            return None
        schema = schema_changes.schema_for(header, self._wanted, self.copy)
        return None if schema == header.schema else schema

    def check_leaves_no_originals(self, folder: Path) -> None:
        """Refuses a change of schema that would save unmasked rows beside a masked file."""
        masks = {copy.mask for copy in graph_file.read_header(self._path).copies}
        if not self.copy.mask or masks == {self.copy.mask}:
            return
        with TemporaryDirectory(dir=folder) as scratch:
            change = self._migrated_copy(Path(scratch, "trial.db"))
        if change.left_behind:
            raise ConfigError(
                f"{self._path} holds rows that were not copied under this mask, and the source's "
                "new schema has no place for some of their values. Saving those beside the file "
                "would keep them unmasked. Move or delete the file, and run the copy again."
            )

    def for_dry_run(self, folder: Path) -> ConnectorSetup:
        """Returns a temporary duplicate of the file that has the new schema."""
        change = self._migrated_copy(stand_in := folder / "followed.db")
        log.info("%s would take the source's schema for %s.", self._path, _list(change.models))
        return replace(self._setup, file=stand_in)

    def _migrated_copy(self, path: Path) -> schema_changes.Change:
        """Makes a duplicate of the file, and gives that the new schema."""
        assert self._wanted
        with graph_file.explained(path, "make"), closing(graph_file.connect(self._path)) as file:
            schema_changes.duplicate(file, path)
        return schema_changes.apply(path, self._wanted, self.copy)

    def begin(self, stack: ExitStack) -> ConnectorSetup:
        """Updates the schema, and serves the file until the stack closes.

        The file is then marked as finished, if `complete` has been called.
        """
        self._file_id = graph_file.file_id(self._path)
        self.written_before = self.last_write()
        if self._wanted and self.new_schema():
            self._log_change(schema_changes.apply(self._path, self._wanted, self.copy))
        header = graph_file.read_header(self._path)
        self.revision = header.revision
        if self._is_own_source:  # Or the file could not be the source of the run that finishes it.
            edit = copy_history.edit("the graph itself", header.schema.models)
            return self._setup.served(stack, edit)
        if not self._wanted:
            self.copy = replace(self.copy, models=tuple(header.schema.models))
        stack.push(self._finish)
        return self._setup.served(stack, self.copy)

    def last_write(self) -> float:
        try:
            return graph_file.last_write(self._path)
        finally:  # If the file has gone, that is the error to tell of.
            with graph_file.explained(self._path, "write"):
                graph_file.check_in_place(self._path, self._file_id)

    def complete(
        self, served: ConnectorSetup, code: int, tracker: Tracker, *, is_continued: bool
    ) -> int:
        """Fetches missing parents once the connectors have succeeded. Returns the exit code."""
        if self._source and self._wanted and self.copy.every_row and not code:
            models = self.copy.models, self._wanted.models
            code = fetch_missing_parents(self._source, served, *models, tracker)
            self._check_unique_values(self._source.schema)
        self._outcome = code, is_continued
        return code

    def _check_unique_values(self, source: Schema) -> None:
        for model in map(source.models.__getitem__, self.copy.models):
            for names in model.unique:
                if constraints.has_repeats(self._path, model.name, names):
                    raise GraphferryError(
                        f"The backup could not be restored: two rows of {model.name} have the same "
                        f"{', '.join(names)}, which is unique in the source. If one has been "
                        "deleted there, run the copy again with --mirror. A mask on such a field "
                        "must be hash or email."
                    )

    def _log_change(self, change: schema_changes.Change) -> None:
        if change.models:
            log.info("%s takes the source's schema for %s.", self._path, _list(change.models))
        if change.former_file:
            counts = [f"{count:,} of {name}" for name, count in sorted(change.left_behind.items())]
            log.warning(
                "Rows that were in the file hold values that the new schema has no place for: %s. "
                "This copy writes those that the source still has. The graph as it was is in %s.",
                _list(counts),
                change.former_file,
            )

    def _finish(self, failure: object, *_: object) -> None:
        if failure or not self._outcome:
            return
        (code, is_continued), copy = self._outcome, self.copy
        if code == messages.EXIT_SKIPPED:
            copy = replace(copy, lacks="those that --skip-invalid left out")
        is_mirror = self._setup.config.get("mirror") is True and not code
        completeness.finish(
            self._path, self._file_id, copy, is_mirror=is_mirror, is_continued=is_continued
        )
        try:
            completeness.check_finished(self._path)
        except ConfigError as error:
            if copy.bucket:
                log.info("%s is unfinished until its other buckets have ended.", self._path)
                return
            # Only a copy of the whole graph answers for the file, and only if no other has it open.
            is_whole = copy.every_row and "--models" not in copy.selection
            if is_whole and not graph_file.sibling(self._path, "-wal").exists():
                raise GraphferryError(f"This copy's rows have arrived, but {error}") from None
            log.warning("%s", error)


def _copies_in(source: ConnectorSetup) -> tuple[CopyRecord, ...]:
    return graph_file.read_header(source.file).copies if source.file else ()


def _missing_rows(source: ConnectorSetup) -> str | None:
    """The rows that a local graph is known not to have, although its copies have finished."""
    return next((copy.lacks for copy in _copies_in(source) if copy.lacks), None)


def check_source(
    source: ConnectorSetup, target: ConnectorSetup | None, *, full_refresh: bool
) -> None:
    """Warns if a local source lacks rows, and refuses a run that would delete them too."""
    for copy in _copies_in(source):
        if copy.selection or copy.shaping:
            log.info("%s holds %s.", source.file, copy)
    if missing := _missing_rows(source):
        settings = target.config if target else {}
        deletes = settings.get("mirror") or (full_refresh and settings.get("origin"))
        if deletes and settings.get("max_delete") is None:
            raise ConfigError(
                f"{source.file} lacks rows: {missing}. This run would delete them from the "
                "destination. Copy without deleting, or allow it with --max-delete."
            )
        log.warning("%s lacks rows: %s.", source.file, missing)


def _copy_record(address: str, settings: JsonObject) -> CopyRecord:
    """Describes a copy for the file's history.

    It names a mask, query or transform, but holds none of its text, which may be private.
    """
    selection, shaping = list[str](), list[str]()
    for key, flag in _SELECTING.items():
        selection += [flag, ",".join(settings[key])] if settings.get(key) else []
    for key, flag in (_CHOOSING | _CHANGING).items():
        shaping += filter(None, [flag, settings.get(f"{key}_name")]) if settings.get(key) else []
        shaping += [word for name in settings.get(f"more_{key}s") or () for word in (flag, name)]
    shaping += ["--drop-unknown"] * (settings.get("unknown_fields") == "drop")
    masks = [settings.get("mask"), settings.get("more_masks")]
    digest = sha256(encode(masks)).hexdigest() if any(masks) else None
    return CopyRecord(address, selection=tuple(selection), shaping=tuple(shaping), mask=digest)


def _names(config: SourceConfig, graph: Graph) -> tuple[str, ...]:
    return tuple(read.model.name for read in plan_reads(config, graph))


def _list(items: list[str]) -> str:
    return ", ".join(items[:10]) + (f" and {len(items) - 10} more" if items[10:] else "")
