import random

import pytest

from destination_graph.records.row_parser import key_selection
from graph_core.errors import ConfigError, ServerError
from source_graphql.subset import collect
from tests.support.faults import ERRORS, PAGE, failed_read
from tests.support.graphs import decode, encode
from tests.support.programs import read, write
from tests.support.proxy import Reply
from tests.support.random_graphs import random_row, random_schema
from tests.support.schema import SCHEMA

ACME = {"source": "Git", "uid": "acme"}
USERS_PAGE = rf"{PAGE}[\s\S]*vcs_User\("
API_PULLS = "vcs_PullRequest: {repository: {name: {_eq: api}}}"


def user(uid):
    return {"source": "Git", "uid": uid}


@pytest.fixture
def company(src):
    api, web = ({"name": name, "organization": ACME} for name in ("api", "web"))
    write(
        src,
        {"vcs_Organization": ACME | {"name": "Acme"}},
        {"vcs_Repository": [api | {"size": 1}, web]},
        {"vcs_User": [user(uid) | {"name": uid.title()} for uid in ("ann", "bob")]},
        {
            "vcs_PullRequest": [
                {"number": 1, "repository": api, "author": user("ann"), "title": "007"},
                {"number": 2, "repository": api, "author": user("ghost"), "createdAt": 1},
                {"number": 3, "repository": web, "author": user("ann"), "title": "no"},
                {"number": 4, "repository": web, "author": user("bob"), "title": "1e5"},
            ]
        },
    )
    return src


def names(said):
    return [
        row.get("uid") or row.get("number") or row["name"]
        for record in said.records
        for row in record.values()
    ]


def test_the_chosen_rows_come_whole_after_all_that_they_refer_to(company):
    said = read(company, subset=API_PULLS)
    assert [name for record in said.records for name in record] == [
        *("vcs_Organization", "vcs_Repository", "vcs_User", "vcs_User"),
        *("vcs_PullRequest", "vcs_PullRequest"),
    ]
    assert set(names(said)) == {"acme", "api", "ann", "ghost", 1, 2}
    everything = read(company).records
    assert [record for record in said.records if record not in everything] == []


def test_referrers_come_with_their_references_but_not_with_the_referrers_of_those(company):
    said = read(company, subset="vcs_Repository: {name: {_eq: api}}", subset_referrers=True)
    assert set(names(said)) == {"acme", "api", "ann", "ghost", 1, 2}


def test_an_excluded_model_is_not_read(company):
    said = read(company, subset=API_PULLS, exclude_models=["vcs_User"])
    assert names(said) == ["acme", "api", 1, 2]


def test_interlocking_cycles_end_and_leave_other_teams_out(src, dst):
    def team(uid, lead):
        return {"org_Team": {"uid": uid, "name": uid, "lead": {"uid": lead}}}

    def employee(uid, team, manager):
        return {"org_Employee": {"uid": uid, "team": {"uid": team}, "manager": {"uid": manager}}}

    wanted = [team("a", "x"), employee("x", "a", "y"), employee("y", "b", "y"), team("b", "x")]
    write(src, *wanted, team("c", "z"), employee("z", "c", "x"))
    said = read(src, subset="org_Team: {uid: {_eq: a}}")
    assert sorted(names(said)) == ["a", "b", "x", "y"]
    write(dst, *said.records)
    assert dst.column("org_Team", "origin") == dst.column("org_Employee", "origin")
    assert dst.column("org_Team", "origin") == ["graphferry"] * 2


@pytest.mark.parametrize("seed", range(5))
def test_a_subset_of_a_random_graph_is_the_closure_of_its_chosen_rows(new_graph, seed, monkeypatch):
    monkeypatch.setattr(collect, "_LOOKUPS_PER_REQUEST", 3)
    rng, known = random.Random(seed), {}
    schema = random_schema(rng)
    src = new_graph(schema)
    write(src, *({n: random_row(rng, schema, n, known)} for n in list(schema.models) * 12))

    def identity(name, row):
        return name, encode([row[part] for part in schema.models[name].key])

    rows = {}
    for record in read(src).records:
        [(name, row)] = record.items()
        rows[identity(name, row)] = record
    links = [
        (referrer, identity(reference.model, row[reference.name]))
        for referrer, record in rows.items()
        for name, row in record.items()
        for reference in schema.models[name].references.values()
        if row[reference.name]
    ]
    for root in rng.sample(list(schema.models), 2):
        ids = src.column(root, "id")[:4]
        condition = {"id": {"_in": ids}}
        key = key_selection(schema, schema.models[root])
        query = f"query($w: {root}_bool_exp) {{ {root}(where: $w) {{ {key} }} }}"
        chosen = {identity(root, row) for row in src.graphql(query, w=condition)[root]}
        for referrers in (False, True):
            start = closure(chosen, [link[::-1] for link in links]) if referrers else chosen
            expected = [rows[key] for key in closure(start, links)]
            text = encode({root: condition}).decode()
            said = read(src, subset=text, subset_referrers=referrers, page_size=2)
            assert sorted(said.records, key=encode) == sorted(expected, key=encode)


