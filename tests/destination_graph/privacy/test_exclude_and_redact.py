import json

import pytest

from destination_graph.privacy.pii_patterns import Redactor
from graph_core.errors import ConfigError, GraphferryError
from tests.support.programs import state, write

KEY, EMAIL = {"source": "Git", "uid": "ann"}, "ann@example.com"
REDACT_EMAIL = {"redact_fields_map": {"vcs_User": ["email"]}}


def in_every_form(values):
    one, two, three = (KEY | {"uid": uid} for uid in "123")
    return [
        {"vcs_User": one | values},
        {"vcs_User__Upsert": {"data": two | values}},
        {"vcs_User__Update": {"where": three, "mask": list(values), "patch": values}},
    ]


def test_excluded_fields_are_left_out_of_rows_and_operations(dst):
    records = in_every_form({"name": "Ann", "email": EMAIL, "shoeSize": 39})
    write(dst, *records, exclude_fields_map=json.dumps({"vcs_User": ["email", "shoeSize"]}))
    assert dst.rows("vcs_User", "name email") == [{"name": "Ann", "email": None}] * 3


def test_an_excluded_reference_makes_no_row_and_what_is_stored_stays(dst):
    dst.insert("org_Team", {"uid": "t", "name": "Stored"})
    row = {"uid": "t", "name": "New", "lead": {"uid": "ann"}, "leadId": "9f"}
    write(dst, {"org_Team": row}, exclude_fields_map={"org_Team": ["name", "lead"]})
    assert dst.rows("org_Team", "name lead { uid }") == [{"name": "Stored", "lead": None}]
    assert dst.rows("org_Employee") == []


def test_exclusion_takes_no_condition_from_a_deletion(dst):
    dst.insert("vcs_User", KEY | {"email": EMAIL})
    record = {"vcs_User__Deletion": {"where": KEY | {"email": "other@example.com"}}}
    write(dst, record, exclude_fields_map={"vcs_User": ["email"]})
    assert dst.column("vcs_User", "uid") == ["ann"]


