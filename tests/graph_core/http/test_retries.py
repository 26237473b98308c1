import gzip
import socket
from dataclasses import replace

import pytest

from graph_core.http import attempt
from tests.support.faults import (
    ERRORS,
    PAGE,
    WRITE,
    add_old_users,
    failed_read,
    failed_write,
    lose_reply,
    uids,
    user,
    user_record,
)
from tests.support.programs import read, write
from tests.support.proxy import Reply

pytestmark = pytest.mark.usefixtures("waits")


def database_error(code):
    internal = {"error": {"status_code": code, "message": "cancelled"}}
    return Reply(body={"errors": [{"message": "failed", "extensions": {"internal": internal}}]})


def half_a_reply(request):
    reply = request.forward()
    return replace(reply, body=reply.body[: len(reply.body) // 2])


def half_the_promised_bytes(request):
    reply = half_a_reply(request)
    return replace(reply, headers={"content-length": 2 * len(reply.body)})


PASSING = {
    **{str(status): Reply(status) for status in (408, 409, 429, 500, 502, 503, 504)},
    "lost reply": lose_reply,
    "half a reply": half_a_reply,
    "short body": half_the_promised_bytes,
    "deadlock": database_error("40P01"),
    "statement timeout": database_error("57014"),
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_copy_outlasts_a_passing_fault_in_every_request(src, dst, proxy_to, fault):
    src.insert("org_Team", {"uid": "a", "lead": {"uid": "ann"}}, {"uid": "b", "name": "B"})
    reading, writing = proxy_to(src), proxy_to(dst)
    for proxy in (reading, writing):
        for request in ("query models", "query exists", PAGE, WRITE, "query resolve"):
            proxy.on(request, fault, times=3)

    write(writing.graph, *read(reading.graph, models_filter=["org_Team"]).messages)

    assert dst.rows("org_Team") == src.rows("org_Team")
    assert dst.rows("org_Employee", "uid origin") == [{"uid": "ann", "origin": None}]


def test_a_deletion_whose_reply_was_lost_is_repeated_safely(dst, proxy_to):
    add_old_users(dst, 2)
    proxy = proxy_to(dst)
    proxy.on("mutation remove", lose_reply, times=1)

    assert write(proxy.graph, {"vcs_User__Deletion": {"where": user("u00")}}).code == 0
    assert dst.column("vcs_User", "uid") == ["u01"]


def test_waits_double_with_jitter_up_to_a_limit_and_then_the_run_gives_up(src, proxy_to, waits):
    proxy = proxy_to(src)
    proxy.on("/users/me", Reply(503, b"Back soon"))

    failed_read(proxy.graph, "503: Back soon. Gave up after 9 attempts", max_retries=8)

    longest = [0.5, 1, 2, 4, 8, 16, 30, 30]
    assert all(most / 2 <= wait <= most for wait, most in zip(waits, longest, strict=True))
    assert waits[-1] != waits[-2]


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [(429, "7", 7), (504, "Fri, 01 Jan 2100 00:00:00 GMT", 300), (503, "soon", 0)],
)
def test_retry_after_is_honoured_up_to_five_minutes(src, proxy_to, waits, status, header, seconds):
    everyone, proxy = add_old_users(src, 1), proxy_to(src)
    proxy.on(PAGE, Reply(status, headers={"retry-after": header}), times=1)

    assert uids(read(proxy.graph).records) == everyone
    assert [int(wait) for wait in waits] == [seconds]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Reply(401), "key was refused"), (Reply(403), "key was refused"), (ERRORS, "on fire")],
)
def test_a_lasting_fault_stops_at_once_and_is_never_blamed_on_a_row(dst, proxy_to, fault, cause):
    proxy = proxy_to(dst)
    proxy.on(WRITE, fault)

    failed_write(proxy.graph, cause, user_record(1), user_record(2), invalid_record_strategy="SKIP")

    assert len(proxy.sent(WRITE)) == 1


