import random
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.comparing import compared, diff, totals
from tests.support.faults import ERRORS, PAGE, user
from tests.support.programs import read, write
from tests.support.random_graphs import random_row, random_schema
from tests.support.schema import model, schema_of

API = {"name": "api", "organization": user("acme")}
PULL = {"number": 1, "repository": API}
READING = {"takenAt": "2024-01-01T00:00:00+00:00", "probe": {"a": [1]}, "serial": 1, "lat": 0.5}
WRITE_TEAM = "{'org_Team': {'uid': uid}}"
DELETE_TEAM = "{'org_Team__Deletion': {'where': {'uid': uid}}}"


def copy(src, dst, **settings):
    write(dst, *read(src).messages, **settings)


def transform(text):
    Path("t.jsonata").write_text(text)
    return {"jsonata_expression": text, "jsonata_mode": "OVERRIDE"}, ["--transform", "t.jsonata"]


def test_missing_extra_and_different_rows_are_counted_and_shown(src, dst):
    src.insert("vcs_User", user("same"), user("lost"), user("edited", name="Ann"))
    dst.insert("vcs_User", user("same"), user("added"), user("edited", name="Anne"))

    result = compared(src, dst)

    assert [result[what] for what in ("matching", "missing", "extra", "different")] == [1, 1, 1, 1]
    assert result["examples"] == [
        {"model": "vcs_User", "kind": "extra", "key": user("added")},
        {
            "model": "vcs_User",
            "kind": "different",
            "key": user("edited"),
            "fields": {"name": {"expected": "Ann", "found": "Anne"}},
        },
        {"model": "vcs_User", "kind": "missing", "key": user("lost")},
    ]
    shown = diff(src, dst, expect=1).stdout
    assert 'name expected: "Ann"\n  name found:    "Anne"' in shown
    assert shown.endswith("The graphs differ: 1 missing, 1 extra, 1 different.\n")


def test_each_blanked_field_is_named_though_the_counts_match(src, dst):
    src.insert("vcs_PullRequest", PULL | {"labels": "{a}", "author": user("ann")})
    copy(src, dst)
    dst.insert("vcs_PullRequest", PULL | {"labels": None, "author": None})

    assert compared(src, dst)["examples"][0]["fields"] == {
        "author": {"expected": user("ann"), "found": None},
        "labels": {"expected": ["a"], "found": None},
    }


@pytest.mark.parametrize(
    ("field", "ours", "theirs", "is_same"),
    [
        ("amount", Decimal("1.50"), Decimal("1.5"), True),
        (
            "amount",
            Decimal("123456789012345678.123456"),
            Decimal("123456789012345678.123457"),
            False,
        ),
        ("raw", {"a": 1, "b": Decimal("2.0")}, {"b": 2, "a": 1}, True),
        ("raw", {"a": True}, {"a": 1}, False),
        ("raw", {"a": None}, {}, False),
        ("raw", "1", 1, False),
        ("raw", [1, 2], [2, 1], False),
    ],
)
def test_values_are_compared_by_type(src, dst, field, ours, theirs, is_same):
    src.insert("lab_Reading", READING | {field: ours})
    dst.insert("lab_Reading", READING | {field: theirs})

    examples = compared(src, dst)["examples"]

    assert [example["key"] for example in examples] == ([] if is_same else [READING])


def test_a_number_equals_its_text_where_the_destination_holds_numbers(new_graph):
    src, dst = (new_graph(schema_of(model("a_B", "k", k=t, v=t))) for t in ("String", "bigint"))
    src.insert("a_B", {"k": "384622082018771969", "v": "384622082018771969"})
    dst.insert("a_B", {"k": 384622082018771969, "v": 384622082018771969})

    result = compared(src, dst)

    assert result["equal"]
    assert result["schema"]["types"]["a_B.v"] == {"source": "String", "destination": "bigint"}


@pytest.mark.parametrize("seed", range(3))
def test_diff_agrees_with_a_dump_of_generated_graphs(new_graph, seed):
    rng, known = random.Random(seed), {}
    schema = random_schema(rng)
    src, dst = new_graph(schema), new_graph(schema)
    for name in rng.choices(list(schema.models), k=12):
        src.insert(name, random_row(rng, schema, name, known), origin=rng.choice(["a", "", None]))
    copy(src, dst)
    assert compared(src, dst)["matching"] == sum(map(len, src.dump().values()))

    name = rng.choice(list(schema.models))
    src.insert(name, random_row(rng, schema, name, known), origin="b")
    ours, theirs = (sum(map(len, graph.dump().values())) for graph in (src, dst))
    result = compared(src, dst)
    assert (result["equal"], result["missing"], result["extra"]) == (False, ours - theirs, 0)


def test_a_phantom_is_not_held_against_a_row_that_it_would_not_overwrite(src, dst):
    src.insert("vcs_User", user("ann"), user("bob", name="Bob"), origin=None)
    dst.insert("vcs_User", user("ann", name="Ann"))
    dst.insert("vcs_User", user("bob"), origin=None)

    result = compared(src, dst)

    assert (result["filled"], result["fields"]) == (1, {"vcs_User.name": 1})


