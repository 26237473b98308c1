import hmac
import re

import pytest

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.errors import ConfigError
from tests.support.programs import write

SECRET = "a-long-random-mask-key"
PEOPLE = "vcs_User: {uid: hash, email: email, name: name}"
KEY = {"source": "Git", "uid": "ann"}
ANN = KEY | {"name": "Ann Lee", "email": "ann@corp.test"}
PULL = {"number": 1, "repository": None}
ORGANIZATION = {"source": "Git", "uid": "acme"}


def masked(graph, mask, *records, **settings):
    return write(graph, *records, **{"mask": mask, "mask_key": SECRET} | settings)


def hashed(text):
    return hmac.new(SECRET.encode(), f"t{text}".encode(), "sha256").hexdigest()[:32]


def test_pseudonyms_are_those_that_earlier_runs_wrote(dst):
    masked(dst, PEOPLE, {"vcs_User": ANN | {"htmlUrl": "as it is"}})
    assert dst.rows("vcs_User", "uid email name htmlUrl") == [
        {
            "uid": hashed("ann"),
            "email": f"{hashed('ann@corp.test')}@masked.example",
            "name": "Peveka Lurutare",
            "htmlUrl": "as it is",
        }
    ]


def test_a_rerun_updates_the_same_row_and_another_key_makes_another(dst):
    masked(dst, PEOPLE, {"vcs_User": ANN})
    masked(dst, PEOPLE, {"vcs_User": KEY | {"email": None}})
    assert dst.column("vcs_User", "email") == [None]
    masked(dst, PEOPLE, {"vcs_User": ANN}, mask_key="another-long-random-key")
    assert len(set(dst.column("vcs_User", "uid"))) == 2


def test_a_key_is_masked_in_references_at_any_depth(dst):
    repository = {"name": "api", "organization": ORGANIZATION}
    masked(
        dst,
        f"{PEOPLE}\nvcs_Organization: {{uid: email}}",
        {"vcs_PullRequest": {"number": 1, "repository": repository, "author": KEY}},
        {"vcs_User": ANN},
        {"vcs_Organization": ORGANIZATION | {"name": "Acme"}},
    )
    selection = "author { uid origin } repository { organization { uid name } }"
    organization = {"uid": f"{hashed('acme')}@masked.example", "name": "Acme"}
    assert dst.rows("vcs_PullRequest", selection) == [
        {
            "author": {"uid": hashed("ann"), "origin": "graphferry"},
            "repository": {"organization": organization},
        }
    ]


def test_keys_that_are_nearly_equal_stay_apart_and_equal_json_keys_stay_one(dst):
    uids = ["ann", "Ann", "ann ", "", "null", None]
    reading = {"takenAt": "2024-01-01T00:00:00Z", "serial": 1, "lat": 1}
    probes = [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}, 1, "1", [1]]
    masked(
        dst,
        "{vcs_User: {uid: email}, lab_Reading: {probe: hash}}",
        *({"vcs_User": KEY | {"uid": uid}} for uid in uids),
        *({"lab_Reading": reading | {"probe": probe}} for probe in probes),
    )
    assert len(dst.rows("vcs_User")) == 6
    assert len(dst.rows("lab_Reading")) == 4


def test_operations_find_the_masked_rows(dst):
    bob, eve = KEY | {"uid": "bob"}, KEY | {"uid": "eve"}
    masked(
        dst,
        "vcs_User: {uid: hash, email: hash}",
        {"vcs_User": [KEY, eve]},
        {"vcs_User__Upsert": {"data": bob | {"email": "b"}}},
        {"vcs_User__Update": {"where": KEY, "mask": ["email"], "patch": {"email": "a"}}},
        {"vcs_User__Deletion": {"where": eve}},
    )
    found = {row["uid"]: row["email"] for row in dst.rows("vcs_User", "uid email")}
    assert found == {hashed("ann"): hashed("a"), hashed("bob"): hashed("b")}


def test_a_deletion_cannot_test_what_a_mask_makes_equal(dst):
    mask = "vcs_User: {name: {constant: Someone}}"
    masked(dst, mask, {"vcs_User": ANN})
    with pytest.raises(ConfigError, match="Delete by the key"):
        masked(dst, mask, {"vcs_User__Deletion": {"where": {"name": "Bob"}}})
    assert dst.column("vcs_User", "name") == ["Someone"]


def test_null_constants_and_redaction(dst):
    mask = """
    vcs_PullRequest:
      author: null
      title: Redact
      createdAt: {constant: 2020-01-01T00:00:00.000001Z}
      labels[]: {constant: 1e5}
      state: {constant: {long: 123456789012345678901234567890, merged: no}}
    """
    row = {"author": KEY, "title": "by ann@corp.test", "createdAt": 5, "labels": ["a", None]}
    masked(dst, mask, {"vcs_PullRequest": PULL | row | {"state": 1}})
    assert dst.rows("vcs_PullRequest", "authorId title createdAt labels state") == [
        {
            "authorId": None,
            "title": "by EMAIL_ADDRESS",
            "createdAt": "2020-01-01T00:00:00.000001+00:00",
            "labels": ["1e5", None],
            "state": {"long": 123456789012345678901234567890, "merged": "no"},
        }
    ]
    assert dst.rows("vcs_User") == []


