import io
from threading import Event

import pytest

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte import messages
from graph_core.errors import GraphferryError
from tests.support.faults import (
    ERRORS,
    WRITE,
    add_old_users,
    failed_write,
    in_id_order,
    uids,
    user,
    user_record,
)
from tests.support.graphs import decode
from tests.support.programs import as_lines, catalog, read, record, state, write
from tests.support.proxy import Reply

ONE_BY_ONE = {"cloud_graphql_upsert_batch_size": 1}
MODEL_FAILED = {"status": "RUNNING", "message": {"summary": "vcs_User failed", "type": "ERROR"}}


def confirmed(output):
    return [said["data"] for said in output.states]


def test_a_rerun_starts_after_the_last_stored_batch(src, dst, proxy_to):
    add_old_users(src, 10)
    order, proxy = in_id_order(src), proxy_to(dst)
    proxy.on(WRITE, ERRORS, after=2)

    broken = failed_write(proxy.graph, "on fire", *read(src, page_size=2).messages, jobs=1)
    assert dst.column("vcs_User", "uid") == sorted(order[:4])

    rest = read(src, stored=broken.states[-1:])
    write(dst, *rest.messages)
    assert uids(rest.records) == sorted(order[4:])
    assert dst.rows("vcs_User") == src.rows("vcs_User")


@pytest.mark.parametrize("strategy", ["FAIL", "SKIP"])
def test_a_state_is_not_confirmed_past_a_batch_that_failed_after_a_later_one(
    dst, proxy_to, strategy
):
    later_is_stored = Event()

    def fail_late(request):
        uid = request.variables["rows"][0]["uid"]
        if uid == "b":
            later_is_stored.wait(30)
            return ERRORS
        reply = request.forward()
        if uid == "c":
            later_is_stored.set()
        return reply

    proxy = proxy_to(dst)
    proxy.on(WRITE, fail_late)
    messages = [m for uid in "abc" for m in (user_record(uid), state(uid))]

    broken = failed_write(proxy.graph, "on fire", *messages, invalid_record_strategy=strategy)

    assert dst.column("vcs_User", "uid") == ["a", "c"]
    assert confirmed(broken) == ["a"]


def test_batches_pass_a_slow_one_within_the_limit_of_requests_and_no_state_does(dst, proxy_to):
    last_is_stored, in_flight, most = Event(), set(), []

    def hold_the_first(request):
        uid = request.variables["rows"][0]["uid"]
        in_flight.add(uid)
        most.append(len(in_flight))
        reply = last_is_stored.wait(30) and ERRORS if uid == "0" else request.forward()
        in_flight.remove(uid)
        if uid == "11":
            last_is_stored.set()
        return reply

    (proxy := proxy_to(dst)).on(WRITE, hold_the_first)
    messages = [m for uid in range(12) for m in (user_record(uid), state(uid))]

    broken = failed_write(proxy.graph, "on fire", *messages, jobs=2)

    assert "11" in dst.column("vcs_User", "uid")
    assert (max(most), confirmed(broken)) == (2, [])


def test_writes_to_one_key_stay_in_order_when_the_first_is_slow(dst, proxy_to):
    other_is_stored = Event()

    def hold_the_first(request):
        [row] = request.variables["rows"]
        if row.get("name") == "first":
            other_is_stored.wait(30)
        reply = request.forward()
        if row["uid"] == "other":
            other_is_stored.set()
        return reply

    proxy = proxy_to(dst)
    proxy.on(WRITE, hold_the_first)
    rows = [user_record("a", name="first"), user_record("a", name="last"), user_record("other")]

    write(proxy.graph, *rows, endpoint=ONE_BY_ONE)

    assert dst.rows("vcs_User", "uid name")[0] == {"uid": "a", "name": "last"}


def test_a_state_waits_for_the_deferred_operations_before_it(dst, proxy_to):
    deferred = {"vcs_User__Upsert": {"at": 1, "data": user("b")}}
    messages, proxy = [user_record("a"), state(1), deferred, state(2)], proxy_to(dst)
    proxy.on(WRITE, ERRORS, after=1, times=1)

    assert confirmed(failed_write(proxy.graph, "on fire", *messages)) == [1]
    assert confirmed(write(proxy.graph, *messages)) == [1, 2]
    assert dst.column("vcs_User", "uid") == ["a", "b"]


def test_the_last_held_state_of_each_stream_is_confirmed(dst):
    def of(name, value):
        stream = {"stream_descriptor": {"name": name}, "stream_state": value}
        return {"type": "STATE", "state": {"type": "STREAM", "stream": stream}}

    deferred = {"vcs_User__Upsert": {"at": 1, "data": user("b")}}
    said = write(dst, deferred, of("A", 1), of("B", 5), of("A", 2))

    assert said.states == [of("A", 2)["state"], of("B", 5)["state"]]


def test_a_dry_run_confirms_nothing(dst):
    assert write(dst, user_record("a"), state(1), dry_run=True).states == []
    assert dst.rows("vcs_User") == []


def test_states_that_carry_a_config_or_logs_are_no_checkpoints(dst):
    said = write(dst, state({}, redactedConfig={}), state(1), state({}, logs=[]))

    assert confirmed(said) == [1]


def test_no_state_is_confirmed_once_the_source_has_reported_an_error(dst):
    success = state(3, sourceStatus={"status": "SUCCESS"})
    messages = [user_record("a"), state(1), state(2, sourceStatus=MODEL_FAILED), success]

    assert confirmed(failed_write(dst, "incomplete.*vcs_User failed", *messages)) == [1]
    assert confirmed(write(dst, *messages, fail_on_source_error=False)) == [1]


def test_input_that_ends_before_our_source_has_finished_fails(src, dst):
    add_old_users(src, 2)

    failed_write(dst, "ended before the source had finished", *read(src).messages[:-2])


def test_a_server_that_stores_fewer_rows_than_it_was_sent_fails(dst, proxy_to):
    def one_short(request):
        request.variables["rows"].pop()
        return Reply(body=decode(request.forward().body))

    proxy = proxy_to(dst)
    proxy.on(WRITE, one_short)

    broken = failed_write(proxy.graph, "stored 1 of 2", user_record(1), user_record(2), state(1))

    assert broken.states == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type":"RECORD","record":{"str', "not an Airbyte message"),
        (b'{"type":"RECORD"}', "no `record` object"),
        (b'{"type":"STATE","state":{"data":' + b"[" * 250 + b"]" * 250 + b"}}", "200 levels"),
        (b"[" * 100_000, "200 levels"),
        (b"x" * 200_001, "over the limit"),
    ],
    ids=["cut", "empty", "deep", "bottomless", "long"],
)
def test_a_bad_line_stops_even_skip_and_no_later_state_is_confirmed(dst, monkeypatch, line, cause):
    monkeypatch.setattr(messages, "MAX_LINE_BYTES", 200_000)
    settings = {"edition_configs": dst.endpoint, "invalid_record_strategy": "SKIP"}
    given = as_lines([record(user_record("a")), state(1)]) + line + b"\n" + as_lines([state(2)])
    lines, said = messages.lines(io.BytesIO(given), "the input"), io.BytesIO()

    with pytest.raises(GraphferryError, match=f"Line 3 .*{cause}"):
        destination.write_messages(
            DestinationConfig.parse(settings), catalog(), lines, messages.Output(said)
        )

    assert said.getvalue().endswith(as_lines([state(1)]))
    assert dst.column("vcs_User", "uid") == ["a"]
