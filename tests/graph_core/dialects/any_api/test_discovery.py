"""With no query, all that the root lists is read, and the rest is named."""

import json
from itertools import groupby

import graphql
import pytest

from graph_core.errors import ConfigError
from source_graphql import SourceConfig
from tests.support.blog_api import NODE, POSTS, ids, posts, row

AUTHORS = "authors(limit: Int, offset: Int): [Author]"


def graph_of(api, **settings):
    return SourceConfig.parse({"graphql_url": api.url, **settings}).open()


def test_a_model_has_its_scalars_its_values_and_the_keys_that_it_refers_to(blog, caplog):
    ann = row("Author", 1, name="Ann", address={"city": "Oslo", "lines": ["a", None]})
    ann["mentor"] = {"id": ann["id"]}
    [post] = posts(1, comments=2)
    api = blog(f"{POSTS} {AUTHORS} {NODE}", {"posts": [post | {"author": ann}], "authors": [ann]})
    assert api.read(graphql_schema=None) == {
        "Author": [
            {"id": ann["id"], "name": "Ann", "mentor_id": ann["id"], "address": ann["address"]}
        ],
        "Post": [
            {"id": post["id"], "title": "t0", "price": None, "updatedAt": None, "tags": []}
            | {
                "author_id": ann["id"],
                "comments": {"nodes": [{"id": i} for i in ids(post["comments"])]},
            }
        ],
    }
    assert "Only a query can read these: Comment, Tag." in caplog.text
    graph = graph_of(api)
    assert graph.schema.models["Post"].targets() == ["Author"]
    assert graph.count([("Post", {}), ("Author", {})]) == [1, None]
    has_value = [("Post", {name: {"_is_null": False}}) for name in ("title", "price")]
    assert graph.exists([("Post", {}), *has_value]) == [True, True, False]


@pytest.mark.parametrize(("name", "expected"), [("published", [0, 1, 2]), ("allPosts", [1, 2])])
def test_all_lists_of_a_type_are_read_unless_one_is_named_for_all(blog, name, expected):
    rows = posts(3)
    api = blog(f"drafts: [Post] {name}: [Post]", {"drafts": rows[:2], name: rows[1:]})
    assert ids(api.read()["Post"]) == [rows[n]["id"] for n in expected]


def test_two_lists_that_use_one_id_for_different_rows_fail(blog):
    data = {"colors": [{"id": 1, "label": "red"}], "sizes": [{"id": 1, "label": "XL"}]}
    api = blog("colors: [Tag] sizes: [Tag]", data)
    api.state = None
    for _ in range(2):
        with pytest.raises(ConfigError, match="rows of Tag, in colors and sizes, have the same id"):
            api.read(None, api.state)
    assert api.read(model_keys={"Tag": "id,label"}) == {"Tag": data["colors"] + data["sizes"]}


@pytest.mark.parametrize("argument", ["count: Int = 10", "pageNumber: Int"])
def test_a_list_that_gives_one_page_by_default_is_not_taken_for_whole(blog, argument):
    api = blog(f"posts({argument}): [Post] tags(size: Int): [Tag]", {})
    with pytest.raises(ConfigError, match=r"Post: posts is paged by.*\n.*--exclude-models Post$"):
        api.read(graphql_schema=None)


def test_the_first_model_is_read_whole_before_later_ones_take_its_turns(blog):
    data = {"authors": [row("Author", n) for n in range(6)], "posts": posts(6)}
    api = blog(f"{POSTS} {AUTHORS}", data)
    api.read(jobs=1, page_size=2)
    asked = ["posts(" in request["query"] for request in api.requests[1:]]
    assert len(list(groupby(asked))) == 2


def test_a_list_of_a_union_is_one_model(blog):
    api = blog(f"feed: [Entry] {NODE}", {"feed": [row("Comment", 1, text="x"), *posts(1)]})
    found = [(one["_type"], one["text"], one["title"]) for one in api.read()["Entry"]]
    assert found == [("Comment", "x", None), ("Post", None, "t0")]


def test_what_is_listed_but_cannot_be_read_fails_until_it_is_excluded_or_given_a_key(blog):
    root = f"{POSTS} places: [Address] by(name: String!): [Author] search(q: String!): [Post]"
    api = blog(root, {"posts": posts(1), "places": [{"city": "Oslo"}]})
    with pytest.raises(ConfigError) as refusal:
        api.read()
    assert str(refusal.value).splitlines()[1:] == [
        "  - Address: it has no key. Name one with --src.model_keys.Address A,B.",
        "  - Author: by requires name.",
        "To copy the rest, add: --exclude-models Address,Author",
    ]
    assert [*api.read(exclude_models=["Address", "Author"])] == ["Post"]
    assert [*api.read(models_filter=["Post"])] == ["Post"]
    assert [*api.read(exclude_models=["Author"], model_keys={"Address": "city"})] == [
        "Address",
        "Post",
    ]
    with pytest.raises(ConfigError, match="Author cannot be read without a query: by requires"):
        api.read(models_filter=["Author"])


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ("uuid: ID!, id: Int", ("uuid",)),
        ("authorId: ID!, id: Int", ("id",)),
        ("bookId: ID!, authorId: ID!", ("bookId",)),
        ("authorId: ID!, title: String", ()),
    ],
)
def test_the_id_of_another_object_is_not_a_key(blog, fields, key):
    api = blog("books(limit: Int, offset: Int): [Book]", {}, f"type Book {{ {fields} }}")
    assert graph_of(api, graphql_schema=api.sdl).schema.models["Book"].key == key


def test_without_introspection_the_schema_comes_from_a_file(blog):
    api = blog(POSTS, {"posts": posts(2)})
    api.before = lambda request: "__schema" in request["query"] and {"errors": [{"message": "Off"}]}
    with pytest.raises(ConfigError, match=r"Off\. If introspection is off.*graphql_schema @FILE"):
        api.read(graphql_schema=None)
    described = graphql.introspection_from_schema(graphql.build_schema(api.sdl))
    for text in (api.sdl, json.dumps(described), json.dumps({"data": described})):
        assert len(api.read(graphql_schema=text)["Post"]) == 2
