"""Builds a mask's rules, and refuses any that would leak a value, merge rows or not fit."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from destination_graph.config import DestinationConfig
from destination_graph.privacy import shift
from destination_graph.privacy.linked_columns import folded_keys, foreign_key_columns
from destination_graph.privacy.mask_functions import (
    Every,
    Mask,
    Path,
    Pseudonyms,
    Rule,
    keep,
    rule_name,
)
from destination_graph.privacy.mask_paths import PathCheck
from destination_graph.privacy.mask_syntax import listing_of
from destination_graph.privacy.mask_wildcards import NAMED
from destination_graph.privacy.pii_patterns import Redactor
from destination_graph.records.entries import WITHHELD
from graph_core import exact_json
from graph_core.config import yaml_text
from graph_core.config.yaml_text import Node
from graph_core.errors import ConfigError, suggestion
from graph_core.model.schema import ORIGIN, Field, Model, Schema
from graph_core.model.values import JSON_TYPES

TEXT_TYPES = ("String", "citext", "bpchar")
INTEGER_TYPES = ("smallint", "Int", "bigint")
_FOR_KEYS = ("hash", "email", "phone", "scramble", "keep")
_OTHER_TYPES = {"phone": INTEGER_TYPES, "scramble": INTEGER_TYPES, "shift": shift.TIME_TYPES}
"""The types that some masks take, besides text and JSON."""
_HOLDS_NO_TEXT = re.compile(r"Boolean|Int|Float|(small|big)int|float8|numeric|date|time.*")


class MaskFile:
    """The user's mask files, merged and validated against the destination's schema."""

    def __init__(self, config: DestinationConfig, schema: Schema) -> None:
        assert config.mask is not None
        assert config.mask_key
        texts = {config.mask_name: config.mask} | config.more_masks
        self.name = " with ".join(texts)
        self.rules = defaultdict[str, dict[str, list[Rule]]](dict)
        """By model and field."""
        self.lossy = defaultdict[str, set[str]](set)
        """The fields in which two values may become one."""
        self.shifted = defaultdict[tuple[str, str], set[Path]](set)
        """The paths under `shift`, whose rules need the row's number of days first."""
        self._config, self._schema = config, schema
        self.pseudonyms = Pseudonyms(config.mask_key.get_secret_value())
        documents = [yaml_text.parse(text, name) for name, text in texts.items()]
        contents = sorted((d.plain() for d in documents), key=exact_json.encode_sorted)
        self.fingerprint = self.pseudonyms.hash(contents)
        """Changes with the key and the rules, but not with comments or layout."""
        redacted = config.redacted_fields(schema)
        self._joined = {parent for _, parent in foreign_key_columns(schema)}
        self._folded = folded_keys(schema)
        self.listing = listing_of(documents, schema)
        self.paths = PathCheck(self.listing, config.mask_paths_found)
        for (model, name), paths in self.listing.items():
            rules = self.rules[model][name] = []
            for path in sorted(paths, key=lambda p: (p.count(Every.MEMBER), -len(p), str(p))):
                kind, node, _, rank = paths[path]
                if name in redacted[model]:
                    raise node.error(f"{name} is in redact_fields_map too. Name it in one place.")
                if kind not in _FOR_KEYS:
                    self.lossy[model].add(name)
                try:
                    mask = self._mask(schema.models[model], name, path, kind, node)
                except ConfigError as error:
                    if rank == NAMED:
                        raise
                    hint = f"A wildcard matches {model}.{name}: list it by name to overrule that."
                    raise ConfigError(f"{error} {hint}") from None
                rules.append(Rule(path, mask))
        self.refused = {
            name: self._unlisted(model) - redacted[name] if config.mask_strict else set()
            for name, model in schema.models.items()
        }
        """The fields that a strict mask does not list, and that must therefore be null."""

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of mask that each field or path gets, with wildcards expanded."""
        return {
            rule_name(column, path): listed.kind
            for column, paths in self.listing.items()
            for path, listed in paths.items()
        }

    def strict_error(self, fields: Iterable[tuple[str, str]]) -> ConfigError:
        listed = ", ".join(f"{model}.{name}" for model, name in sorted(fields))
        return ConfigError(
            f"The mask is strict, and {self.name} does not list these text or JSON fields: "
            f"{listed}. Give each a mask, or `keep`. A path does not list the rest of its field."
        )

    def is_key(self, model: Model, name: str) -> bool:
        """Whether the field is part of the model's key, or a foreign key refers to it."""
        return name in model.key or (model.name, name) in self._joined

    def _unlisted(self, model: Model) -> set[str]:
        covered = {
            name
            for name, rules in self.rules[model.name].items()
            if any(set(rule.path) <= {Every.ITEM} for rule in rules)
        }
        return {name for name in model.fields if needs_entry(model, name)} - covered

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self._config.redact_custom_regex, self._config.redact_custom_replace)

    def _mask(self, model: Model, name: str, path: Path, kind: str, node: Node) -> Mask:
        what, is_key = f"{model.name}.{name}", self.is_key(model, name)
        _check_field(model, name, node)
        if name in model.references and (path or kind not in ("null", "keep")):
            raise node.error(
                f"{what} is a reference, which takes only null. To mask what it holds, mask the "
                f"key of {model.references[name].model}."
            )
        if kind == "shift" and (obstacle := shift.obstacle(self._schema, model, name)):
            raise node.error(f"`shift` moves each row by its own days, and {what} {obstacle}.")
        if is_key and kind not in _FOR_KEYS:
            raise node.error(
                f"{what} is part of the key, and `{kind}` could give two rows one key, so they "
                "would merge. A key takes only hash, email, phone or scramble."
            )
        field = _field_at(model.fields.get(name, Field(name, "String")), path, node)
        if kind == "keep":
            return keep
        if kind == "null":
            if field.required:
                raise node.error(f"{what} cannot hold null. Give it {{constant: VALUE}}.")
            return lambda _: None
        if kind == "constant":
            constant = node.value["constant"].as_value_of(field)
            return lambda _: constant
        if not (takes_text(field) or field.type in (*JSON_TYPES, *_OTHER_TYPES.get(kind, ()))):
            does = "takes dates" if kind == "shift" else "gives text"
            others = "" if is_key else " It takes null or {constant: VALUE}."
            raise node.error(f"`{kind}` {does}, and {what} is of type {field.type}.{others}")
        if kind == "redact":
            return self._redactor.redact
        if kind == "shift":
            self.shifted[model.name, name].add(path)
            return lambda _: WITHHELD
        return self.pseudonyms.mask(kind, self._folded.get((model.name, name)), _kept_texts(node))