def test_outside_the_selection_only_what_is_referred_to_must_be_there(src, dst):
    src.insert("vcs_User", user("ann", name="Ann"))
    src.insert("vcs_PullRequest", PULL | {"author": user("ann")})
    dst.insert("vcs_User", user("ann", name="other"), user("bob"))

    result = compared(src, dst, "--models", "vcs_PullRequest")

    missing = {name: counts["missing"] for name, counts in result["models"].items()}
    assert missing == {
        "vcs_Organization": 1,
        "vcs_Repository": 1,
        "vcs_PullRequest": 1,
        "vcs_User": 0,
    }
    assert (result["extra"], result["different"]) == (0, 0)


def test_fields_that_a_query_leaves_out_are_not_compared(src, dst):
    src.insert("vcs_User", user("ann", name="Ann", email="a"))
    dst.insert("vcs_User", user("ann", name="Ann", email="b"))
    Path("q.graphql").write_text("{ vcs_User { source uid name origin } }")

    assert totals(src, dst, "--query", "q.graphql") == (0, 0, 0)


def test_origins_are_compared_as_a_copy_would_set_them(src, dst):
    src.insert("vcs_User", user("ann"))
    dst.insert("vcs_User", user("ann"), origin="staging")

    assert totals(src, dst) == (0, 0, 1)
    assert totals(src, dst, "--origin", "staging") == (0, 0, 0)
    assert totals(src, dst, "--map-origin", "feed=staging") == (0, 0, 0)


@pytest.mark.parametrize(
    "expression",
    [
        # Rows with one key merge, and the reference that loses is never created.
        "data.vcs_User.{'org_Team': {'uid': 'one', 'name': uid, 'lead': {'uid': uid}}}",
        # An update waits for the end of the input.
        """data.vcs_User.[
            {'org_Team__Update': {'where': {'uid': uid}, 'mask': ['name'], 'patch': {'name': 'b'}}},
            {'org_Team': {'uid': uid, 'name': 'a'}}]""",
        f"data.vcs_User.[{WRITE_TEAM}, {DELETE_TEAM}]",
        f"data.vcs_User.[{DELETE_TEAM}, {WRITE_TEAM}]",
        "data.vcs_User.{'org_Team__Deletion': {'where': {'name': uid}}}",
    ],
)
def test_what_a_transformed_copy_wrote_is_equal(src, dst, expression):
    src.insert("vcs_User", user("ann"), user("bob"))
    dst.insert("org_Team", {"uid": "ann", "name": "bob"})
    settings, flags = transform(expression)
    flags += ["--models", "vcs_User"]
    assert not compared(src, dst, *flags)["equal"]

    copy(src, dst, **settings)

    assert totals(src, dst, *flags) == (0, 0, 0)


def test_values_with_no_place_are_a_difference_unless_they_are_dropped(src, new_graph):
    dst = new_graph(schema_of(model("vcs_User", "source uid", source="String", uid="String")))
    src.insert("vcs_User", user("ann", name="Ann"))
    copy(src, dst, unknown_fields="drop")

    assert "lacks: vcs_User.name (1), " in diff(src, dst, expect=1).stdout
    diff(src, dst, "--drop-unknown", expect=0)
    src.insert("org_Team", {"uid": "t"})
    assert totals(src, dst, "--drop-unknown") == (1, 0, 0)


def test_examples_show_nothing_that_a_copy_would_hide(src, dst):
    src.insert("vcs_User", user("ann", name="ann@example.com"))
    dst.insert("vcs_User", user("ann", name="ann@example.com"), user("bob@example.com"))
    flags = ["--dst.redact_fields_map", '{"vcs_User": ["name", "uid"]}']

    assert totals(src, dst, *flags) == (0, 1, 1)
    assert (
        "example.com" not in diff(src, dst, *flags).output + diff(src, dst, *flags, "--json").output
    )


def test_a_long_value_is_shown_where_it_differs(src, dst):
    src.insert("vcs_User", user("ann", name="x" * 5000 + "one"))
    dst.insert("vcs_User", user("ann", name="x" * 5000 + "two"))

    shown = diff(src, dst).stdout

    assert 'xone"' in shown
    assert len(shown) < 1000


@pytest.mark.parametrize("side", ["Source", "Destination"])
def test_a_failed_page_means_that_it_could_not_tell(src, dst, proxy_to, side):
    for graph in (src, dst):
        graph.insert("vcs_User", user("ann"))
    proxies = {"Source": proxy_to(src), "Destination": proxy_to(dst)}
    proxies[side].on(PAGE, ERRORS, after=1)
    # Or the other side's thread would go on retrying after this test has closed its proxy.
    once = ["--src.max_retries", 0, "--dst.edition_configs.max_retries", 0]

    done = diff(*(proxy.graph for proxy in proxies.values()), *once, expect=2)

    assert f"{side}: Could not read vcs_User" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.db"], "absent.db"),
        (["nonsense"], "not the address of a graph"),
        (["DST", "--models", "vcs_Usr"], "Did you mean vcs_User?"),
        (["DST", "--no-such-flag"], "No such option"),
        (["DST", "--transform", "t.jsonata"], "would be refused by a copy. Field uid"),
    ],
)
def test_every_error_exits_with_2(src, dst, arguments, message):
    src.insert("vcs_User", user("ann"))
    transform("{'org_Team': {'uid': 1}}")

    done = diff(src, dst if arguments[0] == "DST" else arguments[0], *arguments[1:], expect=2)

    assert message in done.stderr
    assert [path.name for path in Path().iterdir()] == ["t.jsonata"]
