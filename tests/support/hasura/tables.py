"""Tables as tests describe them, and the metadata that tracks them."""

import re
from collections import Counter
from dataclasses import dataclass, field


class DatabaseError(Exception):
    def __init__(self, state, message):
        super().__init__(message)
        self.state = state


@dataclass
class Column:
    name: str
    type: str
    required: bool = False
    serial: bool = False
    identity: bool = False
    """GENERATED ALWAYS AS IDENTITY."""
    expression: str | None = None

    @property
    def base(self):
        """The type with no size and no brackets."""
        return re.sub(r"\(.*\)|\[\]", "", self.type)


@dataclass
class Table:
    name: str
    columns: dict[str, Column]
    key: tuple[str, ...] = ()
    constraints: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The primary key first, then the unique ones."""
    links: list[tuple[tuple[str, ...], str, tuple[str, ...]]] = field(default_factory=list)
    is_view: bool = False
    schema: str = "public"

    @property
    def sql_name(self):
        return f'"{self.schema}"."{self.name}"'


def table(name, key, /, *, constraint=None, links=(), **types):
    """A type is PostgreSQL's short name, `serial` or `identity`. After it may come `!` for NOT
    NULL, ` unique`, ` > table.column` for a foreign key, or ` = expression`."""
    key = tuple(key.split())
    made = Table(name, {}, key, {constraint or f"{name}_pkey": key} if key else {}, list(links))
    for column, described in types.items():
        described, _, expression = described.partition(" = ")
        described, _, target = described.partition(" > ")
        kind = described.split()[0].rstrip("!")
        made.columns[column] = Column(
            column,
            "int4" if kind in ("serial", "identity") else kind,
            required="!" in described or column in key,
            serial=kind in ("serial", "identity"),
            identity=kind == "identity",
            expression=expression or None,
        )
        if described.endswith(" unique"):
            made.constraints[f"{name}_{column}_key"] = (column,)
        if target:
            parent, parent_column = target.split(".")
            made.links.append(((column,), parent, (parent_column,)))
    return made


def quoted(names):
    return ", ".join(f'"{name}"' for name in names)


def definitions(tables):
    """The SQL that makes them."""
    for made in tables:
        lines = [
            f'"{c.name}" {"serial" if c.serial and not c.identity else c.type}'
            + " not null" * c.required
            + " generated always as identity" * c.identity
            + (f" generated always as ({c.expression}) stored" if c.expression else "")
            for c in made.columns.values()
        ]
        for name, columns in made.constraints.items():
            kind = "primary key" if columns == made.key else "unique"
            lines.append(f'constraint "{name}" {kind} ({quoted(columns)})')
        yield f'create table "{made.name}" ({", ".join(lines)})'
    for made in tables:
        for columns, parent, targets in made.links:
            yield (
                f'alter table "{made.name}" add foreign key ({quoted(columns)})'
                f' references "{parent}" ({quoted(targets)})'
            )


def track(tables):
    """Metadata for all the tables, with relationships named as Community Edition names them."""
    entries = {
        t.name: {
            "table": {"schema": t.schema, "name": t.name},
            "object_relationships": [],
            "array_relationships": [],
        }
        for t in tables
    }
    for child in tables:
        simple = [(column, parent) for (column, *more), parent, _ in child.links if not more]
        uses = Counter(parent for _, parent in simple)
        for column, parent in simple:
            if parent in entries and parent not in child.columns:
                suffix = f"__{column}" * (uses[parent] > 1)
                far = {"column": column, "table": entries[child.name]["table"]}
                entries[child.name]["object_relationships"].append(
                    {"name": parent + suffix, "using": {"foreign_key_constraint_on": column}}
                )
                entries[parent]["array_relationships"].append(
                    {"name": f"{child.name}s{suffix}", "using": {"foreign_key_constraint_on": far}}
                )
    return entries
