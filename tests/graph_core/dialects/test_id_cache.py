import sqlite3
import tracemalloc

from graph_core.dialects.tables import id_cache as caches
from graph_core.dialects.tables.id_cache import Cache


def filled(count):
    cache = Cache(4)
    for n in range(count):
        cache.update({f"key {n}": f"value {n}"})
    return cache


def test_what_overflows_memory_is_still_found_until_it_is_cleared():
    cache = filled(50)
    keys = [f"key {n}" for n in range(51)]
    assert cache.find(keys) == [*(f"value {n}" for n in range(50)), None]
    cache.clear()
    assert not any(cache.find(keys))


def test_with_no_disk_it_only_forgets(monkeypatch):
    def refuse(*_, **__):
        raise sqlite3.OperationalError("unable to open database file")

    monkeypatch.setattr(sqlite3, "connect", refuse)
    cache = filled(50)
    assert cache.find(["key 0", "key 49"]) == [None, "value 49"]


def test_long_entries_overflow_to_disk_however_few_they_are(monkeypatch):
    monkeypatch.setattr(caches, "MAX_CACHED_BYTES", 100_000)
    cache = Cache(100_000)
    tracemalloc.start()
    for n in range(200):
        cache.update({f"key {n}": f"{n:10000}"})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 300_000
    assert list(map(int, cache.find([f"key {n}" for n in range(200)]))) == list(range(200))
