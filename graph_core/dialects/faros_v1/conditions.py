"""Evaluates Hasura-style conditions on the client, since V1 can filter only by time."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from graph_core.dialects.faros_v1.avro_values import MILLISECOND
from graph_core.dialects.faros_v1.schema import V1Schema
from graph_core.dialects.interface import Condition
from graph_core.errors import RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import IS_PHANTOM, ORIGIN, REFRESHED_AT, Model
from graph_core.model.values import EPOCH

REFRESHED_MILLIS = "refreshedAtMillis"
_AT_LEAST = "greaterThanOrEqualTo"
_NOT_NULL = object()

Path = tuple[str, ...]


def changed_since(since: datetime, given: JsonObject) -> JsonObject:
    """Adds a lower bound on the time of change to a V1 filter."""
    bounds = given.get(REFRESHED_MILLIS) or {}
    least = (since - EPOCH) // MILLISECOND
    if bounds.get(_AT_LEAST) is not None:
        least = max(least, int(bounds[_AT_LEAST]))
    return given | {REFRESHED_MILLIS: bounds | {_AT_LEAST: least}}


class Matcher:
    """A condition, split into a time filter for the server and tests that are run here."""

    def __init__(self, v1: V1Schema, model: Model, where: Condition) -> None:
        self._v1, self._model = v1, model
        self.filter: JsonObject = {}
        self.is_impossible = False
        """It asks for an id that is not one of this graph's."""
        self._tests = list(self._tests_in(model, where, ()))

    @property
    def names(self) -> set[str]:
        """The fields and references that it looks at."""
        return {path[0] for path, _ in self._tests}

    def key(self) -> JsonObject | None:
        """Returns the key of the only row that can match, if the condition gives a whole key."""
        given = {path: value for path, value in self._tests if value is not _NOT_NULL}

        def key_at(model: Model, path: Path) -> JsonObject:
            return {
                name: key_at(self._target(model, name), (*path, name))
                if name in model.references and (*path, name) not in given
                else given[*path, name]
                for name in model.key
            }

        try:
            return key_at(self._model, ())
        except KeyError:
            return None

    def matches(self, row: JsonObject) -> bool:
        """Tests a row, which must be in entry form and have its origin."""
        for path, wanted in self._tests:
            found: Any = row
            for name in path[:-1]:
                found = found and found.get(name)
            if found is None:
                return False
            found = found.get(path[-1])
            if found is None if wanted is _NOT_NULL else found != wanted:
                return False
        return not self.is_impossible

    def _target(self, model: Model, name: str) -> Model:
        return self._v1.schema.models[model.references[name].model]

    def _tests_in(self, model: Model, where: Condition, path: Path) -> Iterator[tuple[Path, Any]]:
        by_column = {reference.column: name for name, reference in model.references.items()}
        for name, test in where.items():
            named = by_column.get(name, name)
            if name == "_and":
                for part in test:
                    yield from self._tests_in(model, part, path)
            elif name.startswith("_") or (path and named not in (*model.key, "id")):
                raise _untestable(".".join((*path, name)))
            elif name in model.references:
                yield from self._tests_in(self._target(model, name), test, (*path, name))
            elif name in by_column and "_eq" in test:
                yield from self._by_id(self._target(model, named), test["_eq"], (*path, named))
            else:
                yield from self._field_tests(model, named, test, path)

    def _field_tests(
        self, model: Model, name: str, test: JsonObject, path: Path
    ) -> Iterator[tuple[Path, Any]]:
        for operator, value in test.items():
            if (name, operator) == (REFRESHED_AT, "_gte"):
                self.filter = changed_since(datetime.fromisoformat(value), self.filter)
            elif (name, operator) == ("id", "_eq"):
                yield from self._by_id(model, value, path)
            elif name in ("id", REFRESHED_AT, IS_PHANTOM) or operator not in ("_eq", "_is_null"):
                raise _untestable(f"{name}.{operator}")
            elif operator == "_is_null":
                yield (*path, name), None if value else _NOT_NULL
            elif name == ORIGIN:
                yield (ORIGIN,), value
            else:
                yield (*path, name), self._v1.values.of(model.name, {name: value})[name]

    def _by_id(self, model: Model, node_id: str, path: Path) -> Iterator[tuple[Path, Any]]:
        try:
            key = self._v1.entries.key_in(model.name, node_id)
        except ValueError:
            self.is_impossible = True
            return
        for name, value in key.items():
            yield (*path, name), value


def _untestable(what: str) -> RowError:
    return RowError(
        f"A V1 graph cannot be searched by `{what}`. Copy it to a local file, and search that."
    )
