import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import OverloadError, ServerError
from graph_core.http.attempt import Sender, UnsentError
from graph_core.http.graphql_client import RefusalError
from tests.support.limited_apis import GitHub, LimitedApi, Shopify, throttled
from tests.support.programs import read

FIRST = "{ issues(first: 1) { nodes { id } } }"
NESTED = "{ issues(first: 100) { nodes { id labels(first: 100) { nodes { id } } } } }"
ADD = {"query": 'mutation { addIssue(title: "new") { id } }'}
SECONDARY = {"message": "You have exceeded a secondary rate limit. Please wait a few minutes."}
SPENT = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1_000_000_900}
TIMEOUT = {"message": "Something went wrong. This may be the result of a timeout, or a bug."}


@pytest.fixture
def start(stack, monkeypatch):
    def started(kind, *sizes, **limits):
        api = kind(stack, *sizes)
        vars(api).update(limits, waits=[])
        monkeypatch.setattr(Sender, "pause", lambda _, s: (api.waits.append(s), api.sleep(s)))
        return api

    return started


def opened(api, **settings):
    return Endpoint.parse(api.endpoint | settings).open()


def rows(api, query="{ issues { nodes { id title } } }", **settings):
    return [record["Issue"] for record in read(api, query=query, **settings).records]


def test_githubs_hourly_limit_is_waited_out_by_its_own_clock(start, caplog):
    api = start(GitHub, 550, points=3)
    assert rows(api) == api.issues
    assert {round(wait, -1) for wait in api.waits} == {3600}
    kinds = [refusal["errors"][0]["type"] for refusal in api.refusals]
    assert sorted(kinds) == ["EXCESSIVE_PAGINATION", *["RATE_LIMITED"] * len(api.waits)]
    assert "API rate limit exceeded for user ID 1. Trying again in 3600." in caplog.text
    assert caplog.records[-1].pause["reason"] == "the rate limit"


def test_shopifys_bucket_is_given_just_the_time_to_refill(start):
    api = start(Shopify, 1500)
    assert rows(api, page_size=1000) == api.issues
    costs = [r["extensions"]["cost"] for r in api.refusals if "extensions" in r]
    due = [
        (c["requestedQueryCost"] - c["throttleStatus"]["currentlyAvailable"]) / 50 for c in costs
    ]
    assert due
    assert all(0 < wait - least <= 0.5 for wait, least in zip(api.waits, due, strict=True))


@pytest.mark.parametrize(
    ("kind", "limits"),
    [(GitHub, {"most_nodes": 700}), (GitHub, {"slow_from": 700}), (Shopify, {})],
    ids=["node limit", "timeout", "cost"],
)
def test_nested_pages_shrink_until_the_server_takes_them(start, kind, limits):
    api = start(kind, 6, 110, **limits)
    found = rows(api, query=NESTED)
    assert api.refusals
    assert [(row["id"], row["labels"]["nodes"]) for row in found] == [
        (issue["id"], api.labels) for issue in api.issues
    ]


@pytest.mark.parametrize(
    ("reply", "least"),
    [
        ((403, {"retry-after": 700}, SECONDARY), [700] * 3),
        ((200, {"retry-after": 7}, {"errors": [SECONDARY]}), [7] * 3),
        ((403, SPENT, SECONDARY), [900, 0, 0]),
        ((200, SPENT, {"errors": [{"message": "Reworded"}]}), [900, 0, 0]),
        ((403, {}, SECONDARY), [60, 120, 240]),
        ((200, {}, throttled(202, 2)), [4] * 3),
        ((200, {}, {"errors": throttled(0, 0)["errors"], "data": None}), [1] * 3),
    ],
)
def test_a_limit_is_waited_out_as_the_docs_say_and_a_mutation_then_runs_once(start, reply, least):
    api = start(LimitedApi, 0, next_replies=[reply] * 3)
    opened(api).mutate(ADD, repeatable=False)
    assert api.added == ["new"]
    assert all(0 < wait - due <= 2 for wait, due in zip(api.waits, least, strict=True))