@pytest.mark.parametrize("refusal", [Reply(413), Reply(504), database_error("57014")])
def test_pages_and_batches_shrink_until_the_server_takes_them(src, dst, proxy_to, refusal):
    add_old_users(src, 20)
    reading, writing = proxy_to(src), proxy_to(dst)
    reading.on(PAGE, lambda r: refusal if r.variables["_ferrySize"] > 15 else r.forward())
    writing.on(WRITE, lambda r: refusal if len(r.variables["rows"]) > 3 else r.forward())

    write(writing.graph, *read(reading.graph).messages)

    assert dst.rows("vcs_User") == src.rows("vcs_User")


def test_pages_grow_back_after_a_passing_overload(src, proxy_to):
    everyone, proxy = add_old_users(src, 30), proxy_to(src)
    proxy.on(PAGE, Reply(504), times=1)

    assert uids(read(proxy.graph, page_size=8).records) == everyone
    assert proxy.sent(PAGE)[-1].variables["_ferrySize"] == 8


def test_a_row_that_is_too_large_by_itself_is_named(dst, proxy_to):
    proxy = proxy_to(dst)
    proxy.on(WRITE, lambda r: Reply(413) if len(r.body) > 2000 else r.forward())

    failed_write(proxy.graph, "big.*413", user_record("big", name="x" * 2000), user_record("ok"))


@pytest.mark.parametrize("start", [None, b"HTTP/1.1 200 OK\r\nx-slow:", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_server_that_hangs_or_trickles_cannot_hang_the_run(src, proxy_to, start):
    def endless(request):
        request.handler.wfile.write(start or b"")
        while not proxy.closing.wait(0.02):
            request.handler.wfile.write(b" " if start else b"")

    proxy = proxy_to(src)
    proxy.on("/users/me", endless)

    failed_read(proxy.graph, "not finish its reply in 0.1 s. Gave up after 3", timeout_seconds=0.1)


def test_a_batch_that_times_out_is_sent_in_smaller_parts(dst, proxy_to):
    def hang_over_two(request):
        if len(request.variables["rows"]) <= 2:
            return request.forward()
        proxy.closing.wait()
        return None

    proxy = proxy_to(dst)
    proxy.on(WRITE, hang_over_two)

    write(proxy.graph, *map(user_record, "abc"), endpoint={"timeout_seconds": 1})

    assert dst.column("vcs_User", "uid") == ["a", "b", "c"]


def test_an_absent_server_is_given_up_on_early(src):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        absent = replace(src, url=f"http://127.0.0.1:{unheard.getsockname()[1]}")

        failed_read(absent, "Cannot reach .*Connection refused. Gave up after 3")


def test_the_key_does_not_follow_a_redirect_to_another_server(src, proxy_to):
    proxy, elsewhere = proxy_to(src), proxy_to(src)
    proxy.on("/users/me", Reply(307, b"moved", {"location": f"{elsewhere.graph.url}/users/me"}))

    failed_read(proxy.graph, "the key is not for that host")

    assert elsewhere.requests == []


def test_a_redirect_on_the_same_server_is_followed_but_not_for_ever(src, proxy_to):
    everyone, proxy = add_old_users(src, 1), proxy_to(src)
    again = Reply(307, b"moved", {"location": "/users/me"})
    proxy.on("/users/me", again, times=2)
    assert uids(read(proxy.graph).records) == everyone

    proxy.on("/users/me", again)
    failed_read(proxy.graph, "answered 307")


def test_a_reply_that_expands_past_the_limit_is_refused(src, proxy_to, monkeypatch):
    monkeypatch.setattr(attempt, "MAX_REPLY_BYTES", 2 << 20)
    proxy = proxy_to(src)
    proxy.on("/users/me", Reply(200, gzip.compress(b" " * (8 << 20)), {"content-encoding": "gzip"}))

    failed_read(proxy.graph, "over 2 MiB")


def test_a_reply_that_is_nested_without_end_is_refused(src, proxy_to, waits):
    proxy = proxy_to(src)
    proxy.on("/users/me", Reply(200, b"[" * 100_000))

    failed_read(proxy.graph, "nested more than 200")

    assert waits == []
