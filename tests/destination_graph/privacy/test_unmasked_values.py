"""A masked mirror leaves no original in the destination, or fails and counts those that stay."""

import random
from pathlib import Path

import pytest

from graph_core.errors import GraphferryError
from tests.support.hasura.server import serve
from tests.support.hasura.tables import table
from tests.support.programs import read, write

SECRET = "a-long-random-mask-key"
NAMES = "vcs_User: {name: name, email: email}"
PEOPLE = "vcs_User: {uid: hash, name: name, email: email}"
KEY = {"source": "Git", "uid": "zebedee"}
USER = KEY | {"name": "Zebedee Lee", "email": "zebedee@corp.test"}
PULL = {"number": 1, "repository": None}


def mirror(src, dst, mask, models=(), **settings):
    messages = read(src, overwrite=True, models_filter=list(models)).messages
    settings = {"mask": mask, "mask_key": SECRET, "mirror": True} | settings
    return write(dst, *messages, overwrite=True, **settings)


def failure(*arguments, **settings):
    with pytest.raises(GraphferryError, match="the mask did not make") as caught:
        mirror(*arguments, **settings)
    assert "zebedee" not in str(caught.value).lower()
    return str(caught.value)


def test_what_an_earlier_copy_left_under_a_phantom_is_cleared(src, dst):
    src.insert("vcs_PullRequest", PULL | {"author": KEY})
    dst.insert("vcs_User", USER | {"htmlUrl": "stays"})
    mirror(src, dst, NAMES)
    assert dst.rows("vcs_User") == [
        KEY | {"name": None, "email": None, "htmlUrl": "stays", "origin": "feed"}
    ]


def test_a_spared_row_is_cleared_and_fails_only_for_its_key(src, dst):
    dst.insert("vcs_User", USER)
    dst.insert("vcs_PullRequest", PULL | {"author": KEY})
    assert "in 1 row: vcs_User.uid (1)." in failure(src, dst, PEOPLE, ["vcs_User"])
    assert dst.rows("vcs_User", "name email") == [{"name": None, "email": None}]
    mirror(src, dst, PEOPLE)
    assert dst.dump() == {}


def test_a_model_that_is_not_selected_is_counted_and_left_alone(src, dst):
    dst.insert("vcs_User", USER)
    said = failure(src, dst, NAMES, ["org_Team"])
    assert "in 1 row: vcs_User.email (1), vcs_User.name (1)." in said
    assert dst.column("vcs_User", "name") == [USER["name"]]


def test_a_mirror_that_refuses_to_delete_clears_nothing(src, dst):
    dst.insert("vcs_User", USER)
    with pytest.raises(GraphferryError, match="--max-delete 1"):
        mirror(src, dst, NAMES, max_delete=0)
    assert dst.column("vcs_User", "name") == [USER["name"]]


def test_an_original_that_looks_like_a_hash_is_found(src, dst):
    key = KEY | {"uid": "0123456789abcdef" * 2}
    for graph in (src, dst):
        graph.insert("vcs_PullRequest", PULL | {"author": key})
    assert "vcs_User.uid (1)" in failure(src, dst, PEOPLE, ["vcs_User"])


def test_a_long_integer_that_was_left_unscrambled_is_found(src, dst):
    src.insert("vcs_PullRequest", PULL | {"number": 415555013})
    dst.insert("vcs_PullRequest", PULL | {"number": 415555013}, origin="fixtures")
    said = failure(src, dst, "vcs_PullRequest: {number: phone}", keep_origins=["fixtures"])
    assert "vcs_PullRequest.number (1)" in said


def test_rows_that_another_key_has_masked_are_no_originals(src, dst):
    records = {"vcs_User": USER}, {"vcs_PullRequest": PULL | {"author": KEY}}
    write(dst, *records, mask=PEOPLE, mask_key="another-long-random-key")
    before = dst.dump()
    mirror(src, dst, PEOPLE, ["vcs_User"])
    assert dst.dump() == before


def test_a_kept_origin_may_hold_its_own_values_but_none_of_the_sources(src, dst):
    src.insert("vcs_User", USER)
    dst.insert("vcs_User", KEY | {"uid": "qa", "name": "Test User"}, origin="fixtures")
    mirror(src, dst, PEOPLE, keep_origins=["fixtures"])
    dst.insert("vcs_User", KEY | {"uid": "qa", "email": USER["email"]}, origin="fixtures")
    assert "1 row: vcs_User.email (1)." in failure(src, dst, PEOPLE, keep_origins=["fixtures"])
    assert "Test User" in dst.column("vcs_User", "name")


