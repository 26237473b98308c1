"""What a user's query gives: its model, its key and its columns."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from graph_core.errors import ConfigError, ServerError
from tests.support.blog_api import NODE, POSTS, ids, posts, row

BLOG = "blog(name: String!): Blog"


def test_a_list_under_parents_with_aliases_fragments_and_variables(blog):
    api = blog(f"{BLOG} {NODE}", {"blog": {"name": "b", "posts": posts(3, comments=2)}})
    query = """
        query Posts($name: String!, $endCursor: String, $n: Int = 2, $full: Boolean!) {
          mine: blog(name: $name) { name ...Listed
            all: posts(first: $n, after: $endCursor) { edges { cursor p: node { key: id } } } }
        }
        fragment Listed on Blog { all: posts(first: $n, after: $endCursor) {
          pageInfo { hasNextPage endCursor } totalCount
          nodes { heading: title price @include(if: $full) ...Said } } }
        fragment Said on Node { ... on Post { comments(first: 1) { nodes { text } } } }"""
    said = {"nodes": [{"text": "c"}] * 2}
    assert api.read(query, variables={"name": "b", "full": False})["Post"] == [
        {"id": one, "key": one, "heading": f"t{n}", "comments": said, "mine_name": "b"}
        for n, one in enumerate(ids(posts(3)))
    ]


def test_the_rows_of_a_union_have_their_type_and_the_fields_of_all(blog):
    entries = [row("Comment", 7, text="x"), *posts(1, comments=3)]
    api = blog(f"feed(first: Int!, after: String): EntryConnection {NODE}", {"feed": entries})
    query = """{ feed { nodes { __typename ... on Comment { text }
        ... on Post { comments(first: 2) { nodes { text } } } } } }"""
    assert api.read(query)["Entry"] == [
        {"_type": "Comment", "id": "Comment:0007", "text": "x", "comments": None},
        {
            "_type": "Post",
            "id": "Post:0000",
            "text": None,
            "comments": {"nodes": [{"text": "c"}] * 3},
        },
    ]


def test_an_object_with_no_single_list_is_one_row(blog):
    [post] = posts(1, comments=3)
    api = blog("post: Post", {"post": post | {"tags": [{"id": 1}]}})
    [found] = api.read("{ post { comments(first: 2) { nodes { id } } tags { id } } }")["Post"]
    assert (ids(found["comments"]["nodes"]), found["tags"]) == (ids(post["comments"]), [{"id": 1}])


def test_a_custom_scalar_keeps_every_digit(blog):
    price = Decimal("12345678901234567890.123456789012345678900")
    api = blog(POSTS, {"posts": [row("Post", 1, price=price)]})
    assert str(api.read("{ posts { nodes { price } } }")["Post"][0]["price"]) == str(price)


def test_a_missing_parent_is_not_an_empty_list(blog):
    with pytest.raises(ServerError, match="gives nothing for blog"):
        blog(BLOG, {}).read('{ blog(name: "x") { posts { nodes { id } } } }')


@pytest.mark.parametrize(
    "query",
    [
        "query($since: Time) { posts(since: $since) { nodes { updatedAt } } }",
        "query($since: Time!) { posts(since: $since) { nodes { updatedAt } } }",
        '{ posts(since: "$since") { nodes { updatedAt } } }',
    ],
)
def test_since_makes_a_query_incremental(blog, query):
    api = blog(POSTS, {"posts": [row("Post", n, updatedAt="2020-01-01T00:00:00Z") for n in (1, 2)]})
    assert len(api.read(query, cursor_field="updatedAt")["Post"]) == 2
    assert api.read(query, api.state, cursor_field="updatedAt") == {}
    api.data["posts"][0]["updatedAt"] = (datetime.now(UTC) - timedelta(seconds=9)).isoformat()
    assert ids(api.read(query, api.state, cursor_field="updatedAt")["Post"]) == ["Post:0001"]
    assert api.read(query, api.state, cursor_field="updatedAt") == {}


LISTED = "{ posts { nodes { id } } }"


@pytest.mark.parametrize(
    ("query", "settings", "message"),
    [
        ("{ posts { nodes { titel } } }", {}, "line 1, column 19.*Did you mean 'title'"),
        ("{ a: posts { nodes { id } } b: posts { nodes { id } } }", {}, "has a and b"),
        ("{ posts { edges { cursor } } }", {}, "selects no rows of Query.posts"),
        ("{ posts { nodes { id: title } } }", {}, "two fields called id"),
        ("{ pages { id } }", {}, "Query.pages is paged by page, perPage"),
        ("query($n: Int!) { posts(first: $n) { nodes { id } } }", {}, r"\$n has no value"),
        (LISTED, {"variables": {"n": 1}}, r"has no variable \$n"),
        (LISTED, {"cursor_field": "id"}, r"must use \$since"),
        (LISTED, {"model_keys": {"Post": "slug"}}, "rows of Post have no field slug"),
        (LISTED, {"model_keys": {"Posts": "id"}}, "no type Posts. Did you mean Post"),
        (None, {"cursor_field": "updatedAt"}, "need a --query"),
        (None, {"subset": "Post: {}"}, "no standard filter for a subset"),
        (None, {"graphql_schema": "schema.graphql"}, "put @ before its name"),
    ],
)
def test_what_cannot_be_read_is_refused_before_any_row(blog, query, settings, message):
    api = blog(f"{POSTS} pages(page: Int, perPage: Int): [Post]", {})
    with pytest.raises(ConfigError, match=message):
        api.read(query, **settings)
    assert not api.requests


def test_a_list_that_each_member_of_a_union_has_must_be_selected_alike(blog):
    types = (
        "type Zine { posts(first: Int, after: String): PostConnection } union Site = Blog | Zine"
    )
    api = blog("site: Site", {"site": {"__typename": "Zine", "posts": posts(3)}}, types)
    query = """{ site { ... on Blog { posts(first: 2) { nodes { id } } }
        ... on Zine { posts(first: 2) { nodes { %s } } } } }"""
    assert ids(api.read(query % "id")["Post"]) == ids(posts(3))
    with pytest.raises(ConfigError, match="selects posts in several ways"):
        api.read(query % "id title")
