"""Copies through a mutation. PostgreSQL's own rows judge those that go to PostGraphile."""

import json
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

import graphferry
from graphferry import ConfigError
from tests.support import programs
from tests.support.pet_service import ADD_ONE, PetService, save
from tests.support.postgraphile import Database, PostGraphile, pagila_database
from tests.support.processes import kill
from tests.support.proxy import Reply

TO_PETS = 'data.org_Team.{"Pet": {"name": uid}}'
MASK_KEY = "0123456789abcdef"
TABLES = """
    create type mood as enum ('glad', 'sad');
    create table team (code text primary key, name text not null);
    create table person (
        id bigint primary key, boss_id bigint references person, team_code text references team,
        email text, pay numeric, score float8, mood mood, tags text[], notes jsonb, seen timestamptz
    );
"""
ROWS = r"""
    insert into team values ('red', 'say "hi" ${apiKey}'), ('blue', '');
    insert into person values
        (9007199254740993, null, 'red', 'ada@corp.test', 123456789012345678.1234560, 0.1, 'glad',
         array['a,b', null, ''], '{"a": [1, null]}', '2024-01-31 09:30:00.123456+02'),
        (2, 9007199254740993, 'blue', 'bo@corp.test', 1.50, 1e-300, null, '{}', null, null),
        (1, 2, null, null, null, null, 'sad', null, '"text"', null);
"""


def creating(*models):
    return "\n".join(
        f"mutation {m}($input: Create{m}Input!) {{ create{m}(input: $input) {{ __typename }} }}"
        for m in models
    )


def dump(server, *tables):
    return [server.database.sql(f"select t::text from {name} t order by 1") for name in tables]


@pytest.fixture
def pets(stack, src):
    src.insert_many("org_Team", [{"uid": uid, "name": uid} for uid in "abcd"])
    save("pet.graphql", ADD_ONE.replace("mutation ", "mutation Pet"))
    save("pets.jsonata", TO_PETS)
    return stack.enter_context(closing(PetService()))


