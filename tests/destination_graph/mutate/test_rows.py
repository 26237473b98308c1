"""How rows fill a mutation's variables, and which settings and rows are refused."""

import random
from decimal import Decimal
from pathlib import Path

import pytest
from graphql import print_schema

from destination_graph import DestinationConfig, destination, packed_models
from graph_core.errors import ConfigError, RowError
from graph_core.model.schema import Field, ForeignKey, Model, Reference, Schema
from tests.support.pet_service import ADD, ADD_ANY, ADD_NAMED, ADD_ONE, ADD_WRAPPED, SCHEMA

MASK = {"mask_key": "0123456789abcdef"}


def pet(**row):
    return {"Pet": row}


def model(name, key, *fields, **more):
    return Model(
        name, (key,), {f: Field(f, "String") for f in (key, *fields)}, is_plain=True, **more
    )


def source(*models):
    return {"source_models": packed_models(Schema({m.name: m for m in models}))}


@pytest.mark.parametrize(
    ("mutation", "requests"), [(ADD_ONE, 3), (ADD_WRAPPED, 3), (ADD_NAMED, 3), (ADD, 2)]
)
def test_each_style_of_variables_gets_the_same_rows(api, mutation, requests):
    rows = [
        {"name": 'say "hi" $name', "age": 2},
        {"name": "", "age": None},
        {"name": "c", "age": 0},
    ]
    api.write(*({"Pet": row} for row in rows), mutation=mutation, mutation_batch_size=2)
    assert (api.pets, len(api.mutations)) == (rows, requests)


def test_every_digit_is_sent_in_a_form_that_javascript_keeps(api):
    notes = {"n": Decimal("0.12345678901234567890123")}
    api.write(pet(name="a", chip=9007199254740993, weight=Decimal("0.1"), notes=notes))
    assert api.mutations[0].variables["pet"] == {
        "name": "a",
        "chip": "9007199254740993",
        "weight": Decimal("0.1"),
        "notes": notes,
    }


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (pet(name="a", agee=1), r"no place for agee\. Did you mean age\?.*--drop-unknown"),
        (pet(name="a", friend={"name": "b", "x": 1}), "no place for friend.x"),
        (pet(name="a", owner_id="1"), "no place for owner_id"),
        (pet(age=1), "Field name: it is missing"),
        (pet(name=None), "Field name: it is null"),
        (pet(name=7), "expected text, found a number"),
        (pet(name="a", age=2**31), "does not fit in 32 bits"),
        (pet(name="a", weight=Decimal("0.12345678901234567890123")), "Float cannot hold"),
        (pet(name="a", weight="NaN"), "Float cannot hold"),
        (pet(name="a", kind="FISH"), "one of CAT, DOG"),
        (pet(name="a", tags="x"), "expected a list"),
        (pet(name="a", notes={"$graphferry": "null"}), "GraphQL cannot write"),
        ({"Pet__Deletion": {"where": {"name": "a"}}}, "cannot apply Deletion records"),
        ({"Pet__Update": {"where": {"name": "a"}}}, "cannot apply Update records"),
    ],
)
def test_a_row_that_would_not_arrive_exactly_is_never_sent(api, record, said):
    with pytest.raises(RowError, match=said):
        api.write(record)
    assert api.mutations == []


def test_derived_and_empty_fields_need_no_dropping(api):
    api.write(pet(name="a", nodeId="WyJ", __typename="Pet", other=None, petByName_nodeId="W"))
    api.write(pet(name="b", extra=1), unknown_fields="drop")
    assert api.pets == [{"name": "a"}, {"name": "b"}]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"mirror": True}, "cannot mirror"),
        ({"overwrite": True}, "cannot overwrite"),
        ({"journal_file": None}, "set idempotent. If not, set journal_file"),
        ({"mutation": "mutation {\n nope }"}, "The mutation is invalid at line 2, column 2"),
        ({"mutation": "{ count }"}, "must be a `mutation`"),
        ({"mutation": "mutation { deleteAll }"}, "no variable for the rows"),
        ({"mutation": None, "journal_file": None, "mutation_model": None}, "--mutation"),
        ({"mask": "Pet: {name: hash}", **MASK}, "Name the mutation after the model"),
    ],
)
def test_settings_that_cannot_be_kept_are_refused(api, settings, said):
    with pytest.raises(ConfigError, match=said):
        api.write("a", **settings)
    assert api.mutations == []


def test_airbytes_check_finds_a_bad_mutation_and_a_missing_journal(api):
    def check(**settings):
        edition = {"edition_configs": {"graphql_url": api.url}}
        destination.check(DestinationConfig.parse(edition | settings))

    check(mutation=ADD_ONE, idempotent=True, jsonata_expression="data")
    with pytest.raises(ConfigError, match="set journal_file"):
        check(mutation=ADD_ONE)
    with pytest.raises(ConfigError, match="Did you mean 'addOne'"):
        check(mutation=ADD_ONE.replace("addOne", "addOnce"), idempotent=True)


