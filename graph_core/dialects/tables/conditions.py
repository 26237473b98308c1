"""Rewrites a condition into a server's own names, and around the faults of Hasura's `_in`."""

from collections.abc import Mapping
from typing import Any

from graph_core.dialects.interface import Condition
from graph_core.dialects.tables.bindings import Binding
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field
from graph_core.model.values import has_control_character

_NEVER_LISTED = ("json", "jsonb", "geometry", "geography")
# For the columns behind a relationship of a plain table, of which only the server knows.
_UNKNOWN = Field("", "json")


def server_condition(
    bindings: Mapping[str, Binding], binding: Binding, where: Condition, *, is_known: bool = True
) -> Condition:
    """Rewrites a condition on the binding's model. `is_known` is false inside an unknown table."""
    model, rewritten, more = binding.model, dict[str, Any](), list[Condition]()
    for name, test in where.items():
        own = name if is_known else ""
        related = model.references[own].model if own in model.references else None
        related = related or model.back_references.get(own)
        if name in ("_and", "_or") and type(test) is list:
            test = [server_condition(bindings, binding, part, is_known=is_known) for part in test]
        elif type(test) is not dict:
            pass
        elif name == "_not":
            test = server_condition(bindings, binding, test, is_known=is_known)
        elif related:
            test = server_condition(bindings, bindings[related], test)
        elif all(key.startswith("_") and key not in ("_and", "_or", "_not") for key in test):
            field = model.fields.get(own, Field(own, "String")) if is_known else _UNKNOWN
            test, unlisted = _column_tests(binding, field, binding.name(own) or name, test)
            more += unlisted
            if unlisted and not test:
                continue
        else:
            test = server_condition(bindings, binding, test, is_known=False)
        rewritten[binding.name(own) or name] = test
    return {"_and": [rewritten, *more]} if more else rewritten


def _column_tests(
    binding: Binding, field: Field, column: str, tests: JsonObject
) -> tuple[JsonObject, list[Condition]]:
    """Gives the tests that stay on the column, and conditions that take the place of the rest."""
    kept, unlisted = {}, list[Condition]()
    for operator, operand in tests.items():
        if field.name in binding.uppercased:
            operand = _in_capitals(operand)
        if operator not in ("_in", "_nin") or not operand or _can_be_listed(field, operand):
            kept[binding.word(operator)] = operand
        else:
            any_of = {"_or": [{column: {"_eq": value}} for value in operand]}
            unlisted.append(any_of if operator == "_in" else {"_not": any_of})
    return kept, unlisted


def _can_be_listed(field: Field, values: list[Any]) -> bool:
    """Whether `_in` is safe for these values, which Hasura's `buildArrayLiteral` quotes badly.

    It leaves JSON and arrays unquoted. It writes a tab as `\\t`, which PostgreSQL reads as `t`.
    """
    if field.is_list or field.type in _NEVER_LISTED:
        return False
    return not has_control_character("".join([value for value in values if type(value) is str]))


def _in_capitals(operand: Any) -> Any:
    if type(operand) is list:
        return list(map(_in_capitals, operand))
    return operand.upper() if type(operand) is str else operand
