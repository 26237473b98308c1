"""Patches to JSONata's operators, and to how its functions are called."""

import math
import operator
from typing import Any

from jsonata import Functions, JException, Jsonata, Signature, Utils

from . import limits
from .collections import clone
from .engine import NULL, Builtin, RefusedError, call, corrects, sequence
from .numbers import whole_if_so
from .values import Exact, from_engine, identity, in_js_order, is_number, rank

_GROUPED_EMPTY = "empty lists that were grouped"  # No variable can have such a name.
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TYPE_LETTERS = {str: "s", bool: "b", int: "n", float: "n", Exact: "n", dict: "o", type(NULL): "l"}


def _are_comparable(left: Any, right: Any) -> bool:
    return type(left) is type(right) is str or (is_number(left) and is_number(right))


@corrects(Jsonata, "evaluate_equality_expression")
def _equality(_: Any, engine: Any, left: Any, right: Any, sign: str) -> bool:
    if left is None or right is None:
        return False
    return (identity(left) == identity(right)) == (sign == "=")


@corrects(Jsonata, "evaluate_comparison_expression")
def _comparison(own: Any, engine: Any, left: Any, right: Any, sign: str) -> Any:
    if _are_comparable(left, right):
        return _COMPARISONS[sign](rank(left), rank(right))
    return own(engine, left, right, sign)


@corrects(Jsonata, "evaluate_includes_expression")
def _membership(_: Any, engine: Any, item: Any, held: Any) -> bool:
    """Evaluates `in`. Objects and lists are compared by identity, not by value."""
    return item is not None and any(
        identity(item) == identity(choice) if _are_comparable(item, choice) else item is choice
        for choice in (held if isinstance(held, list) else [held])
    )


@corrects(Jsonata, "evaluate_range_expression")
def _range(own: Any, engine: Any, first: Any, last: Any) -> Any:
    """Evaluates `a..b` to a real list, since the engine's looks empty to many list methods."""
    numbers = own(engine, whole_if_so(first), whole_if_so(last))
    return numbers and sequence(range(numbers.a, numbers.b))


@corrects(Jsonata.ComparatorWrapper, "compare")
def _order(_: Any, order: Any, one: Any, other: Any) -> int:
    """Compares two items for `^(…)`. One that lacks a term comes last."""
    engine = order._outer_instance

    def value(term: Any, item: Any) -> Any:
        if not order._is_tuple_sort:
            return engine.eval(term.expression, item, order._environment)
        frame = engine.create_frame_from_tuple(order._environment, item)
        return engine.eval(term.expression, item["@"], frame)

    for term in order._expr.terms:
        left, right = value(term, one), value(term, other)
        if left is None or right is None:
            if left is not right:
                return 1 if left is None else -1
        elif not _are_comparable(left, right):
            raise RefusedError("the values to order by must be all numbers or all texts")
        elif rank(left) != rank(right):
            return 1 if (rank(left) > rank(right)) != term.descending else -1
    return 0


@corrects(Jsonata, "evaluate_filter")
def _filter(_: Any, engine: Any, predicate: Any, items: Any, environment: Any) -> Any:
    """Evaluates `[…]`. An index is rounded down, and an unmatched regex group stays undefined."""
    kept: Any = sequence(())
    kept.tuple_stream = getattr(items, "tuple_stream", False)
    items = items if isinstance(items, list) else [items]
    if predicate.type == "number":
        index = math.floor(predicate.value)
        item = items[index] if -len(items) <= index < len(items) else None
        if isinstance(item, list):
            return item
        kept.extend([] if item is None else [item])
        return kept
    for place, item in enumerate(items):
        if kept.tuple_stream:
            frame = engine.create_frame_from_tuple(environment, item)
            answer = engine.eval(predicate, item["@"], frame)
        else:
            answer = engine.eval(predicate, item, environment)
        indexes = [answer] if is_number(answer) else answer
        if Utils.is_array_of_numbers(indexes):
            kept.extend(item for n in indexes if math.floor(n) in (place, place - len(items)))
        elif Functions.to_boolean(answer):
            kept.append(item)
    return kept


def result_of(engine: Any, record: Any) -> Any:
    """Evaluates the expression for a record.

    jsonata-js adds an item to an empty list that it groups. A result that depends on that is
    refused.
    """
    grouped: list[list[Any]] = []
    # With bindings, variables live in a frame of their own and end with the record.
    result = from_engine(engine.evaluate(record, bindings={_GROUPED_EMPTY: grouped}))
    if grouped:
        for items in grouped:
            items[:] = [None]
        frame = engine.create_frame(engine.environment)
        frame.bind("$", record)
        # Unlike `evaluate`, this keeps the time that `$now` gives.
        if from_engine(engine.eval(engine.ast, record, frame)) != result:
            raise RefusedError(
                "an empty list is grouped with {…} and used elsewhere too, where jsonata-js would "
                "find a null in it. Write $count(list) ? list{…} : {}"
            )
    return result


