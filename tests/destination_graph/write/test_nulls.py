"""A column that is null in a whole batch is not sent, and is still stored as null."""

import pytest

from tests.support.faults import WRITE, user, user_record
from tests.support.programs import write


def test_nulls_replace_stored_values_without_being_sent(dst, proxy_to):
    dst.insert("vcs_User", *(user(uid, name="old", email="old", htmlUrl="old") for uid in "ab"))
    proxy = proxy_to(dst)
    rows = user_record("a", name=None, email="new"), user_record("b", name=None, email=None)

    write(proxy.graph, *rows)

    assert dst.rows("vcs_User", "uid name email htmlUrl") == [
        {"uid": "a", "name": None, "email": "new", "htmlUrl": "old"},
        {"uid": "b", "name": None, "email": None, "htmlUrl": "old"},
    ]
    [request] = proxy.sent(WRITE)
    assert not any("name" in row for row in request.variables["rows"])


@pytest.mark.outside
@pytest.mark.parametrize("most_bytes", [None, 1000])
def test_a_columns_default_does_not_take_the_place_of_a_null(reference, most_bytes):
    graph = reference.graph()
    reference.sql(graph, """alter table "vcs_User" alter name set default 'nobody'""")
    write(graph, user_record(0, name="old"))
    reference.control("settings", maxBodyBytes=most_bytes)

    rows = (user_record(n, name=None, email=None) for n in range(100))
    write(graph, *rows, endpoint={"cloud_graphql_upsert_batch_size": 30})

    assert reference.count(graph, "vcs_User", "name is null and email is null") == 100
