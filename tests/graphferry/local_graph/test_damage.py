"""Files that a disk has spoilt."""

import os
import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

from graph_core.errors import ConfigError
from graphferry.local_graph.integrity.salvage import salvage
from graphferry.local_graph.server import serve
from graphferry.local_graph.storage import graph_file
from tests.support.graphs import KEY, Graph
from tests.support.schema import TEXT, model, schema_of

SCHEMA = schema_of(
    model("User", "uid", uid=TEXT, name=TEXT, age="Int"),
    model("Post", "uid", uid=TEXT, author=">User"),
)
FILE, NEW, PAGE = Path("backup.db"), Path("new.db"), 4096


def dump(path):
    with serve(path, key=KEY) as served:
        return Graph(served.url, served.graph, KEY, SCHEMA).dump()


@pytest.fixture
def rows():
    graph_file.create(FILE, SCHEMA)
    with serve(FILE, key=KEY) as served:
        graph = Graph(served.url, served.graph, KEY, SCHEMA)
        users = [{"uid": f"u{n:03}", "name": f"Name {n:03}", "age": n} for n in range(300)]
        graph.insert_many("User", users)
        graph.insert("Post", {"uid": "p", "author": {"uid": "u150"}})
        return graph.dump()


def flip(offset, bit=1):
    content = bytearray(FILE.read_bytes())
    content[offset] ^= bit
    FILE.write_bytes(content)


def last_leaf(index):
    """The offset of the page that holds an index's greatest keys."""
    with closing(sqlite3.connect(FILE)) as db:
        [(root,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [index])
    start = (root - 1) * PAGE
    return (int.from_bytes(FILE.read_bytes()[start + 8 : start + 12]) - 1) * PAGE


def test_one_bit_of_an_index_is_damage_and_every_row_can_be_salvaged(rows):
    flip(last_leaf("sqlite_autoindex_User_1") + 4, 64)  # The page's count of entries.
    with pytest.raises(ConfigError, match=r"damaged: .* graphferry salvage backup\.db NEW\.db"):
        dump(FILE)
    before = FILE.read_bytes()
    found = salvage(FILE, NEW)
    assert (dump(NEW), found.damaged, FILE.read_bytes()) == (rows, set(), before)


def test_one_bit_of_a_value_is_damage_that_sqlite_cannot_see(rows):
    flip(FILE.read_bytes().index(b"Name 123"))
    with closing(sqlite3.connect(FILE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with pytest.raises(ConfigError, match="the checksum of User does not match"):
        dump(FILE)
    assert salvage(FILE, NEW).damaged == {"User"}


def test_salvage_goes_on_behind_a_page_that_is_lost(rows):
    content = bytearray(FILE.read_bytes())
    start = content.index(b"Name 150") // PAGE * PAGE
    lost = [row for row in rows["User"] if row["name"].encode() in content[start : start + PAGE]]
    content[start : start + PAGE] = bytes(PAGE)
    FILE.write_bytes(content)
    found = salvage(FILE, NEW)
    assert dump(NEW) == {"User": [row for row in rows["User"] if row not in lost]}
    assert (found.damaged, found.broken) == ({"User"}, {"Post": 1})
    with pytest.raises(ConfigError, match=r"new\.db exists"):
        salvage(FILE, NEW)


def test_a_file_that_was_cut_short_is_refused_and_its_first_rows_can_be_salvaged(rows):
    os.truncate(FILE, FILE.read_bytes().index(b"Name 200") // PAGE * PAGE)
    with pytest.raises(ConfigError, match="is damaged"):
        dump(FILE)
    assert salvage(FILE, NEW).damaged
    saved = dump(NEW)["User"]
    assert len(saved) > 100
    assert all(row in rows["User"] for row in saved)


def test_any_flipped_bit_changes_no_row_or_is_told_of(rows):
    whole, chance, outcomes = FILE.read_bytes(), random.Random(1), Counter()
    used = [offset for offset, byte in enumerate(whole) if byte]
    for offset in chance.sample(used, int(os.environ.get("DAMAGE_ROUNDS", "20"))):
        for path in Path().iterdir():
            path.unlink()
        FILE.write_bytes(whole)
        flip(offset, 1 << chance.randrange(8))
        with suppress(ConfigError):
            assert dump(FILE) == rows
            continue
        with suppress(ConfigError):  # Without its schema, a file cannot be salvaged.
            is_damaged = bool(salvage(FILE, NEW).damaged)
            assert is_damaged or dump(NEW) == rows
            outcomes[is_damaged] += 1
    assert len(outcomes) == 2
