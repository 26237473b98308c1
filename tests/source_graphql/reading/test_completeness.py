from pathlib import Path

import pytest

from tests.support.faults import ERRORS, PAGE, add_old_users, failed_read, in_id_order, uids, user
from tests.support.graphs import decode, encode
from tests.support.programs import Output, catalog, read, run, write
from tests.support.proxy import Reply


def test_rows_with_one_timestamp_arrive_once_each(src):
    assert add_old_users(src, 5) == uids(read(src, page_size=2).records)


def test_a_server_that_caps_pages_is_read_to_the_end(src, proxy_to):
    def capped(request):
        return Reply(
            body={"data": {"vcs_User": decode(request.forward().body)["data"]["vcs_User"][:20]}}
        )

    everyone, proxy = add_old_users(src, 50), proxy_to(src)
    proxy.on(PAGE, capped)

    assert uids(read(proxy.graph).records) == everyone


def partial_data(request):
    return Reply(body=decode(request.forward().body) | ERRORS.body)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Reply(body={"data": None} | ERRORS.body), "the disk is on fire"),
        (partial_data, "the disk is on fire"),
        (Reply(body={"data": None}), "neither data nor errors"),
        (Reply(body={"data": {"vcs_User": None}}), "no list of rows"),
        (Reply(body={"data": {"vcs_User": [None]}}), "not the one asked for"),
        (Reply(body=b"<html>Sign in</html>"), "web page"),
    ],
)
def test_a_bad_second_page_fails_and_the_state_stays_at_the_first(src, proxy_to, fault, cause):
    add_old_users(src, 5)
    order, proxy = in_id_order(src), proxy_to(src)
    proxy.on(PAGE, fault, after=1, times=1)

    broken = failed_read(proxy.graph, f"vcs_User.*{cause}", page_size=2)

    assert uids(broken.records) == sorted(order[:2])
    assert not any("sourceStatus" in message for message in broken.messages)
    assert uids(read(proxy.graph, stored=broken.states[-1:]).records) == sorted(order[2:])


def test_one_failed_model_fails_the_executable_though_another_was_read(src, proxy_to):
    add_old_users(src, 1)
    src.insert("org_Team", {"uid": "team"})
    proxy = proxy_to(src)
    proxy.on(rf"{PAGE}[\s\S]*vcs_User", ERRORS)
    Path("config").write_bytes(encode(proxy.graph.endpoint | {"result_model": "Flat"}))
    Path("catalog").write_bytes(encode(catalog()))

    failed = run("source-graphql", "read", "--config", "config", "--catalog", "catalog", expect=1)

    said = Output.parse(failed.stdout)
    assert uids(said.records) == ["team"]
    assert said.messages[-1]["trace"]["error"]["message"].startswith("Could not read vcs_User.")
    assert "SUCCESS" not in failed.stdout


def test_a_server_that_repeats_a_page_stops_the_read(src, proxy_to):
    def from_the_start(request):
        request.variables["_ferryWhere"] = {}
        return request.forward()

    add_old_users(src, 5)
    proxy = proxy_to(src)
    proxy.on(PAGE, from_the_start, after=2)

    assert len(failed_read(proxy.graph, "same page again", page_size=2).records) == 4


def test_arrays_references_and_lone_phantoms_arrive(src, dst):
    repository = {"name": "api", "organization": user("acme")}
    src.insert(
        "vcs_PullRequest",
        {"number": 1, "repository": repository, "labels": '{"a"}', "author": user("ann")},
    )
    src.insert("org_Team", {"uid": "lone"}, origin=None)

    write(dst, *read(src).messages)

    assert dst.rows("vcs_PullRequest", "labels author { uid }") == [
        {"labels": ["a"], "author": {"uid": "ann"}}
    ]
    assert dst.dump() == src.dump()