def copy(src, pets, **options):
    return graphferry.copy(src.path, f"graphql+{pets.url}", mutation="pet.graphql", **options)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"mirror": True}, "cannot mirror"),
        ({"full_refresh": True}, "--full-refresh, because"),
        ({"create": True}, "--create, because"),
        ({}, r"rows of org_Team, vcs_User, and there is one mutation.*--models"),
        ({"models": "org_Team"}, r"no place for: org_Team\.uid\..*--drop-unknown"),
        ({"models": "org_Team", "verify": True}, "--verify cannot read org_Team back"),
        ({"transform": "pets.jsonata", "verify": True}, "--verify cannot read anything back"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_first_row(src, pets, options, said):
    src.insert("vcs_User", {"source": "x", "uid": "ada"})
    with pytest.raises(ConfigError, match=said):
        copy(src, pets, **options)
    assert pets.mutations == []


@pytest.mark.slow
def test_a_finished_copy_leaves_no_journal_and_an_incremental_one_sends_only_new_rows(src, pets):
    options = {"models": "org_Team", "drop_unknown": True}
    assert copy(src, pets, dry_run=True, **options).totals.checked == 4
    assert copy(src, pets, **options).totals.written == 4
    assert not list(Path().rglob("*.sent"))
    pets.pets.clear()
    copy(src, pets, state="state.json", **options)
    src.insert("org_Team", {"uid": "e", "name": "e"})
    assert copy(src, pets, state="state.json", **options).totals.written == 1
    assert sorted(pets.names) == [*"abcde"]


def test_in_ci_the_user_must_say_where_the_journal_is_kept(src, pets, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(ConfigError, match=r"--idempotent.*--dst\.journal_file"):
        copy(src, pets, transform="pets.jsonata")
    assert pets.mutations == []
    copy(src, pets, transform="pets.jsonata", dst_config={"journal_file": "kept"})
    assert sorted(pets.names) == [*"abcd"]


@pytest.mark.slow
def test_a_rerun_in_another_folder_repeats_no_row_and_shows_no_dropped_value(
    src, pets, monkeypatch
):
    src.insert_many("vcs_User", [{"source": "x", "uid": f"login-{n}", "name": n} for n in "abc"])
    pets.on("^mutation", lambda request: pets.execute(request) and Reply(502), after=1, times=1)
    options = {"models": "vcs_User", "drop_unknown": True}
    with pytest.raises(graphferry.GraphferryError, match=r'vcs_User \(name "') as failure:
        copy(src, pets, **options)
    [journal] = Path().rglob("*.sent")
    assert b"login-" not in journal.read_bytes() + str(failure.value).encode()

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    save("pet.graphql", ADD_ONE)
    for other in {"dst_api_key": "other-account"}, {"dst_config": {"headers": {"shop": "south"}}}:
        with pytest.raises(ConfigError, match="another key or other headers"):
            copy(src, pets, unknown="skip", **options, **other)
    copy(src, pets, unknown="skip", **options)
    assert sorted(pets.names) == [*"abc"]


@pytest.mark.slow
def test_rejected_rows_can_be_corrected_and_replayed(src, pets):
    src.insert("org_Team", {"uid": "bad"})
    report = copy(src, pets, transform="pets.jsonata", skip_invalid=True)
    rejects = Path(report.rejects_file)
    assert (report.exit_code, sorted(pets.names)) == (3, [*"abcd"])
    rejects.write_text(rejects.read_text().replace('"name":"bad"', '"name":"e"'))
    graphferry.copy(rejects, f"graphql+{pets.url}", mutation="pet.graphql")
    assert sorted(pets.names) == [*"abcde"]


@pytest.mark.slow
@pytest.mark.parametrize("role", ["runner", "destination"])
def test_a_killed_run_names_the_row_in_doubt_and_repeats_none(src, pets, role):
    has_run = Event()

    def hang(request):
        pets.execute(request)
        has_run.set()
        pets.closing.wait()

    pets.on("^mutation", hang, after=2, times=1)
    command = ["copy", src.path, f"graphql+{pets.url}", "--mutation", "pet.graphql"]
    command += ["--transform", "pets.jsonata"]
    with programs.start(*command) as runner:
        assert has_run.wait(120)
        assert kill(runner, role)
        runner.communicate()

    said = programs.graphferry(*command, expect=1).stderr
    assert f'Pet (name "{pets.names[2]}"' in said
    assert len(pets.names) == 3
    programs.graphferry(*command, "--unknown", "skip", "--report", "report.json")
    assert sorted(pets.names) == [*"abcd"]
    totals = json.loads(Path("report.json").read_text())["totals"]
    assert (totals["written"], totals["unchanged"]) == (1, 3)


@pytest.fixture(params=[4, 5])
def people(request):
    """A PostGraphile with rows, and an empty one."""
    source = PostGraphile(request.param, Database("people", TABLES + ROWS))
    target = PostGraphile(request.param, Database(f"people_copy{request.param}", TABLES))
    target.database.sql("truncate team, person")
    save("create.graphql", creating("Team", "Person"))
    return source, target


@pytest.mark.outside
def test_postgraphile_is_copied_exactly_with_bosses_before_their_people(people):
    source, target = people
    options = {"mutation": "create.graphql", "verify": True, "jobs": 8}
    report = graphferry.copy(source.address, target.address, **options)
    assert dump(target, "team", "person") == dump(source, "team", "person")
    assert (report.totals.written, report.verify.matching) == (5, 5)


@pytest.mark.outside
def test_postgraphile_is_masked_before_anything_is_sent(people, request):
    source, target = people
    node_id = {4: "nodeId", 5: "id"}[request.node.callspec.params["people"]]
    save("mask.yaml", "Team: {code: hash}\nPerson: {email: email, notes: null}")
    options = {"mutation": "create.graphql", "mask": "mask.yaml", "mask_key": MASK_KEY}
    with pytest.raises(ConfigError, match=r"Person\.teamCode seems to hold its values"):
        graphferry.copy(source.address, target.address, **options)
    person = "Person: {email: email, notes: null, teamCode: hash}"
    save("mask.yaml", f"Team: {{code: hash, {node_id}: hash}}\n{person}")
    graphferry.copy(source.address, target.address, **options)
    joined = (
        "select id, boss_id, pay, name from person left join team on code = team_code order by 1"
    )
    assert target.database.sql(joined) == source.database.sql(joined)
    counts = "select count(distinct email), count(notes) from person"
    assert target.database.sql(counts) == [(2, 0)]
    stored = str(dump(target, "team", "person"))
    assert not any(original in stored for original in ("corp.test", "red", "blue"))


@pytest.mark.outside
def test_pagila_goes_on_after_a_row_that_postgresql_refuses():
    source = PostGraphile(4, pagila_database())
    target = PostGraphile(4, pagila_database("pagila_copy", rows=False))
    target.database.sql("truncate country cascade; insert into country values (50, 'In the way')")
    save("create.graphql", creating("Country", "City"))
    command = ["copy", source.address, target.address, "--mutation", "create.graphql"]
    command += ["--models", "Country,City"]

    said = programs.graphferry(*command, expect=1).stderr
    assert "countryId 50" in said
    assert "duplicate key" in said
    target.database.sql("delete from country where country_id = 50")
    programs.graphferry(*command)
    assert dump(target, "country", "city") == dump(source, "country", "city")
