"""Keeps on disk the keys that a run wrote, the stale rows, and the links that lead to those."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from graph_core import scratch

# A row is known by its key's token. `guard` is the condition that it must still meet to be deleted.
# A foreign key may name a row by other columns, so links find their targets through `aliases`.
_TABLES = """
create table written (key blob primary key, model text, set_references text) without rowid;
create table stale (key blob primary key, model text, id text, guard blob, needed) without rowid;
create index stale_by_model on stale (model, guard, id);
create table aliases (alias blob primary key, key blob) without rowid;
create table taken (alias blob primary key) without rowid;
create table links (
    target blob, referrer blob, name text, primary key (target, referrer, name)
) without rowid;
create index links_by_referrer on links (referrer);
"""
_NOTE_WRITTEN = """
insert into written values (?, ?, ?) on conflict do update
set set_references = set_references || excluded.set_references
where not instr(set_references, excluded.set_references)
"""
_NOTE_STALE = "insert or ignore into stale values (?, ?, ?, ?, false)"
_NOTE_ALIAS = """
insert or ignore into aliases select :alias, :key where :alias not in (select alias from taken)
"""
# A reference that the run sets no longer points where the graph may still show it. One that a
# phantom sets is marked `?`, and counts only over another phantom.
_NOTE_LINK = """
insert or ignore into links select key, :referrer, :name from aliases
where alias = :target and key != :referrer and not exists (
    select 1 from written where key = :referrer and (
        instr(set_references, ' ' || :name || ' ')
        or :is_phantom and instr(set_references, ' ?' || :name || ' ')
    )
)
"""
_MARK_NEEDED = """
with recursive held (key) as (
    select target from links where referrer not in (select key from stale)
    union select key from aliases where alias in (select key from written)
    union select target from links join held on referrer = held.key
)
update stale set needed = key in held
"""
_FREE_PAGE = """
select key, id from stale
where model = ? and guard = ? and id > ? and not needed and not exists (
    select 1 from links join stale as other on other.key = referrer where target = stale.key
)
order by id limit ?
"""
_LINKS_AMONG_DELETABLE = """
select distinct other.model, referrer, name
from links join stale on stale.key = target join stale as other on other.key = referrer
where not stale.needed order by 1, 2
"""
_REFERRERS = "select model, guard, id, key from links join stale on key = referrer where target = ?"


class StaleRow(NamedTuple):
    """A stored row that the run did not write. `guard` is its condition for deletion, as JSON."""

    model: str
    guard: bytes
    id: str
    key: bytes


class Link(NamedTuple):
    """A reference or foreign key from one row to another."""

    referrer: bytes
    is_phantom: bool
    name: str
    target: bytes


class StaleRows:
    """The stale rows. One is deletable unless a row that stays needs it, even indirectly."""

    def __init__(self) -> None:
        self._db = scratch.database(_TABLES)

    def note_written(
        self, model: str, key: bytes, references: Iterable[str] = (), *, is_phantom: bool = False
    ) -> None:
        listed = "".join(f" {'?' * is_phantom}{name} " for name in references)
        self._db.execute(_NOTE_WRITTEN, (key, model, listed))

    def is_written(self, key: bytes) -> bool:
        return bool(self._db.execute("select 1 from written where key = ?", (key,)).fetchone())

    def note_stale(
        self, model: str, key: bytes, row_id: str, guard: bytes, aliases: Iterable[bytes]
    ) -> None:
        self._db.execute(_NOTE_STALE, (key, model, row_id, guard))
        self._db.executemany(_NOTE_ALIAS, ({"alias": a, "key": key} for a in (key, *aliases)))

    def note_taken(self, aliases: Iterable[bytes]) -> None:
        """Notes aliases that now name a written row, even if a stale row has the same values."""
        self._db.executemany("insert or ignore into taken values (?)", ((a,) for a in aliases))

    def note_links(self, links: Iterable[Link]) -> None:
        self._db.executemany(_NOTE_LINK, (link._asdict() for link in links))

    def mark_needed(self) -> None:
        self._db.execute(_MARK_NEEDED)

    def forget(self, keys: Iterable[bytes]) -> None:
        self._db.executemany("delete from stale where key = ?", ((key,) for key in keys))

    def forget_links(self) -> None:
        self._db.execute("delete from links")

    def note_cut(self, links: Iterable[tuple[bytes, str]]) -> None:
        """Forgets the links of these referrers under these names."""
        self._db.executemany("delete from links where referrer = ? and name = ?", links)

    def counts(self, *, needed: bool) -> Counter[str]:
        query = "select model, count(*) from stale where needed = ? group by model"
        return Counter(dict(self._db.execute(query, (needed,))))

    def written(self, models: Collection[str]) -> Iterator[bytes]:
        found = self._db.execute("select key, model from written")
        return (key for key, model in found if model in models)

    def ids(self, model: str) -> list[str]:
        return [
            id_ for (id_,) in self._db.execute("select id from stale where model = ?", (model,))
        ]

    def links(self) -> Iterator[tuple[bytes, str, bytes]]:
        """Each referrer's token, with the model and token of the stale row that it refers to."""
        return self._db.execute("select referrer, model, key from links join stale on key = target")

    def is_deletable(self, key: bytes) -> bool:
        query = "select 1 from stale where key = ? and not needed"
        return self._db.execute(query, (key,)).fetchone() is not None

    def free_pages(self, model: str, size: int) -> Iterator[tuple[bytes, dict[str, bytes]]]:
        """Pages of deletable rows that no other is known to refer to: a guard, and tokens by id."""
        guards = self._db.execute("select distinct guard from stale where model = ?", (model,))
        for (guard,) in guards.fetchall():
            after = ""
            while page := self._db.execute(_FREE_PAGE, (model, guard, after, size)).fetchall():
                yield guard, {row_id: key for key, row_id in page}
                after = page[-1][1]

    def deletable(self) -> Iterator[StaleRow]:
        query = "select model, guard, id, key from stale where not needed order by 1, 2, 3"
        return map(StaleRow._make, self._db.execute(query).fetchall())

    def referrers(self, row: StaleRow) -> Iterator[StaleRow]:
        """The deletable rows that refer to one."""
        return map(StaleRow._make, self._db.execute(_REFERRERS, (row.key,)).fetchall())

    def links_among_deletable(self) -> Iterator[tuple[str, bytes, str]]:
        """Each referrer's model and token, and the reference's name, model by model."""
        return self._db.execute(_LINKS_AMONG_DELETABLE)
