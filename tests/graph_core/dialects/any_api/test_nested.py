"""Lists inside rows are read to their ends, or the run fails and names them."""

import re

import pytest

from graph_core.errors import ServerError
from tests.support.blog_api import NODE, POSTS, ids, posts, row

TWO_LEVELS = """{ posts(first: 2) { edges { node { id
    said: comments(first: 2) { totalCount pageInfo { endCursor } nodes { text
        likes(first: 2) { edges { node { name } } } } } } } } }"""


def whole(rows):
    def comment(one):
        return {"text": "c", "likes": {"edges": [{"node": {"name": None}} for _ in one["likes"]]}}

    return [
        {
            "id": post["id"],
            "said": {
                "totalCount": len(post["comments"]),
                "nodes": [*map(comment, post["comments"])],
            },
        }
        for post in rows
    ]


@pytest.mark.parametrize("offsets", [False, True])
@pytest.mark.parametrize("node", [NODE, ""])
def test_two_levels_are_read_whole_by_id_or_by_the_parents_cursor(blog, node, offsets):
    rows = posts(3, comments=3, likes=3)
    rows[1]["comments"] = []
    api = blog(f"{POSTS} {node}", {"posts": rows}, offsets=offsets)
    assert api.read(TWO_LEVELS) == {"Post": whole(rows)}


def test_the_rest_of_many_lists_comes_in_one_request(blog):
    api = blog(f"{POSTS} {NODE}", {"posts": posts(20, comments=3)})
    rows = api.read("{ posts { nodes { comments(first: 2) { nodes { id } } } } }")["Post"]
    assert [ids(one["comments"]["nodes"]) for one in rows] == [
        ids(one["comments"]) for one in api.data["posts"]
    ]
    assert sum("node(id" in request["query"] for request in api.requests) == 1


@pytest.mark.parametrize("root", [f"{POSTS} {NODE}", POSTS])
def test_a_nested_list_with_an_offset_is_whole_under_a_silent_cap(blog, root):
    tags = [{"id": n, "label": f"l{n}"} for n in range(7)]
    api = blog(root, {"posts": [row("Post", n, tags=tags[:n]) for n in (0, 3, 7)]}, cap=3)
    rows = api.read("{ posts { nodes { tags { label } } } }")["Post"]
    assert [one["tags"] for one in rows] == [
        [{"label": tag["label"]} for tag in tags[:n]] for n in (0, 3, 7)
    ]


def test_a_list_that_cannot_be_continued_is_named(blog):
    api = blog("posts: [Post]", {"posts": posts(2, comments=3)})
    with pytest.raises(ServerError, match=r"Post\.comments has more than the 2 rows"):
        api.read("{ posts { comments(first: 2) { nodes { id } } } }")
    assert len(api.read("{ posts { comments { nodes { id } } } }")["Post"]) == 2


def test_a_parent_that_has_moved_never_gets_the_rows_of_another(blog):
    api = blog(POSTS, {"posts": posts(2, comments=3)}, offsets=True)
    api.before = lambda request: "fragment" in request["query"] and api.data["posts"].reverse()
    with pytest.raises(ServerError, match=r"rest of Post\.comments cannot be read"):
        api.read("{ posts { nodes { comments(first: 2) { nodes { id } } } } }")


def test_a_nested_list_that_is_shorter_than_its_total_fails(blog):
    api = blog(f"{POSTS} {NODE}", {"posts": posts(1, comments=3)})
    api.edit_page = lambda page: page | {"totalCount": 4} if page["totalCount"] == 3 else page
    with pytest.raises(ServerError, match=r"Post\.comments counts 4 rows, but gave only 3"):
        api.read("{ posts { nodes { comments { nodes { id } } } } }")


def test_a_costly_page_shrinks_at_every_level(blog):
    rows = posts(3, comments=3, likes=3)
    api = blog(f"{POSTS} {NODE}", {"posts": rows})
    refusal = {"errors": [{"type": "MAX_NODE_LIMIT_EXCEEDED", "message": "Too many nodes"}]}
    api.before = lambda request: re.search(r"first: ([3-9]|\d\d)", request["query"]) and refusal
    assert api.read(TWO_LEVELS.replace("first: 2", "first: 40")) == {"Post": whole(rows)}


@pytest.mark.parametrize(
    "query", ["{ top(first: 2) { id } }", "{ shelves { top(first: 2) { id } } }"]
)
def test_a_full_page_with_no_way_to_the_next_fails(blog, query):
    top, data = "top(first: Int): [Post]", {"top": posts(2)}
    api = blog(f"{top} shelves: [Shelf]", data | {"shelves": [data]}, f"type Shelf {{ {top} }}")
    with pytest.raises(ServerError, match=r"\.top may have more than its first 2 rows"):
        api.read(query)
    assert api.read(query.replace("2", "3"))


def test_a_parent_that_has_gone_is_not_taken_for_the_end_of_its_list(blog):
    tags = [{"id": n} for n in range(3)]
    api = blog(
        "posts(limit: Int, offset: Int): [Post]", {"posts": [row("Post", 1, tags=tags)]}, cap=2
    )
    api.before = lambda request: "fragment" in request["query"] and api.data["posts"].clear()
    with pytest.raises(ServerError, match=r"rest of Post\.tags cannot be read"):
        api.read("{ posts { tags { id } } }")
