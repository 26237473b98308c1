import re

import pytest

from destination_graph import DestinationConfig, MaskFile
from graph_core.errors import ConfigError
from graph_core.model.schema import Field, ForeignKey, Model
from tests.support.programs import write
from tests.support.schema import SCHEMA, schema_of

SECRET = "a-long-random-mask-key"


def mask_file(mask, schema=SCHEMA, **more):
    settings = {"mask": mask, "more_masks": more, "mask_key": SECRET}
    endpoint = {"api_key": "unused", "api_url": "http://127.0.0.1:9"}
    return MaskFile(DestinationConfig.parse(settings | {"edition_configs": endpoint}), schema)


def test_a_wildcard_masks_every_model_that_has_the_field(dst):
    mask = '"*": {name: {constant: X}, email: null}\nvcs_Repository: {name: keep}'
    records = [
        {"vcs_User": {"source": "Git", "uid": "ann", "name": "Ann", "email": "ann@corp.test"}},
        {"org_Team": {"uid": "t", "name": "Ann's"}},
        {"vcs_Repository": {"name": "api", "organization": None}},
    ]
    write(dst, *records, mask=mask, mask_key=SECRET)
    assert dst.rows("vcs_User", "name email") == [{"name": "X", "email": None}]
    assert (dst.column("org_Team", "name"), dst.column("vcs_Repository", "name")) == (
        ["X"],
        ["api"],
    )


@pytest.mark.parametrize("order", [1, -1])
def test_the_more_exact_entry_wins_in_any_order(order):
    lines = ['"*": {name: hash}', '"vcs_*": {name: email, "html*": null}', 'vcs_User: {"n*": name}']
    assert mask_file("\n".join(lines[::order])).kinds == {
        "org_Team.name": "hash",
        "vcs_Organization.name": "email",
        "vcs_Repository.name": "email",
        "vcs_User.name": "name",
        "vcs_User.htmlUrl": "null",
    }


def test_a_wildcard_cannot_keep_part_of_what_a_named_model_masks():
    assert mask_file('"*": {state.category: keep}\nvcs_PullRequest: {state: null}').kinds == {
        "vcs_PullRequest.state": "null"
    }


def test_one_file_may_change_the_mask_of_anothers_wildcard_but_not_lift_it():
    policy = '"*": {email: email}'
    assert mask_file(policy, own="vcs_User: {email: null}").kinds == {"vcs_User.email": "null"}
    with pytest.raises(ConfigError, match=r"vcs_User\.email has another mask"):
        mask_file(policy, own="vcs_User: {email: keep}")


def test_a_foreign_key_follows_its_named_parent():
    fields = {"email": Field("email", "String")}
    link = ForeignKey(("email",), "person", ("email",))
    schema = schema_of(
        Model("person", ("email",), fields, is_plain=True),
        Model("card", ("email",), fields, is_plain=True, foreign_keys=(link,)),
    )
    kinds = mask_file('"*": {email: email}\nperson: {email: hash}', schema).kinds
    assert kinds == {"person.email": "hash", "card.email": "hash"}


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ('"*": {emial: email}', "no field matches emial, so its mask would do nothing. Did you"),
        ('"org_*": {email: email}', "no field matches email"),
        ('"vsc_*": {email: email}', "no model of the graph matches vsc_*"),
        ('vcs_User: {"*Phone": phone}', "no field matches *Phone"),
        ('"*": {email.work: email}', "no JSON or list field matches email"),
        ('"*": {typeDetail: hash}', "no field matches typeDetail"),
        ('"*": {name: name}', "A wildcard matches vcs_Repository.name: list it by name"),
        ('"v*": {email: email}\n"*r": {email: keep}', "vcs_User.email has another mask"),
        ("*: {email: email}", "Quote text with & or *"),
    ],
)
def test_a_wildcard_that_cannot_work_is_refused(mask, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        mask_file(mask)


def test_a_mask_has_the_fingerprint_that_saved_states_hold():
    mask = "vcs_User: {uid: hash, email: email, name: name}\nvcs_PullRequest: {state.a?: null}"
    assert mask_file(mask).fingerprint == "aeacd41533bfdb3cb731b54ea6c8e760"
