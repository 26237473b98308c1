"""Leaves out and redacts the fields that the config names, wherever a model's fields appear."""

import hashlib
from collections import defaultdict
from difflib import get_close_matches
from typing import Any

from destination_graph.config import DestinationConfig
from destination_graph.privacy.pii_patterns import Redactor
from destination_graph.records.entries import Entry
from graph_core import exact_json
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.schema import ORIGIN, Model, Schema, expanded_member


class FieldRules:
    """Applies `exclude_fields_map` and `redact_fields_map` to entries."""

    def __init__(self, config: DestinationConfig, schema: Schema) -> None:
        self._models = schema.models
        self._excluded = config.excluded_fields(schema)
        self._redacted = config.redacted_fields(schema)
        self.redacted_keys: dict[bytes, bytes] = {}
        """The digest of each key value that redaction has made, with that of its original."""
        self._near_misses = defaultdict[str, dict[str, str]](dict)
        for name, fields in self._excluded.items():
            model = schema.model(name, ConfigError)
            _check_exclusion(model, fields)
            self._near_misses[name] = _near_misses(model, fields)
            fields.update([r.column for r in model.references.values() if r.name in fields])
        for name, fields in self._redacted.items():
            _check_redaction(schema.model(name, ConfigError), fields)
        if config.redact_fields_map:
            self._redactor = Redactor(config.redact_custom_regex, config.redact_custom_replace)

    def apply(self, entry: Entry) -> None:
        model, body = self._models.get(entry.model), entry.body
        if model is None:
            return
        if not entry.operation:
            entry.body = self._row(model, body)
        elif entry.operation == "Deletion":
            body["where"] = self._condition(model, body.get("where"))
        else:
            body |= {k: self._row(model, body[k]) for k in ("data", "where", "patch") if k in body}
            if type(mask := body.get("mask")) is list:
                excluded = self._excluded[model.name]
                body["mask"] = [name for name in mask if str(name) not in excluded]

    def _row(self, model: Model, row: Any) -> Any:
        if type(row) is list:
            return [self._row(model, item) for item in row]
        if type(row) is not dict:
            return row
        if type(row.get("nodes")) is list and "nodes" not in model.fields:  # V1's list of rows.
            row = row | {"nodes": self._row(model, row["nodes"])}
        for named, meant in self._near_misses[model.name].items():
            if meant in row and named not in row:
                raise ConfigError(
                    f"exclude_fields_map: neither the graph nor a record has {model.name}.{named}. "
                    f"Did you mean {meant}? If not, take it out and set `unknown_fields: drop`."
                )
        excluded, redacted = self._excluded[model.name], self._redacted[model.name]
        kept = {}
        for name, value in row.items():
            if name in excluded or _repeats(name, model, row, excluded | redacted):
                continue
            if name in redacted:
                value = self._redact(model, name, value)
            elif target := _target(model, name):
                value = self._row(self._models[target], value)
            kept[name] = value
        return kept

    def _condition(self, model: Model, where: Any) -> Any:
        """Redacts a deletion's condition. No test is left out, since it would then match more."""
        if type(where) is not dict:
            return where
        kept = dict(where)
        for name, value in where.items():
            if name in self._redacted[model.name]:
                kept[name] = self._redact(model, name, value)
                if kept[name] != value and name not in model.key:
                    raise ConfigError(
                        f"A deletion tests {model.name}.{name}, which is redacted, so it could "
                        "match another row. Delete by the key instead."
                    )
            elif name in model.references:
                kept[name] = self._condition(self._models[model.references[name].model], value)
        return kept

    def _redact(self, model: Model, name: str, value: Any) -> Any:
        if value == literals.JSON_NULL:
            return value
        redacted = self._redactor.redact(literals.shown(value))
        if name in model.key and redacted != value:
            became, was = _digest([model.name, name, redacted]), _digest(value)
            if self.redacted_keys.setdefault(became, was) != was:
                raise ConfigError(
                    f"Redaction gives two values of the key field {model.name}.{name} the same "
                    "text, so their rows would merge. Take it out of redact_fields_map, and make "
                    "new keys with a transform."
                )
        return redacted


def _target(model: Model, name: str) -> str | None:
    reference = model.references.get(name)
    return reference.model if reference else model.back_references.get(name)


def _repeats(name: str, model: Model, row: JsonObject, hidden: set[str]) -> bool:
    """Whether a generated field, such as `statusDetail`, shows part of a hidden one."""
    if not hidden or (name in model.fields and not model.fields[name].generated):
        return False
    return any(
        type(row.get(column)) is dict and expanded_member(name, column) in row[column]
        for column in hidden
    )


def _digest(value: Any) -> bytes:
    return hashlib.blake2b(exact_json.encode_sorted(value), digest_size=16).digest()


def _check_exclusion(model: Model, fields: set[str]) -> None:
    for name in sorted(fields.intersection(model.key)):
        raise ConfigError(
            f"exclude_fields_map: {model.name}.{name} is part of the key, so rows would merge."
        )


def _near_misses(model: Model, fields: set[str]) -> dict[str, str]:
    """Pairs each excluded name that the graph lacks with a field that it may be a typo for."""
    written = {n.lower(): n for n in model.data_names() if n not in fields and n not in model.key}
    return {
        name: written[close]
        for name in fields - {*model.fields, *model.references}
        for close in get_close_matches(name.lower(), written, n=1, cutoff=0.75)
    }


def _check_redaction(model: Model, fields: set[str]) -> None:
    texts = [
        field.name
        for field in model.fields.values()
        if field.type in ("String", "citext", "bpchar", "json", "jsonb")
        and not field.generated
        and (model.is_plain or field.name != ORIGIN)
    ]
    for name in sorted(fields.difference(texts)):
        raise ConfigError(
            f"redact_fields_map: {model.name} has no text or JSON field {name} to redact."
            + suggestion(name, texts)
        )
