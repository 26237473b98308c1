from decimal import Decimal

import pytest

ASCENDING = {
    "at": [
        "-infinity",
        "0100-01-01T00:00:00+00:00 BC",
        "0044-03-15T12:00:00+00:00 BC",
        "2024-01-01T03:00:00+05:00",
        "2024-01-01T00:00:00Z",
        "2024-01-01T00:00:00.000001Z",
        "20000-01-01T01:00:00+02:00",
        "20000-01-01T00:00:00+00:00",
        "100000-01-01T00:00:00+00:00",
        "infinity",
    ],
    "big": [-5, 9, 2**53, str(2**53 + 1)],
    "double": ["-Infinity", -1, Decimal("0.3"), Decimal("0.30000000000000004"), 10, "NaN"],
    "decimal": [9, 10, Decimal("10.00000000000000000000001"), "Infinity", "NaN"],
    "status": ["text", 9, 10, True, [1], {"a": 1}],
}


@pytest.fixture
def orgs(api):
    """The org `ghost` is a phantom."""
    rows = [{"uid": "acme", "source": "git", "origin": "o"}, {"uid": "ghost"}]
    acme, ghost = (row["id"] for row in api.insert("Org", rows))
    repos = [("a", acme, 1), ("b", acme, None), ("c", ghost, 3), ("d", None, 4)]
    api.insert("Repo", [{"name": n, "orgId": o, "stars": s, "origin": "o"} for n, o, s in repos])


@pytest.mark.parametrize("field", ASCENDING)
def test_values_are_ordered_by_what_they_mean(api, field):
    values = ASCENDING[field]
    api.insert("Thing", [{"uid": str(i), field: v} for i, v in enumerate(values)][::-1])
    uids = [str(i) for i in range(len(values))]
    assert [row["uid"] for row in api.rows("Thing", "uid", order={field: "asc"})] == uids
    for i, value in enumerate(values):
        assert api.column("Thing", "uid", {field: {"_gte": value}}) == uids[i:]
        assert api.column("Thing", "uid", {field: {"_lt": value}}) == uids[:i]


def test_conditions(api, orgs):
    acme = {"uid": {"_eq": "acme"}, "source": {"_eq": "git"}}
    ghost = {"_and": [{"uid": {"_eq": "ghost"}}, {"source": {"_is_null": True}}]}
    cases = [
        ({}, "abcd"),
        ({"_and": []}, "abcd"),
        ({"_or": []}, ""),
        ({"_not": {}}, ""),
        ({"stars": {"_neq": 1}}, "cd"),
        ({"stars": {"_gt": 1, "_lte": 3}}, "c"),
        ({"stars": {"_is_null": True}}, "b"),
        ({"stars": {"_in": []}}, ""),
        ({"stars": {"_nin": [1]}}, "cd"),
        ({"_not": {"stars": {"_eq": 1}}}, "cd"),
        ({"org": {}}, "abc"),
        ({"org": acme}, "ab"),
        ({"_not": {"org": acme}}, "cd"),
        ({"org": {"isPhantom": {"_eq": True}}}, "c"),
        ({"org": {"repos": {"stars": {"_eq": 1}}}}, "ab"),
        ({"_or": [{"org": ghost, "name": {"_eq": "c"}}, {"stars": {"_eq": 4}}]}, "cd"),
        ({"_or": [{"orgId": {"_is_null": True}, "name": {"_eq": "d"}}]}, "d"),
        ({"_or": [{"org": {"uid": {"_eq": "acme"}}, "name": {"_eq": "d"}}]}, ""),
        ({"_not": {"_or": [{"orgId": {"_eq": "x"}, "name": {"_eq": "d"}}]}}, "abc"),
    ]
    for where, names in cases:
        assert "".join(api.column("Repo", "name", where)) == names, where


def test_patterns(api):
    api.insert("Org", [{"uid": uid} for uid in ["Été", "été", "a%", "a*", "a[b]"]])
    assert api.column("Org", "uid", {"uid": {"_like": "é_é"}}) == ["été"]
    assert api.column("Org", "uid", {"uid": {"_ilike": "ÉT%"}}) == ["Été", "été"]
    assert api.column("Org", "uid", {"uid": {"_like": "a\\%"}}) == ["a%"]
    assert api.column("Org", "uid", {"uid": {"_like": "a*"}}) == ["a*"]
    assert api.column("Org", "uid", {"uid": {"_like": "a[b]"}}) == ["a[b]"]


