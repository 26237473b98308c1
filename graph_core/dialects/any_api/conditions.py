"""Tests a condition on a row that has been read, since an API has no standard filter."""

from typing import Any

from graph_core.dialects.interface import Condition
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject


def meets(where: Condition, row: JsonObject) -> bool:
    return all(
        any(meets(branch, row) for branch in tests)
        if name == "_or"
        else all(_passes(row[name], operator, operand) for operator, operand in tests.items())
        for name, tests in where.items()
    )


def is_about_changes(where: Condition) -> bool:
    """Whether it asks for the rows since a time, which only the user's query can choose."""
    tests = [test for part in where.get("_or", [where]) for test in part.values()]
    return any("_gte" in test for test in tests)


def _passes(value: Any, operator: str, operand: Any) -> bool:
    if operator == "_is_null":
        return (value is None) is operand
    if operator in ("_eq", "_in"):
        return value in (operand if operator == "_in" else [operand])
    raise ConfigError(f"A graphql+ API has no standard filter for {operator}. Use --query.")