def test_redaction_reaches_the_addresses_that_json_is_keyed_by(dst):
    votes = {"ann@corp.test": 1, "bob@corp.test": 2, "EMAIL_ADDRESS_2": 3, "Due Date": 4}
    masked(dst, "vcs_PullRequest: {state: redact}", {"vcs_PullRequest": PULL | {"state": votes}})
    assert dst.column("vcs_PullRequest", "state") == [
        {"EMAIL_ADDRESS_1": 1, "EMAIL_ADDRESS_3": 2, "EMAIL_ADDRESS_2": 3, "Due Date": 4}
    ]


A, B = hashed("a"), hashed("b")


def test_paths_lead_into_json_and_lists(dst):
    cases = [
        ("state.by.id: hash", {"by": {"id": "a", "n": 1}}, {"by": {"id": A, "n": 1}}),
        ("state.by.id: hash", {"by": [[{"id": "a"}], None]}, {"by": [[{"id": A}], None]}),
        ("state.by[].id: hash", {"by": {"id": "a"}}, {"by": {"id": A}}),
        ("state.by.id?: hash", {"other": "a"}, {"other": "a"}),
        ("state.by[]: null", {"by": ["a", "b"]}, {"by": [None, None]}),
        ("state.by: hash", {"by": ["a", "b"]}, {"by": [A, B]}),
        ('state."x.y": hash', {"x.y": "a"}, {"x.y": A}),
        ("state: hash\n  state.x: keep", {"x": "a", "y": "b"}, {"x": "a", "y": B}),
        ("state: hash\n  state.x?: keep", "a", A),
        ("state.*: hash\n  state.x: keep", {"x": "a", "y": "b"}, {"x": "a", "y": B}),
        (
            "state.*.p: hash\n  state.x.q: hash",
            {"x": {"p": "a", "q": "b"}},
            {"x": {"p": A, "q": B}},
        ),
    ]
    for rules, given, expected in cases:
        row = {"vcs_PullRequest": PULL | {"state": given}}
        said = masked(dst, f"vcs_PullRequest:\n  {rules}", row, dry_run=True)
        assert said.records[0]["vcs_PullRequest"]["state"] == expected, rules


def test_a_mask_that_would_leak_merge_or_not_fit_is_refused_before_any_write(dst):
    for mask, reason in [
        ("vcs_User: {uid: {constant: x}}", "vcs_User.uid is part of the key.*would merge"),
        ("vcs_User: {uid: name}", "part of the key"),
        ("vcs_User: {uid: redact}", "part of the key"),
        ("vcs_User: {uid: null}", "part of the key"),
        ("lab_Reading: {probe.id: null}", "part of the key"),
        ("vcs_Repository: {organization: null}", "part of the key"),
        (
            "vcs_PullRequest: {number: hash}",
            "gives text, and vcs_PullRequest.number is of type Int",
        ),
        ("vcs_PullRequest: {author.uid: hash}", "mask the key of vcs_User"),
        ("vcs_User:\n  uid: hash\n  emial: email", "people.yaml, line 3: .*Did you mean email"),
        ("vcs_user: {uid: hash}", "Did you mean vcs_User"),
        ("vcs_User: {uid: hsah}", "is not a mask.*Did you mean hash"),
        ("vcs_User: {uid:hash}", "space after the colon"),
        ("vcs_User:", "expected the fields of vcs_User"),
        ("vcs_User: {name.first: hash}", "name is not JSON"),
        ("vcs_User: {origin: hash}", "--map-origin"),
        ("vcs_Organization: {typeDetail: hash}", "Mask the field that it comes from"),
        ("vcs_Organization: {type: {detail: hash}}", "A path has dots"),
        ('vcs_Organization: {type.a: hash, type."a": keep}', "given twice"),
        ("org_Employee: {level: {constant: high}}", "does not suit level"),
        ("", "people.yaml is empty"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            masked(dst, mask, {"org_Team": {"uid": "t"}}, mask_name="people.yaml")
    for settings, reason in [
        ({"mask_key": None}, "GRAPHFERRY_MASK_KEY"),
        ({"mask": None}, "would mask nothing"),
        ({"redact_fields_map": {"vcs_User": ["email"]}}, "Name it in one place"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            write(dst, {"vcs_User": ANN}, **{"mask": PEOPLE, "mask_key": SECRET} | settings)
    assert dst.dump() == {}


def test_check_finds_a_field_that_the_graph_lacks(dst):
    config = {"edition_configs": dst.endpoint, "mask": "vcs_User: {emial: email}"}
    with pytest.raises(ConfigError, match=r"mask, line 1: .*no field emial"):
        destination.check(DestinationConfig.parse(config | {"mask_key": SECRET}))


def test_a_strict_mask_refuses_unlisted_text_even_under_skip(dst):
    mask = "vcs_PullRequest: {title: keep, state.by: hash}\nvcs_User: {uid: hash}"
    strict = {"mask_strict": True, "invalid_record_strategy": "SKIP"}
    for values, field in [
        ({"labels": ["a"]}, "vcs_PullRequest.labels"),
        ({"state": {"by": "a"}}, "vcs_PullRequest.state"),
        ({"author": KEY}, "vcs_User.source"),
    ]:
        with pytest.raises(ConfigError, match=re.escape(f"fields: {field}.")):
            masked(dst, mask, {"vcs_PullRequest": PULL | values}, **strict)
    assert dst.dump() == {}

    row = PULL | {"title": "t", "createdAt": 5, "state": None, "labels": ["a"], "origin": "feed"}
    excluded = {"exclude_fields_map": {"vcs_PullRequest": ["labels"]}}
    masked(dst, mask, {"vcs_PullRequest": row}, **strict | excluded)
    assert dst.rows("vcs_PullRequest", "title labels") == [{"title": "t", "labels": None}]
