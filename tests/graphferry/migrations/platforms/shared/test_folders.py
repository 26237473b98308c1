"""What holds on every store of files, above all when runs fail, are killed or overlap."""

import os
import time
from contextlib import suppress
from itertools import count

import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import MissingError, RetryableError
from graphferry.migrations.platforms.filesystem import Disk
from graphferry.migrations.platforms.shared.files import commit_log
from graphferry.migrations.rows import scan_of
from tests.support.migrations import (
    AWKWARD,
    NESTED,
    assert_holds,
    end,
    memory,
    migrate,
    round_trip,
    spread_write,
    table_of,
)
from tests.support.s3_server import s3  # noqa: F401
from tests.support.sftp_server import sftp  # noqa: F401

OLD, NEW = (pa.table({"id": ids, "g": ["a", "b"]}) for ids in ([1, 2], [3, 4]))
OUTSIDE = [pytest.param(name, marks=pytest.mark.outside) for name in ("s3", "sftp")]


class Killed(BaseException):
    pass


@pytest.fixture(params=["disk", *OUTSIDE])
def place(request):
    found = request.getfixturevalue(request.param)
    return found if request.param == "disk" else found.folder()


@pytest.fixture
def disk(tmp_path):
    return {"platform": "filesystem", "path": str(tmp_path / "out"), "fileformat": "parquet"}


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(commit_log, "STALLED_SECONDS", 0)


def ids(keys):
    return sorted(table_of(keys)["id"].to_pylist())


def names(keys):
    source = end("source", keys)
    return sorted(entry.name[:5] for entry in source.store.walk(source.root))


def staged(keys, table=NEW):
    load = end("destination", keys).load(table.schema, is_distributed=False)
    return load, [load.write(table.to_batches())]


def finish(load, receipts):
    try:
        load.commit(receipts)
    finally:
        load.close()


def killed(keys, is_fatal):
    """Writes NEW. From the first change that `is_fatal`, nothing more reaches the store."""
    kind, deaths = type(end("source", keys).store), []

    def mortal(name):
        def change(store, *arguments):
            if deaths or is_fatal(name, arguments[-1]):
                deaths.append(name)
                raise Killed
            return methods[name](store, *arguments)

        return change

    methods = {name: getattr(kind, name) for name in ("create", "publish", "remove", "swap")}
    one_by_one = mortal("remove")
    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in methods:
            patch.setattr(kind, name, mortal(name))
        patch.setattr(kind, "remove", lambda s, paths: [one_by_one(s, [p]) for p in list(paths)])
        finish(*staged(keys))
    return bool(deaths)


@pytest.mark.parametrize("table", [AWKWARD, NESTED], ids=["awkward", "nested"])
def test_awkward_values_survive(place, table):
    round_trip(place, table=table, keeps_types=["id"])


@pytest.mark.parametrize("fileformat", ["csv", "json", "avro", "orc"])
def test_every_format_goes_there_and_back(place, fileformat):
    round_trip(place | {"fileformat": fileformat}, table=AWKWARD.select(["id", "big", "text"]))


def test_awkward_values_survive_as_names_of_folders(place):
    round_trip(place | {"groupbyfields": "text"})


def test_a_lost_task_leaves_no_rows_and_no_file(place):
    spread_write(place)
    assert_holds(place, AWKWARD)
    assert names(place) == ["_SUCC", "part-", "part-"]


def test_save_modes(place):
    migrate(memory(OLD), place | {"savemode": "ErrorIfExists"})
    assert (
        "The path exists"
        in migrate(memory(NEW), place | {"savemode": "ErrorIfExists"}, fails=True).error
    )
    assert "Ignore" in migrate(memory(NEW), place | {"savemode": "Ignore"}).notes[0]
    migrate(memory(NEW), place)
    assert ids(place) == [1, 2, 3, 4]
    migrate(place, place | {"savemode": "Overwrite", "groupbyfields": "g"}, mappings=["g", "id"])
    assert ids(place) == [1, 2, 3, 4]
    assert names(place) == ["_SUCC", "part-", "part-"]


def test_a_source_that_fails_leaves_things_as_they_were(place):
    broken, keys = memory(NEW, then_raise=OSError("gone")), place | {"savemode": "Overwrite"}
    assert "No rows were written" in migrate(broken, keys, fails=True).error
    with pytest.raises(MissingError, match="no such file or folder"):
        scan_of(end("source", place))
    migrate(memory(OLD), keys)
    migrate(broken, keys, fails=True)
    assert (ids(place), names(place)) == ([1, 2], ["_SUCC", "part-"])


def test_a_file_that_changes_after_the_listing_is_not_read(place):
    migrate(memory(OLD), place)
    source = end("source", place)
    (partition,) = scan_of(source).partitions
    (part,) = (entry for entry in source.store.walk(source.root, "part-"))
    with source.store.create(part.path) as out:
        out.write(b"x" * (part.size + 1))
    with pytest.raises(GraphferryError, match="was changed or removed") as caught:
        list(partition())
    assert isinstance(caught.value, RetryableError)