def takes_text(field: Field) -> bool:
    """Whether the field is text, or has a scalar of an API's own, such as `URI`."""
    is_own = field.type[0].isupper() and not (field.choices or _HOLDS_NO_TEXT.fullmatch(field.type))
    return is_own or field.type in TEXT_TYPES


def needs_entry(model: Model, name: str) -> bool:
    """Whether a strict mask must list the field, if it has values."""
    field = model.fields[name]
    is_harmless = field.generated or field.choices or _HOLDS_NO_TEXT.fullmatch(field.type)
    return not is_harmless and (model.is_plain or name != ORIGIN)


def _kept_texts(node: Node) -> list[str]:
    if type(node.value) is not dict:
        return []
    listed = node.value["scramble"].value
    if type(listed) is not list or not all(item.text for item in listed):
        raise node.error("expected a list of the texts to leave, as in `{scramble: [https]}`.")
    return [item.text for item in listed]


def _check_field(model: Model, name: str, node: Node) -> None:
    if name == ORIGIN and name in model.fields and not model.is_plain:
        raise node.error("an origin takes no mask. Replace it with --origin or --map-origin.")
    if name in model.data_names() or name in model.key:
        return
    if name in model.fields:
        raise node.error(f"{model.name}.{name} is generated. Mask the field that it comes from.")
    hint = suggestion(name, model.data_names())
    raise node.error(f"the destination's {model.name} has no field {name}.{hint}")


def _field_at(field: Field, path: Path, node: Node) -> Field:
    """The type of what the path leads to."""
    if path and field.type in JSON_TYPES:
        return Field(field.name, field.type)
    if field.is_list and path == (Every.ITEM,):
        return replace(field, is_list=False, required=not field.null_items)
    if path:
        raise node.error(f"{field.name} is not JSON, so it has no paths. Mask the whole field.")
    return field
