"""Suggested masks on other people's data, judged by searching all that the destination stores."""

import json
import random
import re
import sqlite3
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path

import pytest
from faker import Faker

import graphferry
from graph_core.dialects.endpoint import Endpoint
from tests.support import pagila
from tests.support.hasura.copying import MASK_KEY, command
from tests.support.hasura.samples import chinook, random_rows
from tests.support.hasura.server import SECRET, serve
from tests.support.postgraphile import PostGraphile, pagila_database
from tests.support.programs import write
from tests.support.reference import shared_file

pytestmark = pytest.mark.outside


@pytest.fixture
def hasura(stack):
    return partial(serve, stack)


def masked_copy(source, target, *flags):
    """Copies under the suggested mask, unedited, and returns that mask."""
    mask = graphferry.suggest_mask(source.address, api_key=SECRET)
    Path("mask.yaml").write_text(mask)
    command("copy", source, target, "--mask", "mask.yaml", "--mask-strict", *flags)
    return mask


def stored_text(server, *, but=()):
    return "\n".join(
        row for name, rows in server.dump().items() if name not in but for (row,) in rows
    )


def values_of(server, columns):
    selects = (
        f'select "{name}"::text from "{table}"'
        for table, names in columns.items()
        for name in names.split()
    )
    return {value for (value,) in server.database.query(" union ".join(selects)) if value}


def found_in(text, values):
    """The values whose words stand in the text, in that order and in any letter case."""
    spaced = " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])
    present = set(spaced.split())
    parts = {value: re.findall(r"[^\W_]+", value.lower()) for value in values}
    return {
        v for v, it in parts.items() if it and present >= set(it) and f" {' '.join(it)} " in spaced
    }


def test_pagila(hasura):
    source, target = hasura(pagila.schema()), hasura(pagila.schema())
    for statement, lines in pagila.data()[0]:
        source.database.load(statement, lines)
    mask = masked_copy(source, target)

    personal = values_of(
        source,
        {
            "customer": "first_name last_name email",
            "actor": "first_name last_name",
            "staff": "first_name last_name email username password picture",
            "address": "address address2 phone",
        },
    )
    assert len(personal) > 3000
    assert found_in(stored_text(source), personal) == personal
    # Customers share their names with Chad, Jordan and French.
    assert found_in(stored_text(target, but=("country", "language")), personal) == set()
    assert personal.isdisjoint(re.findall(r"\w+", mask))
    postal_codes = "select address_id, postal_code from address where postal_code <> ''"
    assert not set(source.database.query(postal_codes)) & set(target.database.query(postal_codes))

    takings = """select country, category.name, language.name, rating, special_features, sum(amount)
        from payment join rental using (rental_id, customer_id) join customer using (customer_id)
        join address using (address_id) join city using (city_id) join country using (country_id)
        join inventory using (inventory_id) join film using (film_id)
        join language using (language_id)
        join film_category using (film_id) join category using (category_id)
        group by 1, 2, 3, 4, 5 order by 1, 2, 3, 4, 5"""
    assert target.database.query(takings) == source.database.query(takings) != []


def people_in(value, inside=""):
    """The logins, names and addresses in a record, going by Faros's names for its references."""
    for name, member in value.items() if type(value) is dict else ():
        is_person = inside in ("vcs_User", "author", "reviewer", "assignee", "user")
        if is_person and name in ("uid", "name", "email", "htmlUrl") and member:
            yield member
        yield from people_in(member, name)


def test_real_records(reference):
    source, target = reference.graph(), reference.graph()
    lines = shared_file("data/real-records.jsonl").read_bytes().splitlines()
    records = [json.loads(line)["record"]["data"] for line in lines]
    assert write(source, *records, unknown_fields="drop").code == 0
    personal = {value for record in records for value in people_in(record)}

    mask = graphferry.suggest_mask(source.address, api_key=source.key)
    Path("mask.yaml").write_text(mask)
    keys = {"src_api_key": source.key, "dst_api_key": target.key, "mask_key": MASK_KEY}
    for address in (target.address, "masked.db"):
        graphferry.copy(source.address, address, mask="mask.yaml", mask_strict=True, **keys)

    def stored(graph):
        tables = graphferry.check(graph.address, api_key=graph.key).populated
        return str([reference.sql(graph, f'select t::text from "{name}" t') for name in tables])

    assert len(found_in(stored(source), personal)) > 650
    assert found_in(stored(target) + mask, personal) == set()
    raw = b"".join(path.read_bytes() for path in Path().glob("masked.db*")).lower()
    assert [value for value in personal if value.lower().encode() in raw] == []

    reviews = """select count(*)::int as reviews, count(distinct p.id)::int as pulls,
        count(distinct p."authorId")::int as authors, min(r.state::text) as state
        from "vcs_PullRequestReview" r join "vcs_User" u on u.id = r."reviewerId"
        join "vcs_PullRequest" p on p.id = r."pullRequestId" group by u.id order by 1, 2, 3, 4"""
    assert reference.sql(target, reviews) == reference.sql(source, reviews) != []
    assert reference.count(target, "vcs_User") == reference.count(source, "vcs_User")


