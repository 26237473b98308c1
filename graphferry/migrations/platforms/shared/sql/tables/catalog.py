"""Lists a database's tables with their keys, picks some by pattern, and puts parents first."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TypeVar

from graph_core.errors import GraphferryError, suggestion
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.platforms.shared.sql.names import Table
from graphferry.migrations.platforms.shared.sql.tables.queries import OWN_SCHEMA, QUERIES

Node = TypeVar("Node", bound=Hashable)
_STAGED = re.compile(r"graphferry_[0-9a-f]{16}", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    """A table, as its database's catalog describes it."""

    table: Table
    """Its schema and name."""
    is_in_default_schema: bool
    key: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    """The columns that are NOT NULL."""

    @property
    def name(self) -> str:
        """Its name, after its schema unless that is the default one."""
        return self.table.name if self.is_in_default_schema else str(self.table)


def tables(database: Database, connection: Connection, like: Table | None = None) -> list[Listed]:
    """Lists the tables by name, or just those named as `like` is. Partitions are not listed."""
    schema = OWN_SCHEMA.get(database.platform)
    if like and like.schema:
        schema = f"'{database.escape(like.schema)}'"
    query = QUERIES[database.platform].columns.replace("{schema}", schema or "")
    if like:
        name = f"'{database.escape(like.name)}'"
        query = f"select * from ({query}) q where lower(table_name) = lower({name})"
    found: dict[Table, Listed] = {}
    rows = database.run(connection, query).fetchall()
    for schema, name, is_default, column, is_required, place in sorted(
        rows, key=lambda row: (row[0], row[1], row[5] or 0)
    ):
        table = Table((str(schema),), name)
        listed = found.setdefault(table, Listed(table, bool(is_default)))
        listed.key.extend([column] if place else [])
        listed.required.extend([column] if is_required else [])
    return [listed for listed in found.values() if not _STAGED.fullmatch(listed.table.name)]


def find(database: Database, connection: Connection, table: Table) -> Listed | None:
    """Describes one table. Gives None for a view, a partition, or a table that is missing."""
    found = [
        one
        for one in tables(database, connection, table)
        if (table.schema or "").lower()
        in (str(one.table.schema).lower(), "" if one.is_in_default_schema else None)
    ]
    return min(found, key=lambda one: one.table.name != table.name, default=None)


def references(database: Database, connection: Connection) -> dict[Table, list[Table]]:
    """Gives, for each table, those that its foreign keys refer to."""
    parents = defaultdict(list)
    for row in sorted(database.run(connection, QUERIES[database.platform].references).fetchall()):
        parents[Table((row[0],), row[1])].append(Table((row[2],), row[3]))
    return parents


def others(database: Database, connection: Connection) -> list[tuple[Table | None, str, str]]:
    """Lists what else the database holds: the table that it belongs to, its kind and its name."""
    rows = database.run(connection, QUERIES[database.platform].others).fetchall()
    return [(table and Table((schema,), table), kind, name) for schema, table, kind, name in rows]


def matching(pattern: str, listed: Sequence[Listed]) -> list[Listed]:
    """Picks the table of that very name, or else those that match, or else do so in any case."""
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: name == pattern,
        lambda name: fnmatchcase(name, pattern),
        lambda name: fnmatchcase(name.lower(), pattern.lower()),
    )
    for test in tests:
        if found := [t for t in listed if test(t.name) or ("." in pattern and test(str(t.table)))]:
            return found
    hint = suggestion(pattern, [one.name for one in listed])
    raise GraphferryError(
        f"tables: no table matches {pattern}.{hint or ' Give a view or a partition as table.'}"
    )


def needed_first(wanted: Iterable[Node], needs: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Orders these, and all that they need, so that each follows what it needs, but in a cycle."""
    order: list[Node] = []
    seen, path, pending = set[Node](), list[Node](), [iter(wanted)]
    while pending:
        if (node := next((n for n in pending[-1] if n not in seen), None)) is None:
            pending.pop()
            order += [path.pop()] if path else []
        else:
            seen.add(node)
            path.append(node)
            pending.append(iter(needs(node)))
    return order
