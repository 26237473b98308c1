"""The judge of a total is the number of records that the source then gives."""

from collections import Counter

import pytest

from source_graphql import SourceConfig, expected_rows
from tests.support.hasura.server import serve
from tests.support.programs import read

LONG_AGO, LATER = "2020-01-01T00:00:00+00:00", "2999-01-01T00:00:00+00:00"


def users(*uids, **more):
    return [{"source": "Git", "uid": str(uid), **more} for uid in uids]


def checked(graph, stored=None, **settings):
    """Asserts that the totals are what a read gives, and returns them."""
    expected = expected_rows(SourceConfig.parse(graph.endpoint | settings), stored)
    records = read(graph, stored=stored, **settings).records
    assert Counter(expected) == Counter(model for record in records for model in record)
    return {model: count for model, count in expected.items() if count}


@pytest.fixture
def filled(src):
    src.insert_many("vcs_User", users(*range(6), refreshedAt=LONG_AGO))
    src.insert_many("vcs_User", users("ghost", refreshedAt=LONG_AGO), origin=None)
    src.insert_many("org_Team", [{"uid": "a"}, {"uid": "b"}])
    return src


def test_totals_follow_the_choice_of_models_and_the_bucket(filled):
    assert checked(filled) == {"vcs_User": 7, "org_Team": 2}
    assert checked(filled, exclude_models=["org_Team"]) == {"vcs_User": 7}
    first, second = (checked(filled, bucket_id=n, bucket_total=2) for n in (1, 2))
    assert first | second == {"vcs_User": 7, "org_Team": 2}


def test_an_incremental_total_has_only_what_will_be_sent_again(filled):
    state = [read(filled).states[-1]]
    assert checked(filled, state) == {}
    filled.insert_many("vcs_User", users("new", refreshedAt=LATER))
    filled.insert_many("org_Team", [{"uid": "c", "refreshedAt": LATER}])
    # The two older teams are inside the look-back.
    assert checked(filled, state) == {"vcs_User": 1, "org_Team": 3}
    assert checked(filled, state, backfill=True) == {"vcs_User": 8, "org_Team": 3}


def test_a_resumed_total_is_what_is_left(filled):
    chosen = {"page_size": 2, "models_filter": ["vcs_User"]}
    states = read(filled, **chosen).states
    left = [checked(filled, [state], **chosen).get("vcs_User", 0) for state in states]
    assert left == [7, 5, 3, 1, 0, 0]


@pytest.mark.outside
def test_a_resumed_total_of_a_table_with_a_composite_key(stack):
    table = """
        create table visit (a int, b text, at timestamptz, doc json, primary key (a, b));
        insert into visit select n / 2, 'x' || n, '2020-01-01', '1' from generate_series(1, 5) n
    """
    graph, chosen = serve(stack, table), {"page_size": 2, "cursor_field": "at"}
    left = [checked(graph, [s], **chosen).get("visit", 0) for s in read(graph, **chosen).states]
    assert left == [5, 3, 1, 0, 0]


@pytest.mark.outside
def test_rows_with_no_time_leave_an_incremental_total_unknown(stack):
    table = "create table visit (a int primary key, at timestamptz); insert into visit values (1)"
    graph = serve(stack, table)
    state = [read(graph, cursor_field="at").states[-1]]
    config = SourceConfig.parse(graph.endpoint | {"cursor_field": "at"})
    assert read(graph, stored=state, cursor_field="at").records == []
    assert expected_rows(config, state) == {"visit": None}


def test_a_query_has_no_total_and_a_subset_tells_its_own(filled):
    subset = "vcs_User: {uid: {_in: ['1', '2']}}"
    for settings in ({"query": "{ vcs_User { uid } }"}, {"subset": subset}):
        assert expected_rows(SourceConfig.parse(filled.endpoint | settings), None) == {}
    told = [m["expected"] for m in read(filled, subset=subset).messages if "expected" in m]
    assert told == [{"vcs_User": 2}]
