"""One server's tables: what it calls each model's parts, and how to ask it for rows."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graph_core.exact_json import Object
from graph_core.graph import Condition
from graph_core.schema import Field, Model, Schema
from graph_core.table_api.client import Client, rows_at
from graph_core.table_api.row_ids import RowIds

_ROWS_PER_LOOKUP = 1000
_CAMEL_CASE = {
    "order_by": "orderBy",
    "on_conflict": "onConflict",
    "update_columns": "updateColumns",
    "_is_null": "_isNull",
    "asc": "ASC",
}


@dataclass(frozen=True, kw_only=True)
class Binding:
    """Ties a model to the root fields and types that a server has for it."""

    model: Model
    id_columns: tuple[Field, ...]
    """The columns by which this server tells rows apart, and sorts them into pages."""
    select: str
    insert: str
    update: str
    delete: str
    where_type: str
    insert_type: str
    set_type: str
    conflict_type: str
    constraint: str
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)
    """The server's names for references and their columns, where they are not the model's."""
    is_camel_case: bool = False
    has_ambiguous_ids: bool = False
    """Two keys may be given one id."""

    @classmethod
    def standard(cls, model: Model, id_column: str) -> "Binding":
        name = model.name
        return cls(
            model=model,
            id_columns=(Field(id_column, "String"),),
            select=name,
            insert=f"insert_{name}",
            update=f"update_{name}",
            delete=f"delete_{name}",
            where_type=f"{name}_bool_exp",
            insert_type=f"{name}_insert_input",
            set_type=f"{name}_set_input",
            conflict_type=f"{name}_on_conflict",
            constraint=f"{name}_pkey",
        )

    @cached_property
    def ids(self) -> RowIds:
        return RowIds(self.id_columns)

    def name(self, of: str) -> str:
        return self.renamed.get(of, of)

    def word(self, standard: str) -> str:
        """One of Hasura's own words, in the server's naming convention."""
        return _CAMEL_CASE.get(standard, standard) if self.is_camel_case else standard

    def aliased(self, ours: str) -> str:
        """Selects a field so that the reply has it under the name that is used here."""
        theirs = self.name(ours)
        return ours if theirs == ours else f"{ours}: {theirs}"

    @property
    def affected_rows(self) -> str:
        return "affected_rows: affectedRows" if self.is_camel_case else "affected_rows"

    @property
    def order_by(self) -> str:
        keys = ", ".join(f"{{{name}: {self.word('asc')}}}" for name in self.ids.columns)
        return f"{self.word('order_by')}: {f'[{keys}]' if len(self.id_columns) > 1 else keys}"

    def upsert(self, returning: str) -> str:
        """A mutation that takes `$rows` and `$conflict`."""
        rows = f"returning {{ {returning} }}" if returning else ""
        return (
            f"mutation write($rows: [{self.insert_type}!]!, $conflict: {self.conflict_type}!) {{"
            f" {self.insert}(objects: $rows, {self.word('on_conflict')}: $conflict)"
            f" {{ {self.affected_rows} {rows} }} }}"
        )

    def conflict(self, update: list[str]) -> Object:
        return {"constraint": self.constraint, self.word("update_columns"): update}


class Api:
    def __init__(self, client: Client, schema: Schema, bindings: dict[str, Binding]) -> None:
        self.client, self.schema, self.bindings = client, schema, bindings
        self._is_standard = not any(b.renamed or b.is_camel_case for b in bindings.values())

    def where(self, model: str, condition: Condition) -> Condition:
        """A condition in the server's own names."""
        if self._is_standard:
            return condition
        binding = self.bindings[model]
        return {binding.name(name): self._test(binding, name, t) for name, t in condition.items()}

    def _test(self, binding: Binding, name: str, test: Any) -> Any:
        model = binding.model
        if name in ("_and", "_or"):
            return [self.where(model.name, part) for part in test]
        related = {"_not": model.name, **model.back_references}.get(name)
        if related or name in model.references:
            return self.where(related or model.references[name].model, test)
        return {binding.word(operator): operand for operator, operand in test.items()}

    def select(
        self, model: str, where: Condition, columns: Sequence[str] = (), *, most: int | None = None
    ) -> Iterator[tuple[str, Object]]:
        """Ids with rows. Asks the primary, since a replica may not show what was just written."""
        binding = self.bindings[model]
        query = (
            f"query matching($where: {binding.where_type}!, $size: Int!) {{"
            f" {binding.select}(where: $where, {binding.order_by}, limit: $size)"
            f" {{ {binding.ids.selection} {' '.join(columns)} }} }}"
        )
        position, remaining = None, most
        while remaining != 0:
            tests = [where, binding.ids.after(position)] if position is not None else [where]
            size = min(remaining or _ROWS_PER_LOOKUP, _ROWS_PER_LOOKUP)
            variables = {"where": self.where(model, {"_and": tests}), "size": size}
            if not (rows := rows_at(self.client.execute(query, variables), binding.select)[:size]):
                return
            ids = [binding.ids.take(row) for row in rows]
            yield from zip(ids, rows, strict=True)
            position = binding.ids.position(position, ids)
            remaining = remaining and remaining - len(rows)