@corrects(Jsonata, "evaluate_group_expression")
def _grouping(own: Any, engine: Any, node: Any, items: Any, environment: Any) -> Any:
    """Evaluates `list{…}` without adding an item to an empty list, as the engine would."""
    if isinstance(items, list) and not items:
        if getattr(items, "tuple_stream", False):
            return {}
        if (grouped := environment.lookup(_GROUPED_EMPTY)) is not None:
            grouped += [] if Utils.is_sequence(items) else [items]
            items = []
    return own(engine, node, items, environment)


@corrects(Jsonata, "evaluate_wildcard")
def _wildcard(own: Any, engine: Any, node: Any, value: Any) -> Any:
    return own(engine, node, in_js_order(value))


@corrects(Jsonata, "recurse_descendants")
def _descendants(own: Any, engine: Any, value: Any, found: list[Any]) -> None:
    limits.check()
    if isinstance(value, dict):
        found.append(value)
        value = list(in_js_order(value).values())
    own(engine, value, found)


@corrects(Jsonata, "flatten")
@corrects(Functions, "lookup", "keys", "to_boolean")
def _bounded(own: Any, *arguments: Any) -> Any:
    """Checks the limits in methods that walk nested lists, where one list may occur very often."""
    limits.check()
    return own(*arguments)


@corrects(Jsonata, "evaluate_name")
def _member(own: Any, engine: Any, node: Any, value: Any, environment: Any) -> Any:
    """Looks up a name in an object directly. This commonest step needs no check of the limits."""
    return value.get(node.value) if type(value) is dict else own(engine, node, value, environment)


@corrects(Functions, "function_clone")
def _transformed_copy(_: Any, value: Any) -> Any:
    return clone(value)


@corrects(Signature, "get_symbol")
def _type_letter(_: Any, signature: Any, value: Any) -> str:
    """Gives a value's letter in a signature. The engine would accept null wherever undefined is."""
    if value is None:
        return "m"
    return _TYPE_LETTERS.get(type(value)) or ("a" if isinstance(value, list) else "f")


@corrects(Utils, "is_function")
def _is_function(_: Any, value: Any) -> bool:
    """Tests for a function, without the import that the engine makes on each call."""
    return isinstance(value, Jsonata.JFunctionCallable)


@corrects(Functions, "get_function_arity")
def _arity(own: Any, function: Any) -> Any:
    return function.arity if isinstance(function, Builtin) else own(function)


@corrects(Functions, "func_apply")
def _callback(_: Any, function: Any, arguments: list[Any]) -> Any:
    """Checks the arguments of a built-in function that another one calls."""
    return call(function, *arguments)


@corrects(Jsonata, "evaluate_apply_expression")
def _chain(own: Any, engine: Any, node: Any, context: Any, environment: Any) -> Any:
    """Evaluates `value ~> $f` with a null context, so that a missing argument is an error."""
    if node.rhs.type == "function":
        return own(engine, node, context, environment)
    value, function = (engine.eval(side, context, environment) for side in (node.lhs, node.rhs))
    if not engine.is_function_like(function):
        raise JException("T2006", node.position)
    if engine.is_function_like(value):
        return call(engine.eval(Jsonata.chain_ast(), None, environment), value, function)
    return call(function, value)


@corrects(Jsonata, "apply_procedure")
def _procedure(own: Any, engine: Any, procedure: Any, arguments: list[Any]) -> Any:
    """Calls a lambda. A parameter with no argument still hides an outer variable of its name."""
    return own(engine, procedure, arguments + [None] * len(procedure.arguments))


@corrects(Jsonata, "apply_native_function")
def _partly_applied(_: Any, engine: Any, procedure: Any, frame: Any) -> Any:
    """Calls a partly applied function, and checks its argument types, which jsonata-js does not."""
    function = procedure.body
    given = [frame.lookup(name) for name in procedure.native_args]
    while len(given) > 1 and given[-1] is None:
        given.pop()
    if not all(map(operator.is_, given, function.validate(given, NULL))):
        raise JException("T0410", -1)
    return function.call(None, given)


@corrects(Jsonata, "apply_inner")
def _application(own: Any, engine: Any, function: Any, *rest: Any) -> Any:
    limits.check()
    # The engine would print a line on standard output, which carries Airbyte's messages.
    if not engine.is_function_like(function):
        raise JException("T1006", -1)
    return own(engine, function, *rest)