def test_a_rule_that_would_leak_or_merge_rows_is_refused(dst):
    for settings, reason in [
        ({"exclude_fields_map": {"vcs_User": ["uid"]}}, "part of the key"),
        ({"exclude_fields_map": {"vcs_User": ["emial"]}}, "Did you mean email"),
        ({"exclude_fields_map": {"vcs_User": ["EMAIL"]}}, "Did you mean email"),
        ({"exclude_fields_map": {"vcs_Usr": ["email"]}}, "Did you mean vcs_User"),
        ({"redact_fields_map": {"vcs_User": ["emial"]}}, "Did you mean email"),
        ({"redact_fields_map": {"org_Employee": ["level"]}}, "no text or JSON field level"),
        ({"redact_custom_regex": ["x"]}, "would redact nothing"),
        (REDACT_EMAIL | {"redact_custom_regex": ["("]}, "not a regular expression"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            write(dst, {"vcs_User": KEY | {"email": EMAIL}}, **settings)
    assert dst.dump() == {}


def test_redaction_reaches_operations_and_only_the_named_fields(dst):
    write(dst, *in_every_form({"name": EMAIL, "email": EMAIL}), **REDACT_EMAIL)
    assert dst.rows("vcs_User", "name email") == [{"name": EMAIL, "email": "EMAIL_ADDRESS"}] * 3


def test_redaction_reaches_references_lists_and_json(dst):
    values = {"labels": [EMAIL, None], "state": {"by": [{"to": f"ask {EMAIL}"}], "n": 1}}
    row = {"number": 1, "repository": None, "author": KEY | {"uid": EMAIL}} | values
    fields = {"vcs_PullRequest": ["labels", "state"], "vcs_User": ["uid"]}
    write(dst, {"vcs_PullRequest": row}, redact_fields_map=fields)
    assert dst.rows("vcs_PullRequest", "labels state author { uid }") == [
        {
            "labels": ["EMAIL_ADDRESS", None],
            "state": {"by": [{"to": "ask EMAIL_ADDRESS"}], "n": 1},
            "author": {"uid": "EMAIL_ADDRESS"},
        }
    ]


def test_two_keys_that_redaction_would_merge_stop_the_run_even_under_skip(dst):
    users = [{"vcs_User": KEY | {"uid": f"{name}@example.com", "name": name}} for name in "ab"]
    with pytest.raises(ConfigError, match="their rows would merge"):
        write(dst, *users, redact_fields_map={"vcs_User": ["uid"]}, invalid_record_strategy="SKIP")
    assert "b" not in dst.column("vcs_User", "name")


def test_a_deletion_cannot_test_a_redacted_value(dst):
    dst.insert("vcs_User", KEY | {"email": "EMAIL_ADDRESS"})
    with pytest.raises(ConfigError, match="Delete by the key"):
        write(dst, {"vcs_User__Deletion": {"where": {"email": EMAIL}}}, **REDACT_EMAIL)
    assert dst.column("vcs_User", "uid") == ["ann"]


def test_a_custom_replacement_is_used_as_it_is_written(dst):
    custom = {"redact_custom_regex": [r"proj-\w+"], "redact_custom_replace": r"[\1 cut in 2024]"}
    write(dst, {"vcs_User": KEY | {"email": f"PROJ-X, {EMAIL}"}}, **REDACT_EMAIL | custom)
    assert dst.column("vcs_User", "email") == [r"[\1 cut in 2024], [\1 cut in 2024]"]


def test_a_failing_expression_does_not_quote_a_hidden_value(dst):
    failing = {"jsonata_expression": "$number(data.vcs_User.email)", "jsonata_mode": "OVERRIDE"}
    with pytest.raises(GraphferryError, match="expression failed") as caught:
        write(dst, {"vcs_User": KEY | {"email": EMAIL}}, **REDACT_EMAIL | failing)
    assert EMAIL not in str(caught.value)


def test_personal_data_is_known_by_its_shape():
    redactor = Redactor([], None)
    for text, expected in {
        "see https://example.com/u/ann?x=1 now": "see URL now",
        "to o'neil+git@mail.example.com.": "to EMAIL_ADDRESS.",
        "password: hunter2": "PASSWORD",
        "login=ann": "USERNAME",
        "card 4111 1111 1111 1111": "card CREDIT_CARD_NUMBER",
        "ssn 078-05-1120": "ssn US_SOCIAL_SECURITY_NUMBER",
        "from 192.0.2.1 or 2001:db8::1": "from IP_ADDRESS or IP_ADDRESS",
        "call (555) 010-0199 or +44 20 7946 0958": "call PHONE_NUMBER or PHONE_NUMBER",
        "at 12 Elm Street, 94110": "at STREET_ADDRESS, ZIPCODE",
        "fe::ab, +12345678, P.O. Box 7": "IP_ADDRESS, PHONE_NUMBER, STREET_ADDRESS",
        "hi Zoë, Annabelles and Ann": "hi PERSON_NAME, Annabelles and PERSON_NAME",
        "pin 1234": "pin DIGITS",
        "ask Jennifer or Zoë Müller": "ask PERSON_NAME or PERSON_NAME",
        "Fix the retry loop in v2": "Fix the retry loop in v2",
    }.items():
        assert redactor.redact(text) == expected


def test_no_state_passes_a_redacted_key_so_a_later_run_meets_it_again(dst):
    user = {"vcs_User": KEY | {"uid": EMAIL}}
    inputs = [state({"n": 1}), user, state({"n": 2})]
    output = write(dst, *inputs, redact_fields_map={"vcs_User": ["uid"]})
    assert output.states == [{"data": {"n": 1}}]
    assert dst.column("vcs_User", "uid") == ["EMAIL_ADDRESS"]
