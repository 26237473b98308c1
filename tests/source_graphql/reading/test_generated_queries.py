from decimal import Decimal

import pytest

from graph_core.errors import ConfigError
from tests.support.programs import read

ORGANIZATION = {"source": "Git", "uid": "acme"}
REPOSITORY = {"name": "api", "organization": ORGANIZATION}


def users(count):
    return [{"source": "Git", "uid": f"u{n:03}"} for n in range(count)]


def test_a_record_has_every_field_and_references_as_nested_keys(src):
    src.insert("vcs_Repository", REPOSITORY | {"description": "not part of the key"})
    src.insert(
        "vcs_PullRequest",
        {"number": 7, "repository": REPOSITORY, "labels": '{"a"}', "state": {"n": Decimal("0.10")}},
    )
    [row] = [r["vcs_PullRequest"] for r in read(src).records if "vcs_PullRequest" in r]
    assert row == {
        "id": src.column("vcs_PullRequest", "id")[0],
        "number": 7,
        "repository": REPOSITORY,
        "author": None,
        "title": None,
        "labels": ["a"],
        "state": {"n": Decimal("0.10")},
        "createdAt": None,
        "origin": "feed",
        "isPhantom": False,
    }


def test_nested_records_hold_one_row_each_in_a_list(src):
    src.insert("vcs_User", *users(2))
    flat, nested = read(src).records, read(src, result_model="Nested").records
    assert len(flat) == 2
    assert nested == [{"vcs_User": [record["vcs_User"]]} for record in flat]


def test_referenced_models_come_first(src):
    src.insert("vcs_PullRequest", {"number": 1, "repository": REPOSITORY, "author": users(1)[0]})
    order = [next(iter(record)) for record in read(src).records]
    assert order.index("vcs_Organization") < order.index("vcs_Repository")
    assert order[-1] == "vcs_PullRequest"


def test_phantoms_are_read_whether_or_not_a_row_refers_to_them(src):
    src.insert("vcs_User", *users(1), origin=None)
    [record] = read(src).records
    assert (record["vcs_User"]["origin"], record["vcs_User"]["isPhantom"]) == (None, True)


@pytest.mark.parametrize("page_size", [0, 1, 2, 5, 6])
def test_rows_with_one_time_stamp_each_arrive_once(src, page_size):
    src.insert_many("vcs_User", [u | {"refreshedAt": "2024-01-01T00:00:00Z"} for u in users(5)])
    found = [record["vcs_User"]["uid"] for record in read(src, page_size=page_size).records]
    assert sorted(found) == [user["uid"] for user in users(5)]


def test_a_server_that_caps_pages_is_read_to_the_end(src, proxy_to):
    def cap(request):
        request.variables["_ferrySize"] = 20
        return request.forward()

    src.insert_many("vcs_User", users(50))
    proxy = proxy_to(src)
    proxy.on("query read", cap)
    assert len({record["vcs_User"]["uid"] for record in read(proxy.graph).records}) == 50
    assert len(proxy.sent("query read")) == 4


def test_a_misspelt_model_gets_a_suggestion(src):
    with pytest.raises(ConfigError, match=r"no model vcs_user\. Did you mean vcs_User\?"):
        read(src, models_filter=["vcs_user"])
