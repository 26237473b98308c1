import pytest

from graph_core.errors import ConfigError
from tests.support.comparing import totals
from tests.support.hasura.copying import copy
from tests.support.hasura.samples import COMMUNITY, chinook, random_rows
from tests.support.hasura.tables import table
from tests.support.programs import read, write

TABLES = [
    table("user", "login", login="text", origin="text", boss="text > user.login"),
    table("profile", "owner", owner="text > user.login"),
    table("photo", "id", id="int4", of="text > profile.owner"),
]
ROWS = {
    "user": [
        {"login": "ann", "origin": "Oslo", "boss": "bob"},
        {"login": "bob", "origin": "Lima", "boss": "ann"},
        {"login": "cyd", "origin": None, "boss": None},
    ],
    "profile": [{"owner": "ann"}, {"owner": "cyd"}],
    "photo": [{"id": 1, "of": "ann"}, {"id": 2, "of": "cyd"}, {"id": 3, "of": None}],
}
MASK_KEY = "a-long-enough-key-for-a-test-of-masks"


@pytest.fixture
def source(hasura):
    return hasura(TABLES).seed(**ROWS)


def test_a_subset_brings_the_parents_of_its_rows(source, hasura):
    copy(source, target := hasura(TABLES), reading={"subset": "photo: {id: {_in: [1, 3]}}"})
    assert target.rows("photo", "id") == [(1,), (3,)]
    assert target.rows("profile") == [{"owner": "ann"}]
    assert target.rows("user") == ROWS["user"][:2]


def test_a_subset_can_bring_their_children(source):
    found = read(source, subset="user: {login: {_eq: cyd}}", subset_referrers=True).records
    assert found == [
        {name: ROWS[name][n]} for name, n in (("user", 2), ("profile", 1), ("photo", 1))
    ]


def test_a_mask_follows_foreign_keys(source, hasura):
    target = hasura(TABLES)
    copy(source, target, mask="user: {login: hash, origin: name}", mask_key=MASK_KEY)
    assert [len(target.rows(name)) for name in ROWS] == [3, 2, 3]
    assert [word for word in ('"ann"', '"bob"', "Oslo") if word in str(target.dump())] == []


def test_a_foreign_key_cannot_have_another_mask_than_its_parent(source, hasura):
    target = hasura(TABLES)
    for mask in ("{user: {login: hash}, photo: {of: keep}}", "photo: {of: hash}"):
        with pytest.raises(ConfigError, match=r"photo\.of refers to profile\.owner"):
            copy(source, target, mask=mask, mask_key=MASK_KEY)
    copy(source, target, mask="{user: {login: hash}, photo: {of: null}}", mask_key=MASK_KEY)
    assert target.rows("photo", "of") == [(None,)] * 3


def test_a_subset_can_test_a_relationship(hasura):
    source = hasura(chinook()).seed(**random_rows(chinook(), 3))
    everything = read(source, models_filter=["Album"]).records
    artist = everything[0]["Album"]["ArtistId"]
    found = read(source, subset=f"Album: {{Artist: {{ArtistId: {{_eq: {artist}}}}}}}").records
    assert found[1:] == [data for data in everything if data["Album"]["ArtistId"] == artist]
    with pytest.raises(ConfigError, match="_is_null"):
        read(source, subset="Album: {Artist: {ArtistId: {_eq: null}}}")


def test_a_strict_mask_takes_origin_for_data(source, hasura):
    with pytest.raises(ConfigError, match=r"fields: user\.origin\."):
        copy(
            source,
            hasura(TABLES),
            mask="user: {login: hash}",
            mask_key=MASK_KEY,
            mask_strict=True,
        )


NOTES = [*COMMUNITY, table("note", "id", id="int4", about="text > vcs_Repository.id")]


@pytest.fixture
def noted(hasura):
    """A plain table that holds the id of a Faros model."""
    graph, ann = hasura(NOTES), {"source": "Git", "uid": "ann"}
    write(graph, {"vcs_Repository": [{"name": n, "organization": ann} for n in ("api", "web")]})
    write(graph, {"note": {"id": 1, "about": "Git|ann|api"}})
    return graph


def test_a_masked_key_does_not_survive_in_a_foreign_key_to_a_generated_id(noted, hasura):
    target, mask = hasura(NOTES), "vcs_Organization: {uid: hash}"
    with pytest.raises(ConfigError, match=r"note\.about .* may show vcs_Organization\.uid"):
        copy(noted, target, mask=mask, mask_key=MASK_KEY)
    copy(noted, target, mask=mask + "\nnote: {about: null}", mask_key=MASK_KEY)
    assert target.rows("note") == [{"id": 1, "about": None}]
    assert "|ann" not in str(target.dump())


def test_a_generated_id_is_kept_where_the_mask_leaves_its_key_alone(noted, hasura):
    copy(noted, target := hasura(NOTES), mask="vcs_Repository: {size: null}", mask_key=MASK_KEY)
    assert target.rows("note", "about") == [("Git|ann|api",)]


def test_a_mirror_spares_a_row_whose_id_a_plain_table_holds(noted, hasura):
    only = {"models_filter": ["vcs_Repository"]}
    messages = read(hasura(NOTES), overwrite=True, **only).messages
    assert write(noted, *messages, overwrite=True, mirror=True).code == 0
    assert noted.rows("vcs_Repository", "name") == [("api",)]


def test_a_time_with_no_zone_is_compared_by_value(hasura, tmp_path, monkeypatch):
    people = [table("person", "id", id="int4", born="timestamp")]
    source, target = (
        hasura(people).seed(person=[{"id": 1, "born": born}])
        for born in ("1984-05-06T07:08:09", "2000-01-01T00:00:00")
    )
    monkeypatch.setenv("GRAPHFERRY_MASK_KEY", MASK_KEY)
    for constant, different in (("2000-01-01", 0), ("2000-01-01 00:00:00.000001", 1), ("now", 1)):
        (mask := tmp_path / "mask.yaml").write_text(f"person: {{born: {{constant: {constant}}}}}")
        assert totals(source, target, "--mask", mask) == (0, 0, different)
