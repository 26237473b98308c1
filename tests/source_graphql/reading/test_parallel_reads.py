import threading
import time

import pytest

from graph_core.dialects.tables import learned
from tests.support.faults import ERRORS, PAGE, failed_read
from tests.support.programs import read, write
from tests.support.proxy import Reply

UIDS = [f"u{n:04}" for n in range(2000)]
OLD = {"refreshedAt": "2020-01-01T00:00:00Z"}


class Gauge:
    """Holds each request for a moment, and notes how many were held at once."""

    def __init__(self):
        self.levels, self._held, self._lock = [], 0, threading.Lock()

    def __call__(self, request):
        with self._lock:
            self._held += 1
            self.levels.append(self._held)
        time.sleep(0.05)
        with self._lock:
            self._held -= 1
        return request.forward()


@pytest.fixture
def many(src, proxy_to):
    src.insert_many("vcs_User", [{"source": "Git", "uid": uid} | OLD for uid in UIDS])
    return proxy_to(src)


def uids(*outputs):
    return sorted(record["vcs_User"]["uid"] for output in outputs for record in output.records)


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_large_model_is_read_in_ranges_and_each_row_comes_once(many, jobs):
    many.on(PAGE, gauge := Gauge())
    assert uids(read(many.graph, page_size=100, jobs=jobs)) == UIDS
    assert min(jobs, 2) <= max(gauge.levels) <= jobs


def test_a_failed_read_resumes_in_every_range(many):
    many.on(PAGE, ERRORS, after=10)
    broken = failed_read(many.graph, "on fire", page_size=100)
    many.clear()
    rest = read(many.graph, page_size=100, stored=broken.states[-1:])
    assert 100 < len(broken.records) < len(UIDS)
    assert uids(broken, rest) == UIDS


def test_the_last_estimate_is_near_the_number_of_rows(many):
    traces = [m["trace"] for m in read(many.graph, page_size=500).messages if "trace" in m]
    estimates = [trace["estimate"]["row_estimate"] for trace in traces if "estimate" in trace]
    assert 1500 < estimates[0] <= estimates[-1] < 2600


def test_a_429_halves_the_requests_in_flight(dst, proxy_to, waits):
    proxy, together = proxy_to(dst), threading.Barrier(4)

    def refuse(_):
        together.wait(30)
        return Reply(429)

    proxy.on("^mutation", refuse, times=4)
    proxy.on("^mutation", gauge := Gauge())
    users = [{"source": "Git", "uid": uid} for uid in UIDS[:12]]
    write(proxy.graph, {"vcs_User": users}, endpoint={"cloud_graphql_upsert_batch_size": 1})
    assert max(gauge.levels) <= 2
    assert dst.column("vcs_User", "uid") == UIDS[:12]


def test_references_are_keys_even_when_few_keys_stay_in_memory(src, proxy_to, monkeypatch):
    monkeypatch.setattr(learned, "MAX_CACHED", 2)
    staff = [{"uid": f"e{n:02}", "manager": {"uid": f"e{n * 7 % 30:02}"}} for n in range(30)]
    src.insert("org_Employee", *staff)
    rows = [record["org_Employee"] for record in read(src, page_size=4).records]
    assert sorted((row["uid"], row["manager"]["uid"]) for row in rows) == [
        (row["uid"], row["manager"]["uid"]) for row in staff
    ]


def test_a_target_that_is_deleted_during_a_read_is_no_failure(src, proxy_to):
    def delete_first(request):
        src.insert("org_Team", {"uid": "t", "lead": None})
        src.delete("org_Employee")
        return request.forward()

    src.insert("org_Team", {"uid": "t", "lead": {"uid": "e"}})
    proxy = proxy_to(src)
    proxy.on("query matching", delete_first, times=1)
    [record] = read(proxy.graph, models_filter=["org_Team"]).records
    assert record["org_Team"]["lead"] is None


def test_a_target_that_the_key_may_not_see_is_not_taken_for_null(src, proxy_to):
    src.insert("org_Team", {"uid": "t", "lead": {"uid": "e"}})
    proxy = proxy_to(src)
    proxy.on("query matching", Reply(body={"data": {"org_Employee": []}}))
    failed_read(
        proxy.graph, "lead refers to a org_Employee that cannot", models_filter=["org_Team"]
    )
