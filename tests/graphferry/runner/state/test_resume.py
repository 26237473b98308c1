import json
import os
import time
from pathlib import Path

import pytest

from tests.support import processes
from tests.support.faults import ERRORS, PAGE, WRITE, add_old_users, in_id_order, user
from tests.support.programs import graphferry, start

SMALL_STEPS = ("--src.page_size", 2, "--jobs", 1)


def copy(src, dst, *flags, expect=0):
    graphferry("copy", src.address, dst.address, "--report", "report", *flags, expect=expect)
    return json.loads(Path("report").read_text())


def saved_states():
    return list(Path().glob(".graphferry-*.json"))


@pytest.mark.parametrize("victim", processes.ROLES)
def test_after_a_kill_a_rerun_goes_on_from_the_last_stored_page(src, dst, proxy_to, victim):
    def kill_once_three_pages_are_saved(request):
        third = sorted(src.column("vcs_User", "id"))[5]
        while not any(third in path.read_text() for path in saved_states()):
            time.sleep(0.01)
        assert processes.kill(runner, victim)
        return request.forward()

    add_old_users(src, 10)
    reading = proxy_to(src)
    reading.on(PAGE, kill_once_three_pages_are_saved, after=3, times=1)
    with start("copy", reading.graph.address, dst.address, *SMALL_STEPS) as runner:
        _, said = runner.communicate(timeout=60)

    assert runner.returncode == (-9 if victim == "runner" else 1)
    assert victim == "runner" or f"The {victim} was killed by signal 9" in said
    rerun = copy(reading.graph, dst)
    assert (rerun["resumed"], rerun["totals"]["written"]) == (True, 4)
    assert dst.rows("vcs_User") == src.rows("vcs_User")
    assert [path.name for path in Path().iterdir()] == ["report"]


@pytest.mark.slow
def test_restoring_a_backup_again_restores_it_after_an_abandoned_run_or_a_finished_one(
    src, dst, proxy_to
):
    add_old_users(src, 6)
    writing = proxy_to(dst)
    writing.on(WRITE, ERRORS, after=2, times=1)
    copy(src, writing.graph, *SMALL_STEPS, expect=1)
    [saved] = saved_states()
    os.utime(saved, (0, time.time() - 25 * 3600))

    for _ in range(2):
        dst.insert("vcs_User", user(in_id_order(src)[0], name="spoilt"))
        assert not copy(src, writing.graph)["resumed"]
        assert dst.rows("vcs_User") == src.rows("vcs_User")


@pytest.mark.slow
def test_a_resumed_run_exits_3_if_its_first_part_skipped_rows(src, dst, proxy_to):
    add_old_users(src, 6)
    first, *others = in_id_order(src)
    Path("spoil").write_text(
        f'data.vcs_User.uid = "{first}" ? {{"vcs_User": {{"nonsense": 1}}}} : data'
    )
    flags = ("--transform", "spoil", "--skip-invalid", "--state", "state.json", *SMALL_STEPS)
    writing = proxy_to(dst)
    writing.on(WRITE, ERRORS, after=2, times=1)
    copy(src, writing.graph, *flags, expect=1)

    assert copy(src, writing.graph, *flags, expect=3)["totals"]["read"] == 2
    assert dst.column("vcs_User", "uid") == sorted(others)
    assert copy(src, writing.graph, *flags, expect=0)["totals"]["read"] == 0
