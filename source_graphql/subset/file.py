"""Parses and validates a subset's YAML. Conditions that a server could misread are refused."""

from typing import Any, NamedTuple

from graph_core.config import yaml_text
from graph_core.config.yaml_text import Node
from graph_core.dialects.interface import Condition
from graph_core.errors import suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field, Model, Schema
from graph_core.model.values import as_input

_COMPARISONS = ("_eq", "_neq", "_gt", "_gte", "_lt", "_lte")
_MEMBERSHIPS = ("_in", "_nin")
_PATTERNS = ("_like", "_nlike", "_ilike", "_nilike", "_regex", "_iregex", "_nregex", "_niregex")


class Choice(NamedTuple):
    """One model's condition in a subset, with its file and line (`place`) for errors."""

    model: Model
    where: Condition
    place: str


def choices_in(texts: dict[str, str], schema: Schema) -> list[Choice]:
    """Parses the YAML of each named subset, and merges them into one choice for each model."""
    choices: dict[str, Choice] = {}
    for name, text in texts.items():
        document = yaml_text.parse(text, name)
        for model, node in document.by_model(schema, "vcs_Repository: {name: {_eq: api}}"):
            choice = Choice(model, _condition(schema, model, node), node.place)
            if (earlier := choices.setdefault(model.name, choice)).where != choice.where:
                raise node.error(
                    f"{model.name} has another condition in {earlier.place}. Join the two in one "
                    "file, with `_or` or `_and`."
                )
    return list(choices.values())


def _condition(schema: Schema, model: Model, node: Node) -> Condition:
    if node.value == {}:
        return {}
    members = node.members(
        f"a condition on {model.name}, as in `{{FIELD: {{_eq: VALUE}}}}`, or `{{}}` for any row"
    )
    return {name: _term(schema, model, name, member) for name, member in members.items()}


def _term(schema: Schema, model: Model, name: str, node: Node) -> Any:
    targets = {r.name: r.model for r in model.references.values()} | model.back_references
    columns = {r.column: Field(r.column, "String") for r in model.references.values()}
    if name in ("_and", "_or"):
        return [_condition(schema, model, item) for item in _conditions(name, node)]
    if name == "_not":
        return _condition(schema, model, node)
    if name in targets:
        return _condition(schema, schema.models[targets[name]], node)
    if field := model.fields.get(name, columns.get(name)):
        return _tests(field, node)
    # Only the server knows these, and a plain table's relationships.
    if model.is_plain or name.removesuffix("_aggregate") in (*targets, *model.reverse_fields):
        return _for_the_server(node)
    hint = suggestion(name, [*model.fields, *targets, "_and", "_or", "_not"])
    raise node.error(f"{model.name} has no field {name}.{hint or _missing_space(name)}")


def _conditions(name: str, node: Node) -> list[Node]:
    """Requires a list: GraphQL takes a lone object as a list of one, turning `_or` into `_and`."""
    if type(node.value) is not list or not node.value:
        raise node.error(f"{name} takes a list of conditions, as in `{name}: [A, B]`.")
    return node.value


def _tests(field: Field, node: Node) -> JsonObject:
    tests = node.members(f"a test on {field.name}, as in `{field.name}: {{_eq: VALUE}}`")
    return {operator: _operand(field, operator, given) for operator, given in tests.items()}


def _operand(field: Field, operator: str, node: Node) -> Any:
    if not (operator.startswith("_") and operator.isidentifier() and operator.islower()):
        hint = _missing_space(operator) or suggestion(operator, (*_COMPARISONS, *_MEMBERSHIPS))
        raise node.error(f"{operator} is not an operator.{hint}")
    if operator in _MEMBERSHIPS:
        if type(node.value) is not list:
            raise node.error(f"{operator} takes a list, as in `{operator}: [A, B]`.")
        return [_operand(field, "_eq", item) for item in node.value]
    _refuse_null(node)
    if operator in _COMPARISONS:
        return as_input(field, node.as_value_of(field))
    if operator in _PATTERNS:
        return node.as_value_of(Field(operator, "String"))
    if operator == "_is_null":
        return node.as_value_of(Field(operator, "Boolean"))
    return node.plain()  # Servers differ in the rest, so the server validates them.


def _for_the_server(node: Node) -> Any:
    """Converts a test that only the server can validate, checking just its nulls and `_or`s."""
    _refuse_null(node)
    if type(node.value) is dict:
        if "_or" in node.value:
            _conditions("_or", node.value["_or"])
        return {name: _for_the_server(member) for name, member in node.value.items()}
    return list(map(_for_the_server, node.value)) if type(node.value) is list else node.value


def _refuse_null(node: Node) -> None:
    """Refuses a comparison with null, which some servers take to be true of every row."""
    if node.value is None:
        raise node.error("this tests against null. Write `{_is_null: true}`, or quote the text.")


def _missing_space(name: str) -> str:
    return " Put a space after the colon." * (":" in name)
