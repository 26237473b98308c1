import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import ConfigError, GraphferryError
from tests.support.hasura.copying import copy
from tests.support.hasura.samples import COMMUNITY, faros_table
from tests.support.programs import read, write

ACME = {"source": "Git", "uid": "acme"}
API = {"name": "api", "organization": ACME}
ANN, BOB = ({"source": "Git", "uid": name} for name in ("ann", "bob"))


@pytest.fixture
def community(hasura):
    return hasura(COMMUNITY, version=(2, 1), secret=None)


def pull(number, **more):
    return {"number": number, "repository": API} | more


def test_a_graph_goes_through_community_edition_and_back(src, dst, community):
    src.insert("vcs_Organization", ACME | {"type": {"category": "Org"}}, origin="github")
    src.insert("vcs_User", ANN | {"email": "ann@example.com"})
    src.insert("vcs_PullRequest", pull(1, author=ANN, title='say "hi"'), pull(2, author=BOB))
    copy(src, community)
    assert community.rows("vcs_PullRequest", "id", "author", "origin") == [
        ("Git|acme|api|1", "Git|ann", "feed"),
        ("Git|acme|api|2", "Git|bob", "feed"),
    ]
    assert community.rows("vcs_User", "uid", "origin") == [("ann", "feed"), ("bob", None)]
    copy(community, dst, page_size=1)
    assert dst.dump() == src.dump()


def test_two_references_to_one_table_keep_their_columns_names(community):
    follow = {"user": ANN, "followedUser": BOB}
    write(community, {"vcs_Follow": follow})
    assert community.rows("vcs_Follow", "user", "followedUser") == [("Git|ann", "Git|bob")]
    [record] = read(community, models_filter=["vcs_Follow"]).records
    assert record["vcs_Follow"].items() >= follow.items()


def test_a_query_in_its_own_names_gives_rows_that_any_edition_takes(community, dst):
    write(community, {"vcs_Repository": [API | {"size": 5}, API | {"name": "web"}]})
    query = """{ vcs_Repository(where: {size: {_gt: 1}}) { name size organization ...Owner } }
        fragment Owner on vcs_Repository { vcs_Organization { source uid } }"""
    copy(community, dst, reading={"query": query})
    assert dst.rows("vcs_Repository", "name size organization { source uid }") == [
        API | {"size": 5}
    ]


def test_null_clears_and_a_reference_touches_nothing(community):
    write(community, {"vcs_User": ANN | {"name": "Ann"}}, origin="people")
    before = community.rows("vcs_User")
    write(community, {"vcs_PullRequest": pull(1, author=ANN, title="t")})
    write(community, {"vcs_PullRequest": pull(1, author=None)})
    assert community.rows("vcs_PullRequest", "author", "title") == [(None, "t")]
    assert community.rows("vcs_User") == before


@pytest.mark.parametrize(
    ("first", "second"), [(("a|b", "c"), ("a", "b|c")), (("", "x"), (None, "x"))]
)
def test_a_key_that_gets_another_keys_id_overwrites_nothing(community, first, second):
    def user(key, name):
        return {"vcs_User": {"source": key[0], "uid": key[1], "name": name}}

    write(community, user(first, "first"))
    with pytest.raises(GraphferryError, match="two different keys one id"):
        write(community, user(second, "second"))
    assert community.rows("vcs_User", "name") == [("first",)]


def test_a_deletion_follows_references(community):
    write(community, {"vcs_PullRequest": [pull(1, author=ANN), pull(2), pull(3, author=BOB)]})
    wheres = {"repository": API, "author": ANN}, {"author": None}
    write(community, *({"vcs_PullRequest__Deletion": {"where": where}} for where in wheres))
    assert community.rows("vcs_PullRequest", "number") == [(3,)]
    with pytest.raises(GraphferryError, match="Rows of vcs_PullRequest refer to it"):
        write(community, {"vcs_User__Deletion": {"where": BOB}})


def test_an_overwrite_keeps_the_rows_that_it_has_written_again(src, community):
    write(community, {"vcs_User": [ANN, BOB]}, origin="feed")
    src.insert("vcs_User", ANN)
    copy(src, community, reading={"overwrite": True}, overwrite=True, origin="feed")
    assert community.rows("vcs_User", "uid") == [("ann",)]


def test_a_rewritten_row_is_news_to_an_incremental_read(community):
    old = {"origin": "feed", "refreshedAt": "2020-01-01T00:00:00+00:00"}
    first = read(community.seed(vcs_User=[ANN | old, BOB | old]))
    write(community, {"vcs_User": BOB | {"name": "Bob"}})
    second = read(community, stored=[first.states[-1]])
    assert [data["vcs_User"]["uid"] for data in second.records] == ["bob"]


def test_keys_come_from_the_expression_that_makes_the_id(community):
    models = Endpoint.parse(community.endpoint).open().schema.models
    assert models["vcs_PullRequest"].key == ("repository", "number")
    assert models["vcs_Follow"].key == ("user", "followedUser")


def test_without_the_metadata_api_its_keys_cannot_be_known(hasura):
    with pytest.raises(ConfigError, match="HASURA_GRAPHQL_ENABLED_APIS"):
        read(hasura(COMMUNITY, has_metadata_api=False))


TASKS = [faros_table("tms_Task", "uid", uid="text!", labels="text[]")]


def test_a_list_arrives_that_hasuras_graphql_would_change(hasura):
    labels = ["two\nlines", 'a,"b\\']
    write(newer := hasura(TASKS, version=(2, 34)), {"tms_Task": {"uid": "T-1", "labels": labels}})
    assert newer.rows("tms_Task", "labels") == [(labels,)]