def closure(start, links):
    reached = set(start)
    while more := {to for source, to in links if source in reached} - reached:
        reached |= more
    return reached


def test_values_mean_what_their_field_says(company):
    for condition, numbers in [
        ("{title: {_in: [007, no, 1e5]}}", [1, 3, 4]),
        ("{createdAt: {_gt: 1970-01-01, _lt: 1970-01-01T00:00:00.001001Z}}", [2]),
        ("{_or: [{number: {_eq: 1}}, {_not: {title: {_is_null: false}}}]}", [1, 2]),
        ("{}", [1, 2, 3, 4]),
        ("{number: {_in: []}}", []),
    ]:
        said = read(company, subset=f"vcs_PullRequest: {condition}")
        assert [name for name in names(said) if type(name) is int] == numbers


def test_a_condition_that_no_row_meets_is_pointed_out(company, caplog):
    read(company, subset="vcs_User: {}\norg_Team: {}", subset_name="few.yaml")
    assert caplog.messages == ["few.yaml, line 2: no org_Team meets the condition."]


def test_a_bad_subset_is_refused_with_its_line(company):
    for text, reason in [
        ("vcs_user: {}", "Did you mean vcs_User"),
        ("vcs_Repository:", "expected a condition on vcs_Repository"),
        ("vcs_Repository:\n  organization:\n    nmae: {_eq: a}", "line 4: .*Did you mean name"),
        ("vcs_Repository: {name: api}", "_eq: VALUE"),
        ("vcs_Repository: {name: {}}", "_eq: VALUE"),
        ("vcs_Repository: {name: {eq: api}}", "Did you mean _eq"),
        ("vcs_Repository: {name: {_eq:api}}", "space after the colon"),
        ("vcs_Repository: {name: {_eq: null}}", "_is_null"),
        ("vcs_Repository: {name: {_in: api}}", "takes a list"),
        ("vcs_Repository: {name: {_equals: api}}", "line 2: the graph did not take"),
        ("vcs_Repository: {_or: {name: {_eq: a}, size: {_eq: 1}}}", "takes a list of conditions"),
        ("vcs_Repository: {private: {_eq: no}}", "true or false"),
        ("vcs_PullRequest: {createdAt: {_gt: 20240131}}", "such as 2024-01-31"),
    ]:
        with pytest.raises(ConfigError, match=f"few.yaml, .*{reason}"):
            read(company, subset=f"org_Team: {{}}\n{text}", subset_name="few.yaml")
    for settings, reason in [
        ({"models_filter": ["vcs_User"]}, "leaves out vcs_PullRequest"),
        ({"query": "{ vcs_User { uid } }"}, "query or buckets"),
        ({"bucket_total": 2}, "query or buckets"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            read(company, subset=API_PULLS, **settings)


def test_a_subset_ignores_cursors_and_leaves_none(company):
    everything = read(company)
    part = read(company, subset=API_PULLS, stored=everything.states[-1:])
    assert len(part.records) == 6
    assert read(company, stored=part.states[-1:]).records == everything.records


def test_an_overwrite_removes_nothing_after_a_subset(company, dst):
    write(dst, *read(company).records)
    every_model = "\n".join(f"{name}: {{id: {{_eq: none}}}}" for name in SCHEMA.models)
    for text in (API_PULLS, every_model):
        write(dst, *read(company, subset=text, overwrite=True).messages, overwrite=True)
    assert dst.dump() == company.dump()


def test_a_row_that_vanishes_during_the_read_fails_it(company, proxy_to):
    def after_deleting(request):
        company.delete("vcs_PullRequest")
        company.delete("vcs_User")
        return request.forward()

    proxy = proxy_to(company)
    proxy.on(USERS_PAGE, after_deleting)
    with pytest.raises(ServerError, match="vcs_User that the graph does not give"):
        read(proxy.graph, subset=API_PULLS)


def test_a_server_that_caps_replies_or_takes_few_keys_loses_no_row(company, proxy_to, waits):
    def stingy(request):
        if '"_in"' in str(request.body):
            return Reply(413)
        return capped(request)

    def capped(request):
        data = decode(request.forward().body)["data"]
        return Reply(body={"data": {name: rows[:1] for name, rows in data.items()}})

    settings = {"subset": "vcs_Organization: {}", "subset_referrers": True}
    expected = read(company, **settings).records
    assert len(expected) == 10
    for fault in (capped, stingy):
        proxy = proxy_to(company)
        proxy.on(PAGE, fault)
        assert read(proxy.graph, **settings).records == expected


def test_a_failed_page_fails_the_read_and_names_its_model(company, proxy_to):
    proxy = proxy_to(company)
    proxy.on(USERS_PAGE, ERRORS)
    assert failed_read(proxy.graph, "Could not read vcs_User", subset=API_PULLS).records == []
