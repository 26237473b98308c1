"""The table behind each model: its columns, their SQL, and the ids of its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any

from graph_core import exact_json
from graph_core.errors import ConfigError
from graph_core.model import values
from graph_core.model.key_folding import fold
from graph_core.model.schema import (
    IS_PHANTOM,
    ORIGIN,
    REFRESHED_AT,
    Field,
    Model,
    Schema,
    expanded_member,
)
from graphferry.local_graph.errors import DATA_EXCEPTION, PARSE_FAILED, QueryError
from graphferry.local_graph.storage.collations import BY_NUMBER
from graphferry.local_graph.storage.encodings import Encoding, encoding_of
from graphferry.local_graph.storage.stored_schema import ID, id_name

_canonical_json: values.Converter = values.key_converter(Field("", "jsonb"))


@dataclass(frozen=True)
class Column:
    """A model's field as SQL: a stored column, or an expression over the stored ones."""

    model: str
    field: Field
    encoding: Encoding
    sql_name: str
    expression: str
    """SQL for the value in the row `{0}`."""
    never_null: bool

    @property
    def is_absent(self) -> bool:
        """Whether the source generates the value by a formula that the file does not know."""
        return self.expression == "NULL"

    def sql(self, row: str) -> str:
        return self.expression.format(row)

    def comparable(self, row: str) -> str:
        collation = self.encoding.collation
        return f"{self.sql(row)} COLLATE {collation}" if collation else self.sql(row)

    def stored(self, inputs: Iterable[Any]) -> list[Any]:
        """Validates inputs, and converts them to their stored form. Raises QueryError."""
        store, results = self.encoding.store, []
        try:
            for value in inputs:
                results.append(None if value is None else store(value))
        except ValueError as reason:
            # Hasura parses other JSON itself, and leaves text to the database.
            code = DATA_EXCEPTION if type(value) is str else PARSE_FAILED
            raise QueryError(f"{self.model}.{self.field.name}: {reason}", code) from None
        return results


@dataclass(frozen=True)
class Link:
    """A relationship: the rows of `target` whose `far` column equals this row's `near` one."""

    target: "Table"
    near: Column
    far: Column
    to_many: bool

    def joins(self, row: str, target_row: str) -> str:
        return f"{self.far.sql(target_row)} = {self.near.sql(row)}"


class Table:
    """The SQLite table of one model, with its columns, key and relationships."""

    def __init__(self, model: Model, sql_name: str, graph_uuid: str) -> None:
        self.name = model.name
        self.sql_name = sql_name
        self.columns = _columns(model)
        self.id = self.columns[id_name(model)]
        self.is_plain = model.is_plain
        self.stamp = None if model.is_plain else REFRESHED_AT
        """The column that a write sets to the present."""
        self.writable = {name: c for name, c in self.columns.items() if not c.field.generated}
        self.key = [model.references[p].column if p in model.references else p for p in model.key]
        self.references: dict[str, Link] = {}
        self.links: dict[str, Link] = {}
        """The references and the relationships that lead back from them."""
        self._id_prefix = f"{graph_uuid} {model.name} ".encode()

    def ids(self, key_columns: Sequence[Sequence[Any]]) -> list[str]:
        """The id of each row, given one list of stored values for each column of the key."""
        parts = [self.columns[name] for name in self.key]
        canonical = [
            map(partial(_json_key, part.field), column) if part.encoding.collation else column
            for part, column in zip(parts, key_columns, strict=True)
        ]
        return [
            blake2b(self._id_prefix + exact_json.encode(key), digest_size=12).hexdigest()
            for key in zip(*canonical, strict=True)
        ]

    def stored_columns(self) -> dict[str, str]:
        """The SQL for each column that the table stores, in the row `t`."""
        return {c.field.name: c.sql("t") for c in (self.id, *self.writable.values())}

    def definition(self) -> Iterator[str]:
        """Yields the statements that create the table and its indexes."""
        targets = {link.near.sql_name: link.target.sql_name for link in self.references.values()}
        lines = [f"{ID} TEXT NOT NULL PRIMARY KEY"]
        for column in self.writable.values():
            line = f"{column.sql_name} {column.encoding.sql_type}"
            line += " NOT NULL" if column.never_null else ""
            line += f" REFERENCES {targets[column.sql_name]}" if column.sql_name in targets else ""
            lines.append(line)
        yield f"CREATE TABLE {self.sql_name} ({', '.join(lines)}) STRICT"

        key = [self.columns[name].sql_name for name in self.key]
        indexes = [f"({', '.join(key)})"]
        indexes += [f"({self.columns[self.stamp].sql_name})"] if self.stamp else []
        indexes += [f"({name}) WHERE {name} IS NOT NULL" for name in targets if name != key[0]]
        for number, index in enumerate(indexes):
            yield f'CREATE INDEX {self.sql_name[:-1]}:{number}" ON {self.sql_name} {index}'