def fake_people(locale, count):
    fake = Faker(locale)
    fake.seed_instance(1)
    makers = {
        "first": fake.first_name,
        "last": fake.last_name,
        "name": fake.name,
        "email": fake.unique.email,
        "login": lambda: fake.unique.user_name() + fake.numerify("#"),
        "phone": fake.unique.phone_number,
        "street": fake.street_address,
        "city": fake.city,
        "number": fake.ssn,
        "hash": fake.sha1,
        "iban": fake.iban,
        "born": lambda: str(fake.date_between(date(1950, 1, 1), date(2000, 1, 1))),
    }
    return [{kind: make() for kind, make in makers.items()} for _ in range(count)]


def test_chinook(hasura):
    rows, people = random_rows(chinook(), 40), fake_people("en_US", 40)
    kinds = {"FirstName": "first", "LastName": "last", "Email": "email", "Phone": "phone"}
    kinds |= {"Fax": "phone", "Address": "street", "BillingAddress": "street", "Composer": "name"}
    kinds |= {"BirthDate": "born", "City": "city", "BillingCity": "city"}
    for table in rows.values():
        for row, person in zip(table, people, strict=False):
            row |= {name: person[kind] for name, kind in kinds.items() if name in row}
    for n, row in enumerate(rows["Genre"]):
        row["Name"] = ("Rock", "Heavy Metal", "Bossa Nova", "R&B/Soul", "Sci Fi & Fantasy")[n % 5]
    source, target = hasura(chinook()).seed(**rows), hasura(chinook())
    mask = masked_copy(source, target, "--verify")
    personal = {person[kind] for person in people for kind in kinds.values() if kind != "born"}
    assert found_in(stored_text(target) + mask, personal) == set()
    born = ("Employee", "EmployeeId", "BirthDate")
    assert not set(target.rows(*born)) & set(source.rows(*born))
    assert target.rows("Genre") == source.rows("Genre")


@pytest.mark.parametrize("locale", ["de_DE", "ja_JP", "ru_RU"])
def test_columns_whose_names_say_nothing(hasura, locale):
    people = fake_people(locale, 60)
    names = {kind: f"c{n}" for n, kind in enumerate(people[0])}
    columns = ", ".join(f"{c} {'date' if kind == 'born' else 'text'}" for kind, c in names.items())
    schema = f"""create table t1 (id int primary key, {columns}, z text, n bigint);
        create table t2 (id int primary key,
          a text, b text, status text, type text, j jsonb, k jsonb)"""
    first = [
        {"id": n, "z": ("active", "closed")[n % 2], "n": 4915100000000 + n * 7919}
        | {names[kind]: value for kind, value in person.items()}
        for n, person in enumerate(people)
    ]
    # Three people in many rows look like categories.
    second = [
        {"id": n, "a": it["first"], "b": it["last"], "status": f"with-{it['login']}"}
        | {"type": it["name"], "j": {it["login"]: 1}, "k": {"level": 2, "value": it["street"]}}
        for n, it in enumerate(people[:3] * 20)
    ]
    source, target = hasura(schema).seed(t1=first, t2=second), hasura(schema)
    mask = masked_copy(source, target)
    personal = {value for person in people for kind, value in person.items() if kind != "born"}
    personal.update(str(row["n"]) for row in first)
    assert found_in(stored_text(target) + mask, personal) == set()
    assert not set(target.rows("t1", "id", names["born"])) & set(
        source.rows("t1", "id", names["born"])
    )
    assert target.rows("t1", "id", "z") == source.rows("t1", "id", "z")


STRICT = r"""
create type mood as enum ('sad', 'fine');
create domain postleitzahl as char(5) check (value ~ '^\d{5}$');
create table zustand (kuerzel text primary key);
create table kunde (
  benutzer varchar(24) primary key,
  vorname varchar(12) not null,
  nachname varchar(40) not null,
  email citext unique not null check (email ~* '^[^@]+@[^@]+\.[a-z]+$'),
  telefon varchar(24) unique,
  plz postleitzahl not null,
  seite text not null check (seite like 'https://%'),
  art text not null check (art in ('privat', 'gewerblich')),
  laune mood not null,
  status text references zustand,
  geburtsdatum date not null check (geburtsdatum < '2001-01-01'),
  bild bytea not null,
  herkunft inet not null,
  aliasse varchar(30)[],
  einstellungen jsonb not null check (jsonb_typeof(einstellungen) = 'object'),
  suche tsvector not null,
  erzeugt tsvector generated always as (to_tsvector('simple', nachname)) stored);
create table auftrag (
  nr int primary key, kunde varchar(24) not null references kunde, ohne_schluessel text)
"""