def test_a_schema_file_stands_in_for_introspection(api):
    api.tells_schema = False
    with pytest.raises(ConfigError, match="graphql_schema"):
        api.write("a")
    api.write("a", endpoint={"graphql_schema": print_schema(SCHEMA)})
    assert api.names == ["a"]


def test_a_lone_mutation_sends_nothing_of_a_source_with_two_models(api):
    with pytest.raises(ConfigError, match="rows of Pet, and a mutation only for Toy"):
        api.write({"Toy": {"name": "ball"}}, "a", mutation_model=None)
    assert api.mutations == []


def test_each_model_goes_through_the_mutation_of_its_name(api):
    both = ADD_ONE.replace("mutation ", "mutation Pet") + ADD.replace("mutation ", "mutation Toy")
    api.write({"Toy": {"name": "ball"}}, "a", mutation=both)
    assert [list(request.variables) for request in api.mutations] == [["pets"], ["pet"]]
    assert api.names == ["ball", "a"]


def test_a_dry_run_checks_every_row_and_leaves_no_trace(api):
    said = api.write("a", pet(age=1), dry_run=True, invalid_record_strategy="SKIP")
    assert (said.records, said.code) == ([pet(name="a")], 3)
    assert (api.mutations, list(Path().iterdir())) == ([], [])


def test_the_mask_follows_the_transform_and_nothing_shows_an_original(api):
    api.on("^mutation", api.run_then_cut, after=1)
    with pytest.raises(Exception, match="may or may not") as raised:
        api.write(
            *({"User": {"email": f"secret{n}"}} for n in range(2)),
            mutation=ADD_ONE.replace("mutation ", "mutation Pet"),
            jsonata_expression='{"Pet": {"name": data.User.email}}',
            jsonata_mode="OVERRIDE",
            mask="Pet: {name: hash}",
            **MASK,
        )
    assert len(set(api.names)) == 2
    assert "secret" not in f"{api.names} {raised.value} {Path('sent').read_bytes()}"


@pytest.mark.parametrize(("read", "field"), [("User", "name"), ("User", "email"), ("Pet", "email")])
def test_a_mask_that_a_transform_would_get_around_is_refused(api, read, field):
    with pytest.raises(ConfigError, match=f"{read}.{field} is not sent under that name"):
        api.write(
            {read: {field: "secret"}},
            mutation=ADD_ONE.replace("mutation ", "mutation Pet"),
            jsonata_expression=f'{{"Pet": {{"name": data.{read}.{field}}}}}',
            jsonata_mode="OVERRIDE",
            mask=f"{read}: {{{field}: hash}}",
            **MASK | source(model(read, field)),
        )
    assert api.mutations == []


def test_a_masked_key_is_masked_where_it_is_referred_to(api):
    link = ForeignKey(("name",), "Owner", ("email",))
    models = source(model("Owner", "email"), model("Pet", "name", foreign_keys=(link,)))
    api.write("secret", mask="Owner: {email: hash}", **MASK, **models)
    assert len(api.names) == 1
    assert api.names != ["secret"]


@pytest.mark.parametrize(
    ("mutation", "record", "said"),
    [
        (ADD_ANY, pet(name="a", extra="secret"), "mask has withheld it"),
        (ADD_ONE, pet(name="a", notes={"emial": "secret"}), "no value of Pet.notes has the path"),
    ],
)
def test_what_the_mask_has_not_covered_is_not_sent(api, mutation, record, said):
    mask = "Pet: {notes.email: hash}" if mutation == ADD_ONE else "Pet: {name: hash}"
    with pytest.raises((RowError, ConfigError), match=said):
        api.write(record, mutation=mutation, mask=mask, **MASK, **source(model("Pet", "name")))
    assert api.mutations == []


@pytest.mark.parametrize("seed", range(3))
def test_a_row_is_sent_after_the_row_that_it_refers_to(api, seed):
    chance = random.Random(seed)
    parents = {str(n): str(chance.randrange(n)) if n else None for n in range(15)}
    rows = [pet(name=name, friend=to and {"name": to}) for name, to in parents.items()]
    chance.shuffle(rows)
    pets = model("Pet", "name", references={"friend": Reference("friend", "Pet", "friendId")})
    api.write(*rows, jobs=4, **source(pets))
    assert sorted(api.names) == sorted(parents)
    assert all(api.names.index(to) < api.names.index(name) for name, to in parents.items() if to)
