"""One model's table, where references are ids: inserts, and look-ups by key."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from graph_core.errors import GraphferryError, RowError, ServerError, TooLargeError
from graph_core.exact_json import Object
from graph_core.faros_v2.client import Client, rows_at
from graph_core.graph import Condition
from graph_core.graphql_client import RefusalError
from graph_core.rows import Key
from graph_core.schema import REFRESHED_AT, Field, Model
from graph_core.sizing import RequestSize
from graph_core.values import as_input, key_converter, key_value

_KEYS_PER_LOOKUP = 1000
_BAD_DATA = ("data-exception", "constraint-violation", "parse-failed", "validation-failed")
_OVER_A_LIMIT, _ONE_ROW_TWICE = "54", "21000"  # PostgreSQL's error class and code


class DanglingError(RowError):
    """A row refers to an id that is no longer there."""


class Stored(NamedTuple):
    ids: dict[Key, str]
    stamp: str | None


class Table:
    """Keys here are flat: each reference in one is its target's id."""

    def __init__(self, client: Client, model: Model, rows_per_request: int) -> None:
        self._client, self._name = client, model.name
        self._insert_size = RequestSize(rows_per_request)
        self._lookup_size = RequestSize(_KEYS_PER_LOOKUP)
        self._key = [
            Field(model.references[part].column, "String")
            if part in model.references
            else model.fields[part]
            for part in model.key
        ]
        self.key_columns = [field.name for field in self._key]
        self._canonical = [(field.name, key_converter(field)) for field in self._key]
        self._is_plain = all(f.type in ("String", "Int") and not f.is_list for f in self._key)
        identity = " ".join(("id", *self.key_columns))
        stamp = REFRESHED_AT if REFRESHED_AT in model.fields else ""
        self._insert = (
            f"mutation write($rows: [{model.name}_insert_input!]!,"
            f" $conflict: {model.name}_on_conflict!) {{"
            f" insert_{model.name}(objects: $rows, on_conflict: $conflict)"
            f" {{ affected_rows returning {{ {identity} {stamp} }} }} }}"
        )
        self._select = (
            f"query resolve($where: {model.name}_bool_exp!) {{"
            f" {model.name}(where: $where) {{ {identity} }} }}"
        )

    def key_input(self, key: Key) -> Object:
        if self._is_plain:
            return dict(zip(self.key_columns, key, strict=True))
        return {f.name: as_input(f, key_value(p)) for f, p in zip(self._key, key, strict=True)}

    def insert(
        self, rows: Sequence[tuple[Key, Object]], update: list[str], only: Condition | None = None
    ) -> Iterator[Stored]:
        """Inserts rows; where one exists and meets `only`, sets its `update` columns instead."""
        conflict: Object = {"constraint": f"{self._name}_pkey", "update_columns": update}
        if only:
            conflict["where"] = only
        try:
            yield from self._insert_size.each(rows, partial(self._insert_part, conflict))
        except (RefusalError, TooLargeError) as error:
            raise self._blame(error, conflict) from None

    def _insert_part(self, conflict: Object, rows: Sequence[tuple[Key, Object]]) -> Stored:
        variables = {"rows": [row for _, row in rows], "conflict": conflict}
        data = self._client.execute(self._insert, variables, can_shrink=len(rows) > 1)
        reply = data.get(f"insert_{self._name}") or {}
        returned = rows_at(reply, "returning")
        ids = self._ids(returned)
        if not ids.keys() <= {key for key, _ in rows} or len(ids) < len(returned):
            raise self.collision()
        must_store_all = conflict["update_columns"] and "where" not in conflict
        if must_store_all and (stored := reply.get("affected_rows")) != len(rows):
            raise ServerError(f"The server stored {stored} of {len(rows)} {self._name} rows.")
        return Stored(ids, returned[0].get(REFRESHED_AT) if returned else None)

    def _blame(self, error: RefusalError | TooLargeError, conflict: Object) -> GraphferryError:
        """Tells a bad row from a server that would refuse any row."""
        if isinstance(error, RefusalError):
            if error.sql_state == _ONE_ROW_TWICE or "row a second time" in error.reason:
                return self.collision()
            if error.code not in _BAD_DATA and not error.sql_state.startswith(_OVER_A_LIMIT):
                return error
            if error.reason.startswith("Foreign key violation"):
                return DanglingError(str(error))
        self._client.execute(self._insert, {"rows": [], "conflict": conflict})
        return RowError(str(error))

    def collision(self) -> GraphferryError:
        return GraphferryError(
            f"The destination keeps a {self._name} row under another key than the one written: it "
            "gives two different keys one id, or it changed the key. Rows would overwrite one "
            "another, so make these keys distinct for it with a transform."
        )

    def find(self, keys: Sequence[Key]) -> dict[Key, str]:
        """The ids of those keys that have a row."""
        found: dict[Key, str] = {}
        # A server may cap its replies, so ask until it has nothing to add.
        while keys:
            for ids in self._lookup_size.each(keys, self._find_part):
                found |= ids
            unfound = [key for key in keys if key not in found]
            keys = unfound if len(unfound) < len(keys) else []
        return found

    def _find_part(self, keys: Sequence[Key]) -> dict[Key, str]:
        # Keys mostly differ in one column, so one `_in` there stands for many branches.
        varied = max(range(len(self._key)), key=lambda i: len({key[i] for key in keys}))
        branches: defaultdict[Key, list[Hashable]] = defaultdict(list)
        for key in keys:
            branches[(*key[:varied], key[varied] is None, *key[varied + 1 :])].append(key[varied])
        where = [
            {
                field.name: _among(field, choices if i == varied else [part])
                for i, (field, part) in enumerate(zip(self._key, shared, strict=True))
            }
            for shared, choices in branches.items()
        ]
        variables = {"where": {"_or": where}}
        data = self._client.execute(self._select, variables, can_shrink=len(keys) > 1)
        return self._ids(rows_at(data, self._name))

    def _ids(self, rows: list[Object]) -> dict[Key, str]:
        columns = (
            [None if (part := row[name]) is None else canonical(part) for row in rows]
            for name, canonical in self._canonical
        )
        return dict(zip(zip(*columns, strict=True), (row["id"] for row in rows), strict=True))


def _among(field: Field, parts: list[Hashable]) -> dict[str, Any]:
    if parts == [None]:
        return {"_is_null": True}
    return {"_in": [as_input(field, key_value(part)) for part in parts]}
