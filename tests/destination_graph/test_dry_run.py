from pathlib import Path

import pytest

from graph_core.errors import GraphferryError
from tests.support.programs import state, write


def test_a_dry_run_shows_converted_records_and_changes_nothing(dst):
    dst.insert("org_Team", {"uid": "old"})
    before, deletion = dst.dump(), {"org_Team__Deletion": {"where": {"uid": "old"}}}
    inputs = [{"org_Team": {"uid": "new"}}, deletion, state({}, sourceStatus={"status": "SUCCESS"})]
    output = write(dst, *inputs, dry_run=True, overwrite=True, origin="feed")
    assert output.records == [{"org_Team": {"uid": "new", "origin": "feed"}}, deletion]
    assert (output.code, output.states, dst.dump()) == (0, [], before)
    assert write(dst, *inputs, dry_run=True, log_records=False).records == []


def test_a_dry_run_checks_rows_but_saves_no_rejects(dst):
    bad = {"org_Team": {"uid": 1}}
    with pytest.raises(GraphferryError, match="Field uid: expected text"):
        write(dst, bad, dry_run=True)
    assert write(dst, bad, dry_run=True, invalid_record_strategy="SKIP").code == 3
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("otherwise", ["[]", "data"])
def test_a_rare_change_is_among_the_examples(dst, otherwise):
    expression = f"data.org_Team.uid = 't30' ? {{'org_Team': {{'uid': 'rare'}}}} : {otherwise}"
    teams = [{"org_Team": [{"uid": f"t{n}"}]} for n in range(40)]
    output = write(
        dst, *teams, dry_run=True, jsonata_expression=expression, jsonata_mode="OVERRIDE"
    )
    examples = [message["example"] for message in output.messages if "example" in message]
    assert len(examples) <= 3
    assert examples[-1] == {
        "key": {"uid": "rare"},
        "before": {"org_Team": {"uid": "t30"}},
        "after": [{"org_Team": {"uid": "rare"}}],
    }


def examples_of(graph, *records, **settings):
    output = write(graph, *records, dry_run=True, log_records=False, **settings)
    return [message["example"] for message in output.messages if "example" in message]


def test_a_mask_shows_each_field_that_it_changes_and_no_original(dst):
    users = [{"source": "Git", "uid": f"u{n}", "name": "Ann Lee", "htmlUrl": "x"} for n in range(9)]
    users[7] |= {"email": "ann@corp.test", "id": "Git|Ann"}
    mask = "vcs_User: {name: {constant: N}, email: null, htmlUrl: keep}"
    found = examples_of(
        dst,
        {"org_Team": {"uid": "t"}},
        *({"vcs_User": u} for u in users),
        mask=mask,
        mask_key="k" * 16,
    )
    assert [example["key"]["uid"] for example in found] == ["u0", "u1", "u2", "u7"]
    assert found[-1] == {
        "key": {"source": "Git", "uid": "u7"},
        "before": {"vcs_User": dict.fromkeys(("name", "email"), "(withheld by the mask)")},
        "after": [{"vcs_User": {"name": "N", "email": None}}],
    }


def test_an_excluded_or_redacted_original_is_withheld_too(dst):
    user = {"source": "Git", "uid": "u", "name": "Ann Lee", "email": "ann@corp.test"}
    rules = {
        "exclude_fields_map": {"vcs_User": ["name"]},
        "redact_fields_map": {"vcs_User": ["email"]},
    }
    [example] = examples_of(dst, {"vcs_User": user}, **rules)
    assert list(example["before"]["vcs_User"]) == ["name", "email"]
    assert example["after"] == [{"vcs_User": {"email": "EMAIL_ADDRESS"}}]
    assert "ann" not in str(example).lower()