def test_the_masked_values_meet_the_lengths_checks_and_keys_of_their_columns(hasura):
    people = fake_people("de_DE", 50)
    customers = [
        {"benutzer": it["login"], "vorname": it["first"][:12], "nachname": it["last"]}
        | {"email": it["email"], "telefon": it["phone"], "plz": f"{n * 1777 + 1000:05}"}
        | {"seite": f"https://git.test/{it['login']}", "art": ("privat", "gewerblich")[n % 2]}
        | {"laune": "fine", "status": "blocked", "geburtsdatum": it["born"], "bild": "\\x89504e47"}
        | {"herkunft": f"10.1.2.{n}", "aliasse": [it["login"]], "suche": it["login"]}
        | {"einstellungen": {"theme": "dark", "contact": {"phone": it["phone"]}}}
        for n, it in enumerate(people)
    ]
    orders = [
        {"nr": n, "kunde": it["login"], "ohne_schluessel": it["email"]}
        for n, it in enumerate(people)
    ]
    source, target = hasura(STRICT), hasura(STRICT)
    source.seed(zustand=[{"kuerzel": "blocked"}], kunde=customers, auftrag=orders)
    mask = masked_copy(source, target, "--mirror", "--verify")
    personal = {it[kind] for it in people for kind in ("login", "first", "last", "email", "phone")}
    assert found_in(stored_text(target) + mask, {*personal, "x89504e47", "10.1.2"}) == set()
    joined = """select nr, art, laune, status, einstellungen ->> 'theme' from auftrag
        join kunde on kunde = benutzer and ohne_schluessel = email order by 1"""
    assert target.database.query(joined) == source.database.query(joined) != []


def test_community_edition(hasura):
    """Each text and JSON column, whatever its name, holds some detail of a person."""
    schema = ";".join(
        p.read_text() for p in sorted(shared_file("data/community-edition").glob("*.sql"))
    )
    source, target = (hasura(schema, version=(2, 1)) for _ in range(2))
    rng, people = random.Random(0), fake_people("en_US", 30)
    kinds = ("name", "email", "login", "phone", "street")
    for name in Endpoint.parse(source.endpoint).open().schema.order:
        table = source.database.tables[name]
        ids = {c: [i for (i,) in source.rows(parent, "id")] for (c,), parent, _ in table.links}
        kind_in = {column: rng.choice(kinds) for column in table.columns}
        for n, person in enumerate(rng.sample(people, 2)):
            row = {}
            for c in (c for c in table.columns.values() if not c.expression):
                value = "GitHub" if c.name in ("source", "origin") else person[kind_in[c.name]]
                made = {"text": value, "jsonb": json.dumps({"category": "Custom", "detail": value})}
                made |= {"int4": str(n), "int8": str(n), "timestamptz": f"202{n}-01-01"}
                row[c.name] = [*ids[c.name][n:], None][0] if c.name in ids else made.get(c.type)
            source.database.insert(table, [row], next(iter(table.constraints)))
    mask = masked_copy(source, target)
    personal = {person[kind] for person in people for kind in kinds}
    assert len(found_in(stored_text(source), personal)) > 100
    assert found_in(stored_text(target) + mask, personal) == set()
    sizes = [{name: len(rows) for name, rows in it.dump().items()} for it in (source, target)]
    assert sizes[0] == sizes[1]


def test_pagila_through_a_third_partys_api():
    api = PostGraphile(4, pagila_database())
    mask = graphferry.suggest_mask(api.address, rows=100)
    Path("mask.yaml").write_text(mask)
    options = {"mask": "mask.yaml", "mask_strict": True, "mask_key": MASK_KEY}
    models = ["Customer", "Staff", "Address", "Actor", "Store"]
    assert graphferry.copy(api.address, "masked.db", models=models, **options).totals.written > 2000
    with api.database.connect() as database:
        personal = database.execute("""
            select unnest(array[first_name, last_name, email]) from customer
            union select unnest(array[first_name, last_name, email, username, password]) from staff
            union select unnest(array[address, phone]) from address""").fetchall()
    with closing(sqlite3.connect("masked.db")) as file:
        tables = [file.execute(f'select * from "{name}"').fetchall() for name in models]
    assert found_in(str(tables), {value for (value,) in personal if value}) == set()