def test_an_origin_that_the_copy_writes_is_not_the_destinations_own(src, dst):
    src.insert("vcs_User", USER)
    dst.insert("vcs_User", KEY | {"uid": "left-the-company"})
    assert "vcs_User.uid (1)" in failure(src, dst, PEOPLE, keep_origins=["feed"])


def test_each_kind_of_mask_is_cleared_in_its_own_way(src, dst):
    mask = """
    vcs_PullRequest:
      author: null
      title: redact
      labels[]: {constant: x}
      createdAt: {constant: 2020-01-01T01:00:00+01:00}
      state.by: hash
    """
    state = {"by": "zebedee", "open": True}
    values = {"title": "by a@b.test", "labels": ["a"], "createdAt": "2024-01-01T00:00:00Z"}
    write(dst, {"vcs_PullRequest": PULL | values | {"author": KEY, "state": state}})
    src.insert("vcs_PullRequest", PULL, origin=None)
    mirror(src, dst, mask, ["vcs_PullRequest"])
    [row] = dst.rows("vcs_PullRequest", "authorId title labels createdAt state")
    assert len(row["state"].pop("by")) == 32
    assert row == {
        "authorId": None,
        "title": "by EMAIL_ADDRESS",
        "labels": ["x"],
        "createdAt": "2020-01-01T00:00:00+00:00",
        "state": {"open": True},
    }
    stamps = dst.column("vcs_PullRequest", "refreshedAt")
    mirror(src, dst, mask, ["vcs_PullRequest"])
    assert dst.column("vcs_PullRequest", "refreshedAt") == stamps


@pytest.mark.outside
def test_in_a_plain_table_a_required_column_gets_its_mask(stack):
    tables = [
        table("member", "id", id="int4", email="text! unique", name="text"),
        table("post", "id", id="int4", by="int4 > member.id"),
    ]
    src, dst = (serve(stack, tables) for _ in range(2))
    dst.seed(member=[{"id": 1, "email": USER["email"], "name": "Z"}], post=[{"id": 1, "by": 1}])
    mirror(src, dst, "member: {email: email, name: name}", ["member"])
    [row] = dst.rows("member")
    assert (row["email"][32:], row["name"]) == ("@masked.example", None)


def test_skipped_rows_do_not_hide_the_originals_that_stay(src, dst):
    src.insert("org_Team", {"uid": "t"})
    dst.insert("vcs_User", USER)
    transform = {"jsonata_expression": "{'org_Team': {'uid': 1}}", "jsonata_mode": "OVERRIDE"}
    settings = transform | {"jsonata_destination_models": ["*"], "invalid_record_strategy": "SKIP"}
    assert "vcs_User.name (1)" in failure(src, dst, NAMES, **settings)
    assert list(Path().glob("rejects-*"))


@pytest.mark.parametrize("seed", range(2))
def test_a_mirror_never_takes_what_it_has_masked_for_an_original(src, dst, new_graph, seed):
    chance = random.Random(seed)

    def text():
        return chance.choice(["", "login=bob : x", "Ann Lee", "a" * 32, "é 12345", "Someone"])

    def value(depth=2):
        if depth and chance.random() < 0.6:
            members = {name: value(depth - 1) for name in chance.sample("abc", 2)}
            return chance.choice([members, list(members.values())])
        return chance.choice([text(), 1, True, None])

    pulls = [
        PULL | {"number": n, "title": text(), "labels": [text(), None], "state": value()}
        for n in range(30)
    ]
    write(src, {"vcs_PullRequest": pulls})
    kinds = ["hash", "email", "name", "redact", "null", "keep", "{constant: Someone}"]
    for _ in range(4):
        paths = ["title", "labels[]", *chance.sample(["state", "state.a?", "state.*.b?"], 2)]
        mask = "vcs_PullRequest:" + "".join(f"\n  {p}: {chance.choice(kinds)}" for p in paths)
        settings = {"mask": mask, "mask_key": SECRET, "redact_custom_replace": "John Doe"}
        write(copied := new_graph(), *read(src).messages, **settings)
        mirror(src, dst, **settings)
        assert dst.dump() == copied.dump(), mask
