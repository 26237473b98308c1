"""Changes a file's schema to match that of its source."""

import sqlite3
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from graph_core.model.schema import Model, Schema
from graphferry.local_graph.storage import copy_history, graph_file, stored_schema
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.local_graph.storage.graph_file import Header
from graphferry.local_graph.storage.rebuild import SETTINGS, rebuild
from graphferry.local_graph.storage.tables import tables_of
from graphferry.local_graph.storage.transactions import Database


@dataclass(frozen=True)
class WantedSchema:
    """What a copy needs of a file's schema."""

    source: Schema
    models: Collection[str]
    """The models to copy. The file's other models stay as they are, as far as they can."""
    adds_fields: bool = True


@dataclass(frozen=True)
class Change:
    """What a change of schema did: the models that changed, and the rows that did not fit."""

    models: list[str]
    left_behind: Counter[str]
    """For each model, the rows that the new schema could not take whole."""
    former_file: Path | None
    """The graph as it was. It is kept if anything was left behind."""


def apply(path: Path, wanted: WantedSchema, copy: CopyRecord) -> Change:
    """Changes the file in one transaction, which leaves it unfinished until `copy` is done."""

    def change(connection: sqlite3.Connection) -> Change:
        # Under a write-ahead log, a second connection goes on seeing the tables as they were.
        with closing(graph_file.connect(path)) as former:
            old = replace(graph_file.header_in(former), copies=graph_file.copies_in(former))
            new = replace(old, schema=schema_for(old, wanted, copy))
            left_behind = rebuild(former, old, connection, new, _outdated(old, new))
            kept = None
            if left_behind:
                moment = copy_history.now().replace(":", "")
                kept = path.with_name(f"{path.stem}.before-{moment}{path.suffix}")
                _keep(former, kept, copy)
        connection.execute(
            f"UPDATE {graph_file.HEADER_TABLE} SET schema = ?, revision = revision + ?",
            (stored_schema.dumps(new.schema), bool(left_behind)),
        )
        names = old.schema.models.keys() | new.schema.models.keys()
        changed = [n for n in sorted(names) if old.schema.models.get(n) != new.schema.models.get(n)]
        return Change(changed, left_behind, kept)

    with graph_file.explained(path, "change the schema of"), Database(path, copy, SETTINGS) as file:
        return file.transact(change, writes=True)


def duplicate(connection: sqlite3.Connection, path: Path) -> None:
    """Writes a copy of the open database to a new file, which only its owner can read."""
    path.touch(mode=0o600, exist_ok=False)
    try:
        connection.execute("VACUUM INTO ?", [str(path.absolute())])
    except BaseException:
        path.unlink()
        raise


def _keep(former: sqlite3.Connection, path: Path, copy: CopyRecord) -> None:
    """Saves the graph as it was before `copy` began."""
    duplicate(former, path)
    forget = f"DELETE FROM {copy_history.TABLE} WHERE run = ?"
    with Database(path, None) as database:
        database.transact(lambda connection: connection.execute(forget, [copy.run]), writes=True)


def schema_for(file: Header, wanted: WantedSchema, copy: CopyRecord) -> Schema:
    """The schema that the file must have to take the copy.

    What the source lacks is removed from a backup, which holds copies of that source alone, since
    it could not be restored. Any other file keeps it.
    """
    stored = file.schema.models
    given = stored_schema.loads(stored_schema.dumps(stored_schema.storable(wanted.source))).models
    earlier = [c for c in file.copies if c.finished]
    is_backup = bool(earlier) and all(c.is_from(copy) for c in file.copies)
    is_backup &= not wanted.source.is_partial
    models = given | {name: m for name, m in stored.items() if name in given or not is_backup}
    for name in stored.keys() & given.keys():
        if name in wanted.models or _key_of(stored[name]) != _key_of(given[name]):
            models[name] = _merged(stored[name], given[name], wanted.adds_fields, is_backup)
    return stored_schema.storable(Schema({n: _linked(m, models) for n, m in models.items()}))


def _key_of(model: Model) -> list[object]:
    """All that decides the ids of a model's rows."""
    parts = [model.references.get(name) or model.fields[name] for name in model.key]
    rest = replace(model, fields={}, references={}, back_references={}, foreign_keys=())
    return [*parts, rest]


def _merged(old: Model, new: Model, adds_fields: bool, drops_fields: bool) -> Model:
    if old.is_plain != new.is_plain:
        return new

    def is_taken(name: str) -> bool:
        return adds_fields or name in new.key or name in old.fields or name in old.references

    fields = {name: field for name, field in new.fields.items() if is_taken(name)}
    references = {name: link for name, link in new.references.items() if is_taken(name)}
    # The rows that are already there have no value for a field that is new.
    for name, field in fields.items():
        if name not in new.key and field != old.fields.get(name):
            fields[name] = replace(field, required=False)
    if not drops_fields:
        used = {*fields, *references, *(link.column for link in references.values())}
        fields |= {n: replace(f, required=False) for n, f in old.fields.items() if n not in used}
        references |= {n: r for n, r in old.references.items() if used.isdisjoint((n, r.column))}
    back_references = old.back_references | new.back_references
    return replace(new, fields=fields, references=references, back_references=back_references)


def _linked(model: Model, models: dict[str, Model]) -> Model:
    """The model without its foreign keys to columns that are gone."""
    links = tuple(
        link
        for link in model.foreign_keys
        if link.model in models
        and model.fields.keys() >= set(link.columns)
        and models[link.model].fields.keys() >= set(link.target_columns)
    )
    return replace(model, foreign_keys=links)


def _outdated(old: Header, new: Header) -> set[str]:
    """The models whose tables must be made anew."""

    def definitions(header: Header) -> dict[str, object]:
        tables = tables_of(header.schema, header.uuid)
        return {
            name: (replace(model, back_references={}), list(tables[name].definition()))
            for name, model in header.schema.models.items()
        }

    was, now = definitions(old), definitions(new)
    names = {name for name in was.keys() | now.keys() if was.get(name) != now.get(name)}
    # Their rows may get other ids, which the rows that refer to them hold.
    while more := {m.name for name in names for m, _ in new.schema.referrers(name)} - names:
        names |= more
    return names
