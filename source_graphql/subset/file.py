"""Parses and validates a subset's YAML. Conditions that a server could misread are refused."""

from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from graph_core.config import yaml_text
from graph_core.config.yaml_text import Node
from graph_core.dialects.interface import Condition
from graph_core.errors import suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field, Model, Schema
from graph_core.model.values import as_input
from source_graphql.subset import times
from source_graphql.subset.sample import Sample

_SAMPLE = "_sample"
_COMPARISONS = ("_eq", "_neq", "_gt", "_gte", "_lt", "_lte")
_MEMBERSHIPS = ("_in", "_nin")
_ON_VALUES = (*_COMPARISONS, *_MEMBERSHIPS)
_PATTERNS = ("_like", "_nlike", "_ilike", "_nilike", "_regex", "_iregex", "_nregex", "_niregex")


class Choice(NamedTuple):
    """One model's condition in a subset, with its file and line (`place`) for errors."""

    model: Model
    where: Condition
    place: str
    sample: Sample | None = None


def choices_in(texts: dict[str, str], schema: Schema, now: datetime) -> list[Choice]:
    """Parses the YAML of each named subset, and merges them into one choice for each model."""
    choices: dict[str, Choice] = {}
    for name, text in texts.items():
        document = yaml_text.parse(text, name)
        for model, node in document.by_model(schema, "vcs_Repository: {name: {_eq: api}}"):
            choice = _choice(schema, model, node, now)
            earlier = choices.setdefault(model.name, choice)
            if (earlier.where, earlier.sample) != (choice.where, choice.sample):
                raise node.error(
                    f"{model.name} has another condition in {earlier.place}. Join the two in one "
                    "file, with `_or` or `_and`."
                )
    return list(choices.values())


def _choice(schema: Schema, model: Model, node: Node, now: datetime) -> Choice:
    sample = None
    if type(node.value) is dict and _SAMPLE in node.value and _SAMPLE not in model.fields:
        rest = dict(node.value)
        size, node = rest.pop(_SAMPLE), replace(node, value=rest)
        if any(name[:1].isdigit() for name in rest):  # YAML has split 1,000 or 0,5% in two.
            raise size.error(f"write the size of {_SAMPLE} without a comma, as in 1000 or 0.5%.")
        try:
            sample = Sample.parse(size.text or "")
        except ValueError as error:
            raise size.error(f"{_SAMPLE} takes {error}.") from None
    return Choice(model, _condition(schema, model, node, now), node.place, sample)


def _condition(schema: Schema, model: Model, node: Node, now: datetime) -> Condition:
    if node.value == {}:
        return {}
    members = node.members(
        f"a condition on {model.name}, as in `{{FIELD: {{_eq: VALUE}}}}`, or `{{}}` for any row"
    )
    return {name: _term(schema, model, name, member, now) for name, member in members.items()}


def _term(schema: Schema, model: Model, name: str, node: Node, now: datetime) -> Any:
    targets = {r.name: r.model for r in model.references.values()} | model.back_references
    columns = {r.column: Field(r.column, "String") for r in model.references.values()}
    if name in ("_and", "_or"):
        return [_condition(schema, model, item, now) for item in _conditions(name, node)]
    if name == "_not":
        return _condition(schema, model, node, now)
    if name in targets:
        return _condition(schema, schema.models[targets[name]], node, now)
    if field := model.fields.get(name, columns.get(name)):
        return _tests(field, node, now)
    if name.lstrip("_") == "sample" and node.text:
        raise node.error(f"write `{_SAMPLE}: {node.text}` directly under a model's name.")
    # Only the server knows these, and a plain table's relationships.
    if model.is_plain or name.removesuffix("_aggregate") in (*targets, *model.reverse_fields):
        return _for_the_server(schema, name, node, now)
    hint = suggestion(name, [*model.fields, *targets, "_and", "_or", "_not"])
    raise node.error(f"{model.name} has no field {name}.{hint or _missing_space(name)}")


def _conditions(name: str, node: Node) -> list[Node]:
    """Requires a list: GraphQL takes a lone object as a list of one, turning `_or` into `_and`."""
    if type(node.value) is not list or not node.value:
        raise node.error(f"{name} takes a list of conditions, as in `{name}: [A, B]`.")
    return node.value


def _tests(field: Field, node: Node, now: datetime) -> JsonObject:
    tests = node.members(f"a test on {field.name}, as in `{field.name}: {{_eq: VALUE}}`")
    return {operator: _operand(field, operator, to, now) for operator, to in tests.items()}


def _operand(field: Field, operator: str, node: Node, now: datetime) -> Any:
    if not (operator.startswith("_") and operator.isidentifier() and operator.islower()):
        hint = _missing_space(operator) or suggestion(operator, _ON_VALUES)
        raise node.error(f"{operator} is not an operator.{hint}")
    if operator in _MEMBERSHIPS:
        if type(node.value) is not list:
            raise node.error(f"{operator} takes a list, as in `{operator}: [A, B]`.")
        return [_operand(field, "_eq", item, now) for item in node.value]
    _refuse_null(node)
    if operator in _COMPARISONS:
        if times.is_time(field) and times.is_relative(node.value):
            node = replace(node, value=_absolute(field, node, now))
        return as_input(field, node.as_value_of(field))
    if operator in _PATTERNS:
        return node.as_value_of(Field(operator, "String"))
    if operator == "_is_null":
        return node.as_value_of(Field(operator, "Boolean"))
    return node.plain()  # Servers differ in the rest, so the server validates them.


def _absolute(field: Field, node: Node, now: datetime) -> str:
    try:
        return times.absolute(node.value, field, now)
    except ValueError as error:
        raise node.error(f"{error}.") from None


def _for_the_server(schema: Schema, name: str, node: Node, now: datetime) -> Any:
    """Converts a test that only the server can validate, checking just its nulls and `_or`s.

    `name` is that of the field under test. Its model is not known, so all models are asked.
    """
    _refuse_null(node)
    if type(node.value) is dict:
        if "_or" in node.value:
            _conditions("_or", node.value["_or"])
        return {
            key: _for_the_server(schema, name if key in _ON_VALUES else key, member, now)
            for key, member in node.value.items()
        }
    if type(node.value) is list:
        return [_for_the_server(schema, name, item, now) for item in node.value]
    fields = [model.fields[name] for model in schema.models.values() if name in model.fields]
    if not (times.is_relative(node.value) and any(map(times.is_time, fields))):
        return node.value
    if not all(map(times.is_time, fields)):
        raise node.error(
            f"{name} is a time in some tables and not in others, so {node.value} is ambiguous "
            "behind a relationship. Put the condition under that table's own name."
        )
    # PostgreSQL reads a time with a zone as a date or as a plain timestamp, too.
    return _absolute(Field(name, "timestamptz"), node, now)


def _refuse_null(node: Node) -> None:
    """Refuses a comparison with null, which some servers take to be true of every row."""
    if node.value is None:
        raise node.error("this tests against null. Write `{_is_null: true}`, or quote the text.")


def _missing_space(name: str) -> str:
    return " Put a space after the colon." * (":" in name)
