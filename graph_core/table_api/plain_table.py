"""Upserts into a table whose keys and foreign keys are data like any other."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from graph_core.errors import RowError, ServerError, TooLargeError
from graph_core.exact_json import Object
from graph_core.graphql_client import RefusalError
from graph_core.parents import MAX_ROWS_TOGETHER
from graph_core.sizing import RequestSize
from graph_core.table_api.api import Api
from graph_core.table_api.client import rows_at
from graph_core.table_api.refusals import blame
from graph_core.values import as_input

_UPDATES_PER_REQUEST = 100


class PlainTable:
    """The records of one call have the same fields, the key's among them.

    They may refer to one another, so only an overloaded server gets them in parts.
    """

    def __init__(self, api: Api, model: str) -> None:
        self._client, self._binding = api.client, api.bindings[model]
        self._model = self._binding.model
        self._upsert_size = RequestSize(MAX_ROWS_TOGETHER)
        self._update_size = RequestSize(_UPDATES_PER_REQUEST)

    def upsert(
        self, records: Sequence[Object], returning: Sequence[str] = ()
    ) -> list[tuple[Object, Object]]:
        """Pairs records with the `returning` fields of the rows that they have become."""
        changed = [name for name in records[0] if name not in self._model.key]
        mutation = self._binding.upsert(" ".join(returning))
        conflict = self._binding.conflict(changed)

        def send(part: Sequence[Object]) -> list[tuple[Object, Object]]:
            variables = {"rows": list(map(self._input, part)), "conflict": conflict}
            data = self._client.execute(mutation, variables, can_shrink=len(part) > 1)
            reply = data.get(self._binding.insert) or {}
            stored = reply.get("affected_rows")
            if stored == len(part):
                return (
                    list(zip(part, rows_at(reply, "returning"), strict=True)) if returning else []
                )
            # Where all is key, a row that is there already needs nothing, and is not counted.
            if changed or stored is None:
                raise ServerError(f"The server stored {stored} of {len(part)} rows.")
            return []

        try:
            return list(chain.from_iterable(self._upsert_size.each(records, send)))
        except (RefusalError, TooLargeError) as error:
            if isinstance(fault := blame(self._model.name, error), RowError):
                send([])  # A server that would refuse any row is not the row's fault.
            raise fault from None

    def update(
        self, records: Sequence[Object], returning: Sequence[str]
    ) -> tuple[list[Object], list[tuple[Object, Object]]]:
        """Changes the rows that exist. Gives the records that have none, and pairs for the rest."""
        send = partial(self._update_part, " ".join(returning) or "__typename")
        try:
            found = list(zip(records, chain(*self._update_size.each(records, send)), strict=True))
        except (RefusalError, TooLargeError) as error:
            raise blame(self._model.name, error) from None
        pairs = [(record, row) for record, rows in found for row in rows]
        return [record for record, rows in found if not rows], pairs

    def _update_part(self, returning: str, records: Sequence[Object]) -> list[list[Object]]:
        binding, key = self._binding, self._model.key
        declared, roots, variables = [], [], {}
        for n, record in enumerate(records):
            variables[f"w{n}"] = {name: {"_eq": self._value(record, name)} for name in key}
            variables[f"s{n}"] = {k: v for k, v in self._input(record).items() if k not in key}
            declared.append(f"$w{n}: {binding.where_type}!, $s{n}: {binding.set_type}!")
            roots.append(
                f"u{n}: {binding.update}(where: $w{n}, _set: $s{n})"
                f" {{ returning {{ {returning} }} }}"
            )
        mutation = f"mutation change({' '.join(declared)}) {{ {' '.join(roots)} }}"
        data = self._client.execute(mutation, variables, can_shrink=len(records) > 1)
        return [rows_at(data.get(f"u{n}") or {}, "returning") for n in range(len(records))]

    def _input(self, record: Object) -> Object:
        fields = self._model.fields
        return {name: self._value(record, name) for name in record if not fields[name].generated}

    def _value(self, record: Object, name: str) -> Any:
        field, value = self._model.fields[name], record[name]
        # Hasura respells a number, so that 1.50 would become 1.5, but it passes text on as it is.
        if field.type == "numeric" and not field.is_list and value is not None:
            return str(value)
        return as_input(field, value)
