from types import SimpleNamespace

import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import ConfigError
from tests.support.hasura.copying import command, copy, mirror
from tests.support.hasura.samples import chinook, random_rows
from tests.support.hasura.server import SECRET
from tests.support.hasura.tables import table
from tests.support.programs import read, write

TABLES = [table("tag", "name", name="text")]


def with_settings(server, **settings):
    return SimpleNamespace(endpoint=server.endpoint | settings)


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        ("wrong-secret", "key was refused"),
        (None, "needs its admin secret"),
        ("", "needs its admin"),
    ],
)
def test_a_wrong_or_missing_secret_is_named(hasura, secret, message):
    with pytest.raises(ConfigError, match=message):
        read(with_settings(hasura(TABLES), hasura_admin_secret=secret))


def test_a_faros_key_is_not_sent_to_hasura(hasura):
    server = hasura(TABLES)
    read(with_settings(server, api_key="faros-key-123", api_url=server.url))
    assert server.requests
    assert not any("faros-key" in str(headers) for _, headers, _ in server.requests)


def test_hasuras_keys_imply_its_edition_unless_faros_has_a_key_too():
    settings = {"hasura_url": "http://127.0.0.1:9", "hasura_admin_secret": SECRET}
    assert Endpoint.parse(settings).address == "hasura+http://127.0.0.1:9"
    with pytest.raises(ConfigError, match="both Faros and Hasura"):
        Endpoint.parse(settings | {"api_key": "faros-key-123"})


def test_an_address_that_is_not_hasuras_is_named(hasura):
    server = hasura(TABLES)
    with pytest.raises(ConfigError, match="not the address of Hasura"):
        read(with_settings(server, hasura_url=f"{server.url}/console"))


def test_with_the_metadata_api_off_it_can_be_read_but_not_written(hasura):
    locked = hasura(chinook(), has_metadata_api=False).seed(**random_rows(chinook(), 5))
    copy(locked, target := hasura(chinook()), page_size=2)
    assert target.dump() == locked.dump()
    with pytest.raises(ConfigError, match="Artist can only be read"):
        write(locked, {"Artist": {"ArtistId": 1, "Name": "x"}})


def test_with_the_metadata_api_off_only_the_secret_proves_that_all_is_shown(hasura):
    with pytest.raises(ConfigError, match="Set HASURA_ADMIN_SECRET"):
        read(hasura(TABLES, has_metadata_api=False, secret=None))


SECURED = """create table doc (id int primary key); insert into doc values (1), (2);
alter table doc enable row level security, force row level security;
create policy few on doc using ({})"""


@pytest.mark.parametrize("shown", ["id = 1", "false"])
def test_a_table_whose_rows_security_may_hide_is_refused_at_either_end(hasura, shown):
    hiding, whole = hasura(SECURED.format(shown)), hasura(SECURED.format("true"))
    for ends in (hiding, whole), (whole, hiding):
        with pytest.raises(ConfigError, match="Row-level security may hide rows of doc"):
            mirror(*ends)
    assert len(read(whole).records) == 2


def test_no_deletion_cascades_into_rows_that_security_hides(hasura):
    target = hasura(
        """create table t (id int primary key); insert into t values (1);
        create table note (t int references t on delete cascade); insert into note values (1);
        alter table note enable row level security, force row level security""",
        settings={"note": None},
    )
    with pytest.raises(ConfigError, match="may hide rows of note"):
        write(target, {"t__Deletion": {"where": {"id": 1}}})


@pytest.mark.parametrize(
    ("revoked", "message"),
    [("update on z_id_seq", "UPDATE on the sequence z_id_seq"), ("insert on z", "UPDATE on z")],
)
def test_a_missing_right_is_named_before_the_first_write(pair, revoked, message):
    tables = "create table a (id int primary key); create table z (id serial primary key)"
    rows = "insert into a values (1); insert into z values (1)"
    source, target = pair(tables, rows, f"revoke {revoked} from hasura")
    assert message in command("copy", source, target, expect=1)
    assert target.dump() == {}