def test_a_mutation_that_may_have_begun_is_not_sent_again(start):
    errors = [{"type": "RATE_LIMITED", "message": "Later", "path": ["second"]}]
    half_run = 200, {}, {"data": {"first": {"id": "1"}, "second": None}, "errors": errors}
    api = start(LimitedApi, 1, next_replies=[half_run] * 2)
    with pytest.raises(ServerError, match="Later") as caught:
        opened(api).mutate(ADD, repeatable=False)
    assert not isinstance(caught.value, UnsentError)
    assert api.added == api.waits == []
    assert opened(api).api.query(FIRST) == {"issues": {"nodes": [{"id": "I0000"}]}}


def test_jobs_bounds_the_requests_in_flight_though_pages_are_read_ahead(start, monkeypatch):
    api, in_flight, counts, send = start(LimitedApi, 6, 3), [], [], Sender.send

    def counted(*arguments, **options):
        in_flight.append(1)
        time.sleep(0.01)
        counts.append(len(in_flight))
        try:
            return send(*arguments, **options)
        finally:
            in_flight.pop()

    monkeypatch.setattr(Sender, "send", counted)
    assert len(rows(api, query=NESTED.replace("100", "1"), jobs=1)) == 6
    assert max(counts) == 1


def test_waiting_is_bounded(start):
    api = start(LimitedApi, 0, next_replies=[(403, {}, SECONDARY)] * 99)
    with pytest.raises(ServerError, match=r"secondary rate limit.* Gave up after 10 attempts"):
        opened(api, max_retries=9).api.query(FIRST)
    assert max(api.waits) < 70 * 60
    api.next_replies, api.waits = [(403, {"retry-after": 7200}, SECONDARY)], []
    with pytest.raises(ServerError, match="lasts 120 minutes or more"):
        opened(api).api.query(FIRST)
    assert api.waits == []


def test_no_request_is_sent_while_another_waits_for_the_limit(stack, monkeypatch):
    api, asleep, over = LimitedApi(stack, 1), Event(), Event()
    api.next_replies = [(403, {}, SECONDARY)]
    monkeypatch.setattr(Sender, "pause", lambda *_: (asleep.set(), over.wait(30)))
    query = opened(api).api.query
    with ThreadPoolExecutor() as pool:
        first = pool.submit(query, FIRST)
        assert asleep.wait(30)
        second = pool.submit(query, FIRST)
        with pytest.raises(TimeoutError):
            second.result(0.2)
        over.set()
        assert first.result() == second.result()


@pytest.mark.parametrize(
    "reply",
    [
        (200, {}, {"data": None, "errors": [TIMEOUT]}),
        (502, {}, b"<html>Bad gateway</html>"),
        (200, {}, {"data": {"issues": None}, "errors": [{"type": "RESOURCE_LIMITS_EXCEEDED"}]}),
        (200, {}, throttled(900, 500, most=500)),
    ],
)
def test_what_no_wait_would_cure_asks_for_a_smaller_page(start, reply):
    api = start(LimitedApi, 0, next_replies=[reply])
    with pytest.raises(OverloadError):
        opened(api).api.query(FIRST, can_shrink=True)
    assert api.waits == []


def test_other_replies_are_not_taken_for_limits(start):
    row = {"errors": [{"type": "RATE_LIMITED"}], "message": "API rate limit"}
    missing = {"data": {"node": None}, "errors": [{"type": "NOT_FOUND", "path": ["node"]}]}
    api = start(LimitedApi, 0, next_replies=[(200, SPENT, {"data": row}), (200, SPENT, missing)])
    assert opened(api).api.query(FIRST) == row
    with pytest.raises(RefusalError):
        opened(api).api.query(FIRST)
    assert api.waits == []
