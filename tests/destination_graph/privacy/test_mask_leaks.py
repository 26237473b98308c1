"""Whatever fails under a mask, no original value is shown or saved."""

from pathlib import Path

import pytest

from graph_core.errors import ConfigError, GraphferryError
from tests.support.graphs import decode
from tests.support.programs import write
from tests.support.schema import SCHEMA, TEXT, model, schema_of

X = "zebedee"
MASK = {
    "mask": "{vcs_User: {uid: hash, email: email}, vcs_Organization: {type: null}}",
    "mask_key": "a-long-random-mask-key",
}
SKIP = {"invalid_record_strategy": "SKIP", "rejects_file": "rejects.jsonl"}
USER = {"source": "Git", "uid": X, "email": f"{X}@corp.test"}
PULL = {"number": 1, "repository": None}
BAD_RECORDS = [
    {"vcs_User": USER | {"id": f"Git|{X}", "metadata": {"by": X}, "name": 5}},
    {"vcs_User": USER | {"emial": X}},
    {"vcs_User": USER | {"uid": [X]}},
    {"vcs_User": USER | {"origin": 5}},
    {"vcs_User": X},
    {"vcs_User": USER, "more": X},
    {"users": [USER]},
    {"vcs_User__Upsert": USER},
    {"vcs_User__Upsert": {"data": X}},
    {"vcs_User__Replace": {"data": USER}},
    {"vcs_User__Update": {"where": {"id": X}, "mask": ["email"], "patch": USER}},
    {"vcs_User__Deletion": {"where": {"id": f"Git|{X}"}}},
    {"vcs_User__Deletion": {"where": {"uid": {"_eq": X}}}},
    {"vcs_User__Deletion": {"where": [USER]}},
    {"vcs_PullRequest__Deletion": {"where": {"authorId": X}}},
    {"vcs_PullRequest": PULL | {"authorId": X}},
    {"vcs_PullRequest": PULL | {"author": X}},
    {"vcs_PullRequest": PULL | {"author": USER | {"id": X}, "authorId": X, "title": 5}},
    {"vcs_Organization": {"uid": "o", "type": {"detail": X, "a": X}, "typeDetail": X, "typeA": X}},
    {"vcs_Organization": {"source": None, "uid": "o", "repositories": [{"owner": USER}]}},
]
BAD_EXPRESSIONS = [
    "$number(data.tms_User.login)",
    "$error(data.tms_User.login)",
    "data.tms_User.login",
    "data.tms_User.{login: 1, 'other': 2}",
    "data.tms_User.{login: {'uid': 1}}",
    "data.tms_User.{'vcs_User': {'source': 'Git', 'uid': login, login: 1}}",
    "data.tms_User.{'vcs_User': {'source': 'Git', 'uid': login, 'mail': login}}",
    "data.tms_User.{'vcs_User__Deletion': {'where': {'id': id}}}",
]


def rejects():
    return [decode(line) for line in Path("rejects.jsonl").read_text().splitlines()]


def assert_refused_without_a_trace(graph, data, **settings):
    for more in ({}, {"dry_run": True}):
        said = write(graph, data, **MASK | SKIP | settings | more)
        assert said.code == 3, data
        assert X not in str(said.messages)
    assert X not in Path("rejects.jsonl").read_text()


def test_a_bad_record_shows_no_original(dst):
    for data in BAD_RECORDS:
        assert_refused_without_a_trace(dst, data)
    assert len(rejects()) == len(BAD_RECORDS)
    assert dst.dump() == {}


def test_an_expression_that_fails_shows_no_original_though_its_input_has_other_names(dst):
    for expression in BAD_EXPRESSIONS:
        settings = {"jsonata_expression": expression, "jsonata_mode": "OVERRIDE"}
        assert_refused_without_a_trace(dst, {"tms_User": {"id": X, "login": X}}, **settings)
    assert dst.dump() == {}


def test_a_preview_shows_the_masked_result_and_no_input(dst):
    expression = "{'vcs_User': {'source': 'Git', 'uid': data.vcs_User.name}}"
    settings = {"jsonata_expression": expression, "jsonata_mode": "OVERRIDE", "dry_run": True}
    said = write(dst, {"vcs_User": {"name": X}}, **MASK | settings)
    [example] = [message["example"] for message in said.messages if "example" in message]
    assert len(example["after"][0]["vcs_User"]["uid"]) == 32
    assert X not in str(said.messages)


def test_ids_and_generated_fields_do_not_make_a_good_row_bad(dst):
    organization = {"source": None, "uid": "o", "type": {"a": X}, "typeA": X, "typeDetail": X}
    pull = PULL | {
        "id": X,
        "authorId": X,
        "author": {"source": USER["source"], "uid": USER["uid"], "id": X},
    }
    said = write(dst, {"vcs_Organization": organization}, {"vcs_PullRequest": pull}, **MASK)
    assert len(dst.dump()) == 3
    assert X not in f"{said.messages} {dst.dump()}"


def test_a_replay_masks_each_row_once(dst, new_graph):
    write(dst, {"vcs_User": USER}, **MASK)
    write(dst, {"vcs_User": USER | {"colour": "red"}}, **MASK | SKIP)
    write(dst, *rejects(), **SKIP)  # It is refused again, and must still be known as masked.
    write(dst, {"vcs_User": USER | {"colour": "red"}}, **SKIP)
    assert len(rejects()) == 3
    for lines, settings in [(rejects(), MASK), (rejects()[:2], {})]:
        replayed = new_graph()
        write(replayed, *lines, **settings, unknown_fields="drop")
        assert replayed.dump() == dst.dump()


def test_a_replay_under_another_key_is_refused(dst):
    write(dst, {"vcs_User": USER | {"colour": "red"}}, **MASK | SKIP)
    with pytest.raises(ConfigError, match="another mask or key"):
        write(
            dst, *rejects(), **MASK | {"mask_key": "another-long-random-key"}, unknown_fields="drop"
        )


def test_what_was_withheld_is_never_written_as_a_value(dst, new_graph):
    write(dst, {"vcs_User": USER | {"colour": "red"}}, {"vcs_User": X}, **MASK | SKIP)
    users = model("vcs_User", "source uid", source=TEXT, uid=TEXT, email=TEXT, colour=TEXT)
    wider = new_graph(schema_of(*(SCHEMA.models | {"vcs_User": users}).values()))
    for line, reason in zip(rejects(), ["the value of vcs_User.colour", "all of it"], strict=True):
        with pytest.raises(GraphferryError, match=f"withheld {reason}"):
            write(wider, line)
    assert wider.dump() == {}
