"""No row is lost between pages, however the server pages and whatever changes meanwhile."""

import random

import pytest

from graph_core.dialects.any_api.read import seen
from graph_core.errors import ConfigError, ServerError
from tests.support.blog_api import NODE, POSTS, ids, posts, row

QUERY = "{ posts(first: 4) { nodes { title } } }"
OFFSETS = "posts(limit: Int, offset: Int): [Post]"
STYLES = {
    "keyset": (POSTS, QUERY, {}),
    "offset cursors": (POSTS, QUERY, {"offsets": True}),
    "offset cursors, no total": (POSTS, QUERY, {"offsets": True, "totals": False}),
    "unknown offset cursors": (POSTS, QUERY, {"offsets": "§ v1/", "totals": False}),
    "limit and offset": (OFFSETS, "{ posts(limit: 4, offset: 0) { title } }", {}),
}
FAILURE = {"data": {"posts": None}, "errors": [{"message": "It broke"}]}


def fail_from(api, number):
    api.before = lambda _: len(api.requests) >= number and FAILURE


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("style", STYLES)
def test_every_row_that_stays_is_read_once_while_others_come_and_go(blog, style, seed, monkeypatch):
    monkeypatch.setattr(seen, "_MOST_IN_MEMORY", 7)
    root, query, options = STYLES[style]
    chance, rows = random.Random(seed), [row("Post", n * 100) for n in range(30)]
    api, stayed = blog(root, {"posts": rows}, cap=chance.choice([None, 2, 3]), **options), ids(rows)

    def change(_):
        for _ in range(chance.choice([0, 0, 1, 3]) if 1 < len(api.requests) < 12 else 0):
            gone = rows.pop(chance.randrange(len(rows) // 2))
            stayed[:] = [one for one in stayed if one != gone["id"]]
        if chance.random() < 0.4 and len(api.requests) < 12:
            rows.append(row("Post", chance.randrange(30) * 100 + len(api.requests)))
            rows.sort(key=lambda one: one["id"])

    api.before = change
    read = ids(api.read(query)["Post"])
    assert set(stayed) <= set(read)
    assert len(read) == len(set(read))


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("style", STYLES)
def test_a_run_resumes_from_its_position_even_after_deletions(blog, style, size):
    root, query, options = STYLES[style]
    api, query = blog(root, {"posts": posts(12)}, **options), query.replace("4", str(size))
    fail_from(api, 5)
    with pytest.raises(ServerError, match=r"Could not read Post.*It broke"):
        api.read(query)
    before, state, api.before = ids(api.rows["Post"]), api.state, lambda _: None
    assert before + ids(api.read(query, state)["Post"]) == ids(posts(12))
    assert ids(api.read(query, api.state)["Post"]) == ids(posts(12))
    del api.data["posts"][:2]
    assert {*before, *ids(api.read(query, state)["Post"])} == set(ids(posts(12)))


def test_an_expired_cursor_starts_the_model_again(blog, caplog):
    api = blog(POSTS, {"posts": posts(10)})
    fail_from(api, 3)
    with pytest.raises(ServerError):
        api.read(QUERY)
    api.requests.clear()
    api.before = lambda _: len(api.requests) == 2 and {"errors": [{"message": "Cursor expired"}]}
    assert ids(api.read(QUERY, api.state)["Post"]) == ids(posts(10))
    assert "starts again. The server answered with an error: Cursor expired" in caplog.text


def test_other_variables_do_not_resume(blog):
    api = blog(POSTS, {"posts": posts(10)})
    query = "query($t: Time) { posts(first: 4, since: $t) { nodes { id } } }"
    fail_from(api, 3)
    with pytest.raises(ServerError):
        api.read(query)
    api.before = lambda _: None
    assert len(api.read(query, api.state, variables={"t": ""})["Post"]) == 10


@pytest.mark.parametrize("totals", [True, False])
def test_a_server_that_takes_its_silent_cap_for_the_end_is_read_whole(blog, totals):
    api = blog(POSTS, {"posts": posts(8)}, cap=3, totals=totals)
    api.edit_page = lambda page: page | {"pageInfo": page["pageInfo"] | {"hasNextPage": False}}
    assert ids(api.read(QUERY)["Post"]) == ids(posts(8))


def test_fewer_rows_than_the_total_fail_unless_the_check_is_off(blog):
    api = blog(POSTS, {"posts": posts(6)})
    api.edit_page = lambda page: page | {"totalCount": 7}
    with pytest.raises(ServerError, match=r"Query\.posts counts 7 rows, but gave only 6"):
        api.read(QUERY)
    assert len(api.read(QUERY, check_total_count=False)["Post"]) == 6


@pytest.mark.parametrize(
    ("cursors", "found"),
    [
        (["WyJhIixbMV1d", "WyJhIixbMl1d"], "a cursor that it gave before"),  # ["a",[1]], ["a",[2]]
        (["YWZ0ZXIgQQ==", "YWZ0ZXIgQg=="], "pages with no new row"),
        ([None], "no cursor"),
    ],
)
def test_cursors_that_lead_nowhere_fail(blog, cursors, found):
    api = blog(POSTS, {"posts": posts(6)})
    api.edit_page = lambda page: (
        page
        | {
            "pageInfo": {
                "hasNextPage": True,
                "endCursor": cursors[-len(api.requests) % len(cursors)],
            }
        }
    )
    with pytest.raises(ServerError, match=found):
        api.read(QUERY)


def test_a_server_that_ignores_the_offset_fails(blog):
    api = blog(OFFSETS, {})
    page = [{"id": str(n)} for n in range(200)]
    api.before = lambda _: {"data": {"posts": page}}
    with pytest.raises(ServerError, match="pages with no new row"):
        api.read("{ posts { id } }")


def test_a_null_in_place_of_a_row_fails_unless_the_check_is_off(blog, caplog):
    api = blog(POSTS, {"posts": [None, *posts(4), None]}, offsets=True)
    with pytest.raises(ServerError, match=r"Query\.posts gives null in place of a row"):
        api.read(QUERY)
    assert ids(api.read(QUERY, check_total_count=False)["Post"]) == ids(posts(4))
    assert "Query.posts lists 2 nulls" in caplog.text


@pytest.mark.parametrize(
    ("root", "query", "expected"),
    [
        (POSTS, "{ posts(last: 2) { nodes { id } } }", slice(-2, None)),
        (OFFSETS, "{ posts(limit: 5) { id } }", slice(5)),
        (OFFSETS, "{ posts(limit: 2, offset: 3) { id } }", slice(3, None)),
        ("posts: [Post]", "{ posts { id } }", slice(None)),
    ],
)
def test_last_and_a_lone_limit_are_limits(blog, root, query, expected):
    assert (
        ids(blog(root, {"posts": posts(9)}, cap=None if "last" in query else 3).read(query)["Post"])
        == ids(posts(9))[expected]
    )


@pytest.mark.parametrize("size", [1, 10])
def test_a_named_key_that_is_not_unique_fails(blog, size):
    api = blog(POSTS, {"posts": [row("Post", n, title="ab"[n % 2]) for n in range(3)]})
    query = f"{{ posts(first: {size}) {{ nodes {{ id title }} }} }}"
    with pytest.raises(ConfigError, match="Two different rows of Post have the same title"):
        api.read(query, model_keys={"Post": "title"})


def test_equal_rows_without_a_key_all_arrive(blog):
    rows = [{"city": city} for city in "aaabbaaaaab"]
    api = blog("places(limit: Int, offset: Int): [Address]", {"places": rows})
    assert api.read("{ places { city } }", page_size=3) == {"Address": rows}


def test_a_row_that_moves_to_a_later_page_is_kept_once(blog):
    api = blog(POSTS, {"posts": posts(6)}, totals=False)
    api.edit_page = lambda page: (
        page | {"nodes": page["nodes"] + posts(1) * (len(page["nodes"]) == 2)}
    )
    assert ids(api.read(QUERY)["Post"]) == ids(posts(6))


TAGS = "tags(limit: Int, offset: Int): [Tag]"


@pytest.mark.parametrize("numbers", [(0, 1, 2, 3, 0, 1, 2, 3), (0, 1, 2, 3, 3, 4), (*range(9), 1)])
@pytest.mark.parametrize("query", [None, "{ post { id tags { label } } }"])
def test_rows_on_different_pages_that_share_an_id_fail_every_time(blog, numbers, query):
    tags = [{"id": number, "label": f"l{n}"} for n, number in enumerate(numbers)]
    data = {"tags": tags, "post": row("Post", 1, tags=tags)}
    api = blog(f"{TAGS} post: Post", data, cap=4)
    api.state = None
    for _ in range(2):
        with pytest.raises(ConfigError, match="Two different rows of Tag have the same id"):
            api.read(query, api.state)


def test_a_row_that_changes_and_moves_is_not_taken_for_two(blog):
    tags = [{"id": n, "label": "old"} for n in range(9)]
    api = blog(TAGS, {"tags": tags}, cap=4)
    api.before = lambda _: len(api.requests) == 3 and tags.append(tags.pop(0) | {"label": "new"})
    assert ids(api.read()["Tag"]) == [*range(9)]


def test_one_object_under_two_edges_that_differ_fails(blog):
    types = """type Member { cursor: String, role: String, node: Author }
        type MemberConnection { edges: [Member], pageInfo: PageInfo }"""
    root = f"members(first: Int, after: String): MemberConnection {NODE}"
    api = blog(root, {"members": [row("Author", n % 3) for n in range(4)]}, types, offsets=True)
    api.edit_page = lambda page: (
        page | {"edges": [edge | {"role": edge["cursor"]} for edge in page["edges"]]}
    )
    with pytest.raises(ConfigError, match="Two different rows of Author"):
        api.read(page_size=2)
    assert len(api.read(page_size=2, model_keys={"Author": "id,edge_role"})["Author"]) == 4


@pytest.mark.parametrize(
    "query",
    [
        "{ posts(last: 3) { nodes { id } } }",
        "{ posts(first: 1) { nodes { comments(last: 3) { nodes { id } } } } }",
        "{ posts { nodes { id } } recent: posts(last: 3) { nodes { id } } }",
    ],
)
def test_a_last_that_the_server_silently_caps_fails(blog, query):
    api = blog(POSTS, {"posts": posts(4, comments=4)}, cap=2)
    with pytest.raises(ServerError, match="gave 2 rows for last: 3, and has more"):
        api.read(query)
    assert "_ferry" not in str(api.read(query.replace("3", "2")))
    api.data["posts"] = posts(2, comments=2)
    assert len(api.read(query)["Post"]) == 2


def test_a_resumed_run_skips_finished_models_for_a_day(blog):
    authors = "authors(first: Int, after: String): AuthorConnection"
    api = blog(f"{POSTS} {authors}", {"posts": posts(5), "authors": [row("Author", 1)]})
    api.before = lambda request: "after:" in request["query"] and FAILURE
    with pytest.raises(ServerError):
        api.read(page_size=2)
    state, api.before = api.state, lambda _: None

    def counts(state):
        return {name: len(rows) for name, rows in api.read(None, state, page_size=2).items()}

    assert counts(state) == {"Post": 3}
    assert counts(api.state) == {"Author": 1, "Post": 5}
    state["models"]["Post"]["started"] = "2020-01-01T00:00:00Z"
    assert counts(state) == {"Author": 1, "Post": 5}