@pytest.mark.parametrize("how", ["Append", "Overwrite", "swap"])
def test_a_kill_at_any_step_leaves_all_or_none_and_the_next_run_heals(tmp_path, monkeypatch, how):
    if how != "swap":
        monkeypatch.setattr(Disk, "swap", lambda *_: False)
    monkeypatch.setattr(commit_log, "ABANDONED_SECONDS", -1)
    outcomes = []
    for fatal in count():
        keys = {"platform": "filesystem", "path": str(tmp_path / str(fatal)), "fileformat": "json"}
        keys["groupbyfields"], steps = "g", count()
        finish(*staged(keys, OLD))
        savemode = "Append" if how == "Append" else "Overwrite"
        if not killed(keys | {"savemode": savemode}, lambda *_: next(steps) == fatal):  # noqa: B023
            break
        outcomes.append(found := ids(keys))
        assert ids(keys | {"path": f"{keys['path']}/g=a"}) == found[::2]
        assert ids(keys | {"path": f"{keys['path']}/g=*/*.json"}) == found
        finish(*staged(keys, OLD.slice(0, 0)))
        assert (ids(keys), names(keys)) == (found, ["_SUCC"] + ["part-"] * len(found))
    after = [1, 2, 3, 4] if how == "Append" else [3, 4]
    commit = outcomes.index(after)
    assert commit > 4
    assert outcomes == [[1, 2]] * commit + [after] * (len(outcomes) - commit)


@pytest.mark.parametrize("name", OUTSIDE)
@pytest.mark.parametrize(
    ("step", "target", "expected"), [("publish", ".done", [1, 2]), ("remove", "part-", [3, 4])]
)
def test_half_a_swap_on_a_server_is_never_read_and_is_healed(request, name, step, target, expected):
    keys = request.getfixturevalue(name).folder()
    finish(*staged(keys, OLD))
    assert killed(keys | {"savemode": "Overwrite"}, lambda s, at: s == step and target in str(at))
    assert (ids(keys), names(keys).count("part-")) == (expected, 2)
    finish(*staged(keys, OLD.slice(0, 0)))
    assert (ids(keys), names(keys)) == (expected, ["_SUCC", "part-"])


def test_staged_files_are_cleared_only_after_a_day(disk, tmp_path):
    staged(disk)
    migrate(memory(OLD), disk | {"savemode": "ErrorIfExists"})
    (left,) = tmp_path.glob("out/.*")
    os.utime(left, (0, time.time() - 25 * 3600))
    migrate(memory(OLD), disk)
    assert not left.exists()


def test_two_appends_at_once_both_arrive(disk):
    first, second = staged(disk, OLD), staged(disk)
    finish(*second)
    finish(*first)
    assert ids(disk) == [1, 2, 3, 4]


@pytest.mark.parametrize("savemode", ["Overwrite", "ErrorIfExists", "Ignore"])
def test_a_run_that_was_overtaken_gives_way(disk, savemode):
    slow = staged(disk | {"savemode": savemode})
    migrate(memory(OLD), disk | {"savemode": savemode})
    with pytest.raises(RetryableError, match="Another run"):
        finish(*slow)
    assert (ids(disk), names(disk)) == ([1, 2], ["_SUCC", "part-"])


@pytest.mark.parametrize("stall_at", ["part-", ".done"])
def test_a_stalled_commit_that_was_undone_cannot_go_on(disk, monkeypatch, stall_at):
    migrate(memory(OLD), disk)
    publish, stalls = Disk.publish, [stall_at]

    def stalling(store, source, path):
        if stalls and stalls[0] in path:
            stalls.clear()
            migrate(memory(OLD), disk)
        publish(store, source, path)

    monkeypatch.setattr(Disk, "swap", lambda *_: False)
    monkeypatch.setattr(Disk, "publish", stalling)
    result = migrate(memory(NEW), disk | {"savemode": "Overwrite"}, fails=True)
    assert "Another run took over" in result.error
    assert "No rows were written" in result.error
    assert (ids(disk), names(disk)) == ([1, 1, 2, 2], ["_SUCC", "part-", "part-"])


def test_a_commit_whose_answer_was_lost_is_in_doubt_and_not_repeated(disk, monkeypatch):
    publish = Disk.publish

    def unanswered(store, source, path):
        publish(store, source, path)
        if path.endswith(".done"):
            raise ConnectionError

    monkeypatch.setattr(Disk, "publish", unanswered)
    assert migrate(memory(NEW), disk, fails=True, no_of_retries=2).rows_in_doubt == 2
    assert ids(disk) == [3, 4]


def test_a_commit_during_a_listing_is_seen_whole(disk, monkeypatch):
    load, receipts = staged(disk | {"groupbyfields": "g"})
    walk, pending = Disk.walk, [load]

    def torn(store, *arguments):
        if pending:
            finish(pending.pop(), receipts)
            return [entry for entry in walk(store, *arguments) if "g=a" not in entry.path]
        return walk(store, *arguments)

    monkeypatch.setattr(Disk, "walk", torn)
    assert ids(disk) == [3, 4]


def test_a_plan_of_a_later_version_is_not_guessed_at(disk, tmp_path):
    migrate(memory(OLD), disk)
    (tmp_path / "out/.graphferry-v2-x.plan").touch()
    assert "newer graphferry" in migrate(disk, memory(OLD), fails=True).error
