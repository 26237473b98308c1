"""Applies a mask to entries.

A value in a field that the schema lacks is withheld, since it could repeat a masked one.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from destination_graph.privacy.linked_columns import Column
from destination_graph.privacy.mask_functions import Rule, keep, masked, rule_name
from destination_graph.privacy.mask_rules import MaskFile
from destination_graph.privacy.node_ids import check_node_ids
from destination_graph.privacy.shift import in_iso, shift
from destination_graph.records.entries import WITHHELD, Entry
from destination_graph.records.row_parser import RowParser, is_expansion
from graph_core.errors import ConfigError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model import literals
from graph_core.model.rows import token
from graph_core.model.schema import IS_PHANTOM, ORIGIN, Model, Schema
from graph_core.model.values import converter

_INSTRUCTIONS = ("at", "mask", "flushRequired", ORIGIN)
"""The members of an operation that hold none of a row's values."""
_BOOKKEEPING = ("id", "metadata", "__typename")


class RowMasker:
    """Masks the values in rows, references and conditions, and counts the changes."""

    def __init__(self, file: MaskFile, schema: Schema) -> None:
        self.file, self._models = file, schema.models
        self._keys = RowParser(schema, drop_unknown=True)
        self.changed = Counter[str]()
        """How many values each rule has changed."""
        self.on_change: Callable[[Column, Any, Any], None] | None = None
        """Called with the field, the original value and the masked one."""
        self._key_holder: Any = None
        self._originals: dict[str, Column] = {}
        self._rules = {
            (model, name): [self._counted((model, name), rule) for rule in rules]
            for model, fields in file.rules.items()
            for name, rules in fields.items()
        }
        self._untouched = cache(self._find_untouched)
        self._derived = cache(lambda name: self._models[name].computed_names())
        self._converter = cache(lambda model, name: converter(self._models[model].fields[name]))

    def _find_untouched(self, name: str) -> set[str]:
        """The fields of a model that are written as they are, which are most."""
        fields = self._models[name].fields.keys() - self.file.refused[name] - self._derived(name)
        return {field for field in fields if not self._rules.get((name, field))}

    def _counted(self, column: Column, rule: Rule) -> Rule:
        if rule.mask is keep:
            return rule
        name = rule_name(column, rule.path)
        self.changed[name] += 0

        def mask(value: Any) -> Any:
            if (result := rule.mask(value)) != value:
                self.changed[name] += 1
                self._originals[str(value)] = column
                if self.on_change:
                    self.on_change(column, value, result)
            return result

        return Rule(rule.path, mask)

    def apply(self, entry: Entry) -> None:
        entry.masked_by = self.file.fingerprint
        self._originals.clear()
        model, body = self._models.get(entry.model), entry.body
        # An update's `patch` has no key of its own.
        self._key_holder = body.get("data", body.get("where")) if entry.operation else body
        if model and not entry.operation:
            entry.body = self._row(entry, model, body)
            return
        entry.body = {}
        for name, value in body.items():
            if model and name in ("data", "where", "patch"):
                entry.body[name] = self._row(entry, model, value)
            else:
                entry.body[name] = value if model and name in _INSTRUCTIONS else WITHHELD

    def _row(self, entry: Entry, model: Model, row: Any) -> Any:
        if type(row) is not dict:
            return None if row is None else WITHHELD
        # No condition is left out of a deletion, since it would then match more.
        is_test = entry.operation == "Deletion"
        kept, untouched, derived = {}, self._untouched(model.name), self._derived(model.name)
        for name, value in row.items():
            if is_test and (fault := self._untestable(model, name, value)):
                entry.fault, value = fault, WITHHELD
            elif name in untouched:
                pass
            elif name in derived:
                continue  # It may reveal a masked value.
            elif name in model.fields:
                value = self._value(entry, model, name, value)
            elif reference := model.references.get(name):
                value = self._row(entry, self._models[reference.model], value)
                if rules := self._rules.get((model.name, name)):
                    value = masked(value, rules)
            elif not is_test and _is_bookkeeping(model, name, row):
                continue
            elif value not in (None, []) and (name != IS_PHANTOM or type(value) is not bool):
                value = WITHHELD  # It stays, to be refused or counted as an unknown field is.
            kept[name] = value
        if model.is_plain and self._originals:
            check_node_ids(model.name, kept, self._originals)
        return kept

    def _value(self, entry: Entry, model: Model, name: str, value: Any) -> Any:
        if value is None:
            return None
        if name in self.file.refused[model.name]:
            raise self.file.strict_error([(model.name, name)])
        if not (rules := self._rules.get(column := (model.name, name))):
            return value
        try:
            # Once it is masked, a value of the wrong type would pass for a good one.
            self._converter(model.name, name)(value)
            if literals.is_literal(value):
                if value == literals.JSON_NULL or all(rule.mask is keep for rule in rules):
                    return value
                if literals.VALUE not in value and any(rule.path for rule in rules):
                    raise ValueError("a path cannot lead into this value. Mask the whole field")
                value = literals.shown(value)
            if column in self.file.shifted:
                value = in_iso(value) if model.fields[name].type == "timestamptz" else value
                rules = self._with_shift(model, name, rules)
            self.file.paths.observe(column, value)
            return masked(value, rules)
        except ValueError as error:
            entry.fault = f"Field {model.name}.{name}: {error}."
            return WITHHELD

    def _with_shift(self, model: Model, name: str, rules: list[Rule]) -> list[Rule]:
        """Gives a field's `shift` rules the days of the row at hand."""
        try:
            key = self._keys.row(model.name, {n: self._key_holder[n] for n in model.key}).key
        except (KeyError, TypeError, RowError):
            raise ValueError("`shift` needs the row's key, which is missing or invalid") from None
        column = model.name, name
        mask = partial(shift, self.file.pseudonyms.days(token(model.name, key)))
        paths = self.file.shifted[column]
        return [self._counted(column, Rule(r.path, mask)) if r.path in paths else r for r in rules]

    def _untestable(self, model: Model, name: str, value: Any) -> str | None:
        """Why a deletion cannot test this field under the mask, or None if it can."""
        field = model.fields.get(name)
        is_id = any(name == reference.column for reference in model.references.values())
        if (is_id and value is not None) or (field and field.generated and name != IS_PHANTOM):
            return f"Under a mask, a deletion cannot test {name}. Delete by the key instead."
        if name in self.file.lossy[model.name]:
            raise ConfigError(
                f"A deletion tests {model.name}.{name}, whose mask could match another row. "
                "Delete by the key instead."
            )
        return None


def _is_bookkeeping(model: Model, name: str, row: JsonObject) -> bool:
    """Whether a name that is no field here is one that the source generates, and so is dropped."""
    return not model.is_plain and (
        name in _BOOKKEEPING
        or name in model.reverse_fields
        or any(name == r.column and r.name in row for r in model.references.values())
        or is_expansion(model, name, row)
    )
