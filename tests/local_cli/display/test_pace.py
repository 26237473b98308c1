import logging

import pytest

from graphferry import Activity
from local_cli.display.pace import Pace


def paced(done, *, total=None, side=lambda _: None, seconds=10, step="copying"):
    pace = Pace()
    for tenth in range(seconds * 10 + 1):
        pace.add(tenth / 10, Activity(step, done(tenth), total, {}, side(tenth)))
    return pace


@pytest.mark.parametrize(
    ("total", "status"),
    [
        (None, "Copying: 10,000 rows, 1,000 a second"),
        (40_000, "Copying: 10,000 of 40,000 rows (25%), 1,000 a second, 30 s left"),
        (10_001, "Copying: 10,000 of 10,001 rows (99%), 1,000 a second, 1 s left"),
        (4_510_000, "Copying: 10,000 of 4,510,000 rows (0%), 1,000 a second, 1 h 15 min left"),
    ],
)
def test_the_time_left_needs_a_total(total, status):
    assert paced(lambda tenth: 100 * tenth, total=total).status() == status


def test_the_rate_leaves_out_the_start_and_what_is_long_past():
    assert "1,000 a second" in paced(lambda tenth: 100 * max(tenth - 50, 0)).status()
    assert "10 a second" in paced(lambda tenth: min(tenth, 50) * 999 + tenth, seconds=40).status()


def test_a_stall_has_no_time_left():
    pace = paced(lambda tenth: min(tenth, 20), total=80, seconds=42, side=lambda _: "source")
    assert pace.status() == "Copying: 20 of 80 rows (25%)"
    assert pace.waiting() == "Waiting for the source, 40 s so far"


def test_a_side_is_named_only_if_it_keeps_the_other_waiting():
    assert (
        paced(int, side=lambda _: "destination").waiting() == "Waiting mostly for the destination"
    )
    assert paced(int, side=lambda tenth: ("source", "destination")[tenth % 2]).waiting() == ""


def test_a_new_step_starts_afresh():
    pace = paced(lambda _: 5, side=lambda _: "source")
    pace.add(10.1, Activity("verifying"))
    assert (pace.status(), pace.waiting()) == ("Verifying", "")


def test_the_longest_pause_is_told_until_it_is_over():
    pace = paced(int)
    for reason, seconds, told in [
        ("a retry", 0, ""),
        ("the rate limit", 600, "Waiting 10 min for the rate limit at the destination"),
        ("a retry", 1, "Waiting 10 min for the rate limit at the destination"),
    ]:
        pause = {"reason": reason, "seconds": seconds}
        pace.handle(logging.makeLogRecord({"pause": pause, "tag": "DST"}))
        assert pace.waiting() == told