def test_long_conditions(api):
    api.insert("Org", [{"uid": str(i), "source": "s", "name": str(i)} for i in range(1500)])
    wanted = [str(i) for i in range(1200)]
    for where in [
        {"_or": [{"uid": {"_eq": uid}, "source": {"_eq": "s"}} for uid in wanted]},
        {"_or": [{"name": {"_eq": uid}} for uid in wanted]},
        {"uid": {"_in": wanted + [f"x{i}" for i in range(40_000)]}},
    ]:
        assert api.column("Org", "uid", where) == sorted(wanted)


def test_long_chains_of_references(api):
    parent = None
    for level in range(25):
        [parent] = api.insert("Org", [{"uid": str(level), "parentId": parent and parent["id"]}])
    where, fields, expected = {"uid": {"_eq": "0"}}, "uid", {"uid": "0"}
    for _ in range(24):
        where, fields, expected = {"parent": where}, f"parent {{ {fields} }}", {"parent": expected}
    assert api.rows("Org", fields, where) == [expected]


def test_keyset_pages_visit_every_row_once(api):
    ids = sorted(row["id"] for row in api.insert("Org", [{"uid": str(i)} for i in range(25)]))
    query = """query($after: String = "") { Org(order_by: {id: asc}, limit: 10,
        where: {id: {_gt: $after}, refreshedAt: {_gte: "-infinity"}}) { id } }"""
    seen, page = [], api.data(query)["Org"]
    while page:
        seen += [row["id"] for row in page]
        page = api.data(query, after=seen[-1])["Org"]
    assert seen == ids


def test_nested_pages_counts_and_the_place_of_nulls(api, orgs):
    assert api.data("""{
        Org(order_by: {uid: asc}) {
            repos(order_by: {stars: desc}, limit: 1) { name } children { id }
        }
        Repo(order_by: [{stars: asc}], offset: 2) { name org { uid } }
        Repo_aggregate(where: {stars: {_gt: 1}}) { aggregate { count } }
    }""") == {
        "Org": [{"repos": [{"name": name}], "children": []} for name in "bc"],
        "Repo": [{"name": "d", "org": None}, {"name": "b", "org": {"uid": "acme"}}],
        "Repo_aggregate": {"aggregate": {"count": 2}},
    }


@pytest.mark.parametrize(
    ("phantoms", "top", "nested"),
    [
        ("include", ["acme", "ghost"], {"uid": "ghost"}),
        ("include-nested-only", ["acme"], {"uid": "ghost"}),
        (None, ["acme"], {"uid": "ghost"}),
        ("exclude", ["acme"], None),
    ],
)
def test_phantoms(api, orgs, phantoms, top, nested):
    assert api.column("Org", "uid", phantoms=phantoms) == top
    where = {"name": {"_eq": "c"}}
    assert api.rows("Repo", "org { uid }", where, phantoms=phantoms) == [{"org": nested}]


def test_only_phantoms(api, orgs):
    assert api.rows("Org", "repos { name }", phantoms="only") == [{"repos": [{"name": "c"}]}]


def test_aliases_fragments_and_directives(api, orgs):
    query = """
        query($yes: Boolean!) { __typename r: Repo(where: {name: {_eq: "a"}}) {
            __typename ...Owner org { s: source } stars @skip(if: $yes)
            ... @include(if: $yes) { name } bare: org { id @skip(if: true) }
        } }
        fragment Owner on Repo { org { uid } }"""
    row = {"__typename": "Repo", "org": {"uid": "acme", "s": "git"}, "name": "a", "bare": {}}
    assert api.data(query, yes=True, noStaleReads=True) == {"__typename": "query_root", "r": [row]}


def test_invalid_queries_are_refused(api):
    for query, variables in [
        ("{ Org { id }", {}),
        ("{ Org { nope } }", {}),
        ("{ Org { id } }", {"extra": 1}),
        ("query a { Org { id } } query b { Org { id } }", {}),
        ("subscription { Org { id } }", {}),
        ("{ Org(limit: -1) { id } }", {}),
        ('{ Org(order_by: {id: "asc"}) { id } }', {}),
        ("{ Org(where: {uid: {_eq: null}}) { id } }", {}),
        ("{ Org(where: {uid: {_in: [null]}}) { id } }", {}),
        ("{ Org(where: {uid: {_eq: word}}) { id } }", {}),
        ("{ Org(where: {uid: null}) { id } }", {}),
        ("{ Org(where: {nope: {}}) { id } }", {}),
        ("query($w: Org_bool_exp!) { Org(where: $w) { id } }", {}),
        ("query($w: Org_bool_exp) { Org(where: $w) { id } }", {"w": {"uid": {"_near": "a"}}}),
        ("query($w: Org_bool_exp) { Org(where: $w) { id } }", {"w": []}),
        ("query($b: Boolean!) { Org { id @skip(if: $b) } }", {"b": "no"}),
    ]:
        assert api.error(query, **variables)[0] == "validation-failed", query