def tables_of(schema: Schema, graph_uuid: str) -> dict[str, Table]:
    names = _sql_names(schema.models)
    tables = {name: Table(model, names[name], graph_uuid) for name, model in schema.models.items()}
    for name, table in tables.items():
        for reference in schema.models[name].references.values():
            target = tables[reference.model]
            link = Link(target, table.columns[reference.column], target.id, to_many=False)
            table.references[reference.name] = table.links[reference.name] = link
    for name, table in tables.items():
        for field, referrer in schema.models[name].back_references.items():
            meant = [r for r in tables[referrer].references.values() if r.target is table]
            if len(meant) == 1:
                table.links[field] = Link(tables[referrer], meant[0].far, meant[0].near, True)
    return tables


def _json_key(field: Field, stored: str | None) -> str | None:
    if stored is None:
        return None
    return str(_canonical_json(fold(field, exact_json.decode(stored))).decode())


def _sql_names(names: Iterable[str]) -> dict[str, str]:
    """Gives each name a distinct, quoted SQL name.

    SQLite ignores the case of names, reserves `sqlite_*`, and lets a table hide `json_each`.
    """
    seen: Counter[str] = Counter()
    quoted = {}
    for name in sorted(names, key=lambda name: (name != ID, name)):
        # Besides being the rule of GraphQL, this is what makes a name safe to put in SQL.
        if not (name.isascii() and name.isidentifier()):
            raise ConfigError(f"{name!r} cannot be the name of a model or a field in GraphQL.")
        folded = name.lower()
        seen[folded] += 1
        prefix = "~" if folded.startswith("sqlite_") or folded == "json_each" else ""
        suffix = f"~{seen[folded]}" if seen[folded] > 1 else ""
        quoted[name] = f'"{prefix}{name}{suffix}"'
    return quoted


def _columns(model: Model) -> dict[str, Column]:
    fields = model.fields | {r.column: Field(r.column, "String") for r in model.references.values()}
    own_id = id_name(model)
    # SQL knows the id as `id` in every table, so a field with data in it must take another name.
    names = _sql_names([ID, *(name for name in fields if name != own_id)]) | {own_id: f'"{ID}"'}
    never_null = {own_id} if model.is_plain else {own_id, REFRESHED_AT}
    columns = {}
    for name, field in fields.items():
        encoding = encoding_of(field)
        if name == own_id or not field.generated:
            expression = f"{{0}}.{names[name]}"
        elif model.is_plain:
            expression = "NULL"
        elif name == IS_PHANTOM:
            expression = f"({{0}}.{names[ORIGIN]} IS NULL)"
        else:
            expression = _expansion(model, name, encoding, names)
        is_required = name in never_null or (field.required and not field.generated)
        columns[name] = Column(model.name, field, encoding, names[name], expression, is_required)
    return columns


def _expansion(model: Model, name: str, encoding: Encoding, sql_names: dict[str, str]) -> str:
    """SQL for a field such as `statusCategory`, or NULL where no JSON column explains it."""
    sources = [
        field.name
        for field in model.fields.values()
        if field.type == "jsonb" and not field.generated and expanded_member(name, field.name)
    ]
    if not sources:
        return "NULL"
    source = max(sources, key=len)
    column, path = f"{{0}}.{sql_names[source]}", f"'$.{expanded_member(name, source)}'"
    kind, value = f"json_type({column}, {path})", f"{column} ->> {path}"
    # Concatenation drops the mark by which json_quote would know the text for JSON.
    text = f"nullif(({column} -> {path}) || '', 'null')"
    if encoding.sql_type == "INTEGER":
        return f"iif({kind} IN ('integer', 'true', 'false'), {value}, NULL)"
    if encoding.collation == BY_NUMBER:
        return f"iif({kind} IN ('integer', 'real'), {text}, NULL)"
    return text if encoding.collation else f"iif({kind} = 'text', {value}, {text})"
