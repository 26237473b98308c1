"""Says what the new tables lack of their sources: other objects, and types."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa

from graphferry.migrations.arrow import values
from graphferry.migrations.platforms.shared.sql import sql_types
from graphferry.migrations.platforms.shared.sql.columns import Column
from graphferry.migrations.platforms.shared.sql.database import Database
from graphferry.migrations.platforms.shared.sql.tables import catalog
from graphferry.migrations.platforms.shared.sql.tables.transaction import Transaction

_MOST_NAMES = 5
_PLAIN = re.compile(r"((n|var|nvar)?char(acter)?2?|(tiny|medium|long|n)?text|n?clob|numeric)?")
"""The types that are read as text, and are not lost by that."""


def notes(transaction: Transaction, *, is_whole: bool) -> list[str]:
    """`is_whole` says that no tables were picked, so that views and the like are missed too."""
    if not (new := transaction.new):
        return []
    source, destination = new[0].source, transaction.database
    owners = {pair.listed.table for pair in new} | ({None} if is_whole else set())
    objects, types = defaultdict(list), defaultdict(list)
    with source.explaining_errors(), source.connected() as connection:
        for owner, kind, name in catalog.others(source, connection):
            if owner in owners and not transaction.carried(kind, name):
                objects[kind].append(name)
        for listed, reader, _ in new if source.platform != destination.platform else ():
            for column in source.describe(connection, reader.table):
                if stored := _stored_as(column, destination):
                    types[column.declared, stored].append(f"{listed.name}.{column.name}")
    return [*_objects(objects), *_types(types, destination)]


def _objects(objects: dict[str, list[str]]) -> Iterator[str]:
    for kind, names in sorted(objects.items()):
        plural = re.sub("(?<=c)y$", "ie", kind) + ("es" if kind.endswith("x") else "s")
        yield f"Not carried: {len(names):,} {plural if names[1:] else kind} ({_some(names)})."


def _types(types: dict[tuple[str, str], list[str]], destination: Database) -> Iterator[str]:
    for (declared, stored), names in sorted(types.items()):
        yield f"{destination.platform} lacks {declared}, which became {stored} ({_some(names)})."


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(sorted(names)[:_MOST_NAMES]) + f" and {more:,} more" * (more > 0)


def _stored_as(column: Column, destination: Database) -> str | None:
    """Says what stands in for the column's type, if the destination lacks it."""
    if column.kind == pa.string():
        name = sql_types.parse(column.declared)[0]
        is_plain = _PLAIN.fullmatch(name.removesuffix(" varying"))
        return None if is_plain else "text"
    if values.is_list(column.kind):
        return None if destination.platform == "postgres" else "JSON text"
    family = sql_types.family(column.kind)
    return destination.STAND_INS.get(family, None if family in destination.TYPES else "text")
