"""The file beside a mirror's state that pairs each row's id in the source with its id in the copy.

A run changes it in one transaction, so it always describes the end of a mirror that succeeded.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graph_core.errors import ConfigError
from graphferry.runner.mirror.model_ids import ModelIds, Side

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"gfky")
_WAY_OUT = "Delete it, and the next mirror compares every row."

# `digest` stands for the key as the destination has it. `is_gone`: the source is known to lack it.
# `time` is the row's stamp in the source.
_TABLES = f"""
begin;
create table mirror (fingerprint text);
create table models (
    number integer primary key, name text unique, key text, source_cursor, destination_cursor
);
create table keys (
    model integer, digest blob, source blob, destination blob, is_gone default false, time text,
    primary key (model, digest)
) without rowid;
create index by_source on keys (model, source);
create index by_destination on keys (model, destination) where destination not null;
insert into mirror values (null);
pragma application_id = {_APPLICATION_ID};
pragma user_version = {VERSION};
commit;
"""
# Deleted ids are overwritten, since a mask may have come to hide them.
_FOR_ONE_RUN = """
pragma cache_size = -16000;
pragma secure_delete = on;
create temp table listed (digest blob, id blob, is_recent, time text);
create temp table recent (side, model, id blob, primary key (side, model, id)) without rowid;
"""


def path_for(state: Path) -> Path:
    return state.with_name(f"{state.name}.keys")


@contextmanager
def opened(path: Path) -> Iterator["KeyFile"]:
    """Opens or makes the file. What is not saved by the end is undone."""
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    try:
        with closing(sqlite3.connect(path)) as db:
            [(owner, version, tables)] = db.execute(
                "select *, (select count(*) from sqlite_master)"
                " from pragma_application_id, pragma_user_version"
            )
            if not tables:
                db.executescript(_TABLES)
            elif owner != _APPLICATION_ID:
                raise ConfigError(f"{path} is not a mirror's file of keys. Choose another --state.")
            elif version != VERSION:
                raise ConfigError(
                    f"{path} has format version {version}, and this graphferry reads {VERSION}. "
                    "Upgrade graphferry."
                )
            db.executescript(_FOR_ONE_RUN)
            yield KeyFile(db)
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"Cannot use {path}: {error}. {_WAY_OUT}") from None


class KeyFile:
    """The keys of all the models that a mirror has compared in full."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @property
    def fingerprint(self) -> str | None:
        """The graphs and settings that the keys hold for."""
        [(fingerprint,)] = self._db.execute("select fingerprint from mirror")
        return fingerprint and str(fingerprint)

    def save(self, fingerprint: str | None) -> None:
        self._db.execute(
            "update mirror set fingerprint = ?1 where ?1 is not fingerprint", [fingerprint]
        )
        self._db.commit()

    def keep_only(self, keys: dict[str, str]) -> set[str]:
        """Forgets all but these models with these descriptions of their keys. Lists those left."""
        known = self._db.execute("select number, name, key from models").fetchall()
        for number, name, key in known:
            if keys.get(name) != key:
                self._db.execute("delete from keys where model = ?", (number,))
                self._db.execute("delete from models where number = ?", (number,))
        return {name for _, name, key in known if keys.get(name) == key}

    def ids(self, name: str, key: str, side: Side) -> ModelIds:
        self._db.execute("insert or ignore into models (name, key) values (?, ?)", (name, key))
        [(number,)] = self._db.execute("select number from models where name = ?", (name,))
        return ModelIds(self._db, number, side)
