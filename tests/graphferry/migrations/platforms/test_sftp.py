import json
from pathlib import Path
from random import Random

import paramiko
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graph_core.errors import ConfigError
from graphferry.migrations.platform_api import RetryableError
from graphferry.migrations.rows import scan_of
from tests.support.migrations import AWKWARD, end, memory, migrate, spread_write, table_of
from tests.support.servers import free_port
from tests.support.sftp_server import FILE_LIMIT_BYTES, PASSPHRASE, PASSWORD, sftp  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.outside

OLD, NEW = [{"id": 1}], [{"id": 2}]


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def held(keys):
    """The rows of the file, which must be alone in its folder."""
    path = Path(keys["path"])
    assert list(path.parent.iterdir()) == [path]
    return list(map(json.loads, path.read_text().splitlines()))


def refusal(keys):
    return migrate(memory(NEW), keys, fails=True).error


@pytest.mark.parametrize("login", ["ferry", "plain"])
def test_a_path_names_one_file_which_each_run_replaces(sftp, login):
    migrate(memory(OLD), keys := sftp.file("json", login=login))
    migrate(memory(NEW, then_raise=OSError("gone")), keys, fails=True)
    assert "The path exists" in refusal(keys | {"savemode": "ErrorIfExists"})
    assert held(keys) == OLD
    migrate(memory(NEW), keys, verifymigration=True)
    migrate(keys, keys)
    assert held(keys) == NEW


def test_a_file_that_a_killed_run_had_put_aside_comes_back(sftp, monkeypatch):
    migrate(memory(OLD), keys := sftp.file("json", login="plain"))
    rename = paramiko.SFTPClient.rename

    def dying(client, old, new):
        rename(client, old, new)
        raise EOFError

    with monkeypatch.context() as patch:
        patch.setattr(paramiko.SFTPClient, "rename", dying)
        refusal(keys)
    assert not Path(keys["path"]).exists()
    assert table_of(keys).to_pylist() == held(keys) == OLD


def test_a_cluster_writes_one_file_too(sftp):
    spread_write(keys := sftp.file("parquet"))
    assert pq.read_table(keys["path"]) == AWKWARD


def test_a_file_and_a_folder_are_not_mistaken_for_each_other(sftp):
    migrate(memory(OLD), keys := sftp.folder("json"))
    assert "end it with a slash" in refusal(keys | {"path": keys["path"].rstrip("/")})
    assert "compression" in refusal(keys | {"path": f"{keys['path']}a.json.gz"})
    with pytest.raises(ConfigError, match="End the path with a slash"):
        migrate(memory(OLD), sftp.file(savemode="Append"))


def test_a_relative_path_starts_at_the_home_which_is_never_emptied(sftp):
    absolute = sftp.folder("json", savemode="Overwrite")
    name = Path(absolute["path"]).name
    migrate(memory(OLD), absolute | {"path": f"{name}/k=1/a.json"})
    assert table_of(absolute).to_pylist() == [{"id": 1, "k": 1}]
    inside = absolute | {"path": f"~/{name}/k=1"}
    assert "would remove the source" in migrate(inside, absolute, fails=True).error
    assert "does not empty" in refusal(absolute | {"path": "./"})
    assert len({end("source", absolute | {"path": p}).location for p in ("a", "./a/", "~/a")}) == 1


def test_a_file_of_several_blocks_arrives_and_comes_back(sftp):
    random = Random(1)
    table = pa.table({"id": range(100), "data": [random.randbytes(100_000) for _ in range(100)]})
    migrate(memory(table), keys := sftp.file("parquet"))
    assert pq.read_table(keys["path"]) == table == table_of(keys)


def test_a_disk_that_fills_at_the_last_bytes_fails_the_write(sftp):
    migrate(memory(OLD), keys := sftp.file("json"))
    source = memory([{"id": "x" * (FILE_LIMIT_BYTES // 40)}] * 40)
    assert "disk may be full" in migrate(source, keys, fails=True).error
    assert held(keys) == OLD


def test_a_key_with_a_passphrase_logs_in(sftp):
    keys = sftp.file("json", password="", pemfilepath=str(sftp.files / "user"))
    assert "pemPassphrase" in refusal(keys)
    assert "pemPassphrase" in refusal(keys | {"sparkoptions": {"pemPassphrase": "wrong-phrase"}})
    migrate(memory(OLD), keys | {"sparkoptions": {"pemPassphrase": PASSPHRASE}})
    assert held(keys) == OLD


def test_a_wrong_password_is_not_tried_again(sftp):
    keys = sftp.file(password=f"{PASSWORD}-wrong")
    result = migrate(memory(OLD), keys, fails=True, no_of_retries=2)
    assert (result.attempts, "refused the password" in result.error) == (1, True)


def test_a_server_that_is_down_is_worth_another_attempt(sftp):
    with pytest.raises(RetryableError):
        scan_of(end("source", sftp.file(port=free_port())))


def test_an_unknown_or_changed_host_key_is_refused_with_its_fingerprint(sftp, tmp_path):
    assert f'add "hostkey": "{sftp.fingerprint}"' in refusal(sftp.file(hostkey=""))
    name, other = f"[127.0.0.1]:{sftp.port}", (sftp.files / "user.pub").read_text()
    (tmp_path / "changed").write_text(f"{name} {other}")
    pins = [{"hostkey": "SHA256:other"}, {"hostkey": other}]
    for pin in [*pins, {"hostkey": "", "knownhosts": str(tmp_path / "changed")}]:
        assert f"{sftp.fingerprint}, is not the one in" in refusal(sftp.file(**pin))
    own = (sftp.files / "host.pub").read_text()
    (tmp_path / "revoked").write_text(f"{name} {own}@revoked * {own}")
    assert "is not in" in refusal(sftp.file(hostkey="", knownhosts=str(tmp_path / "revoked")))


def test_any_of_the_servers_keys_may_be_known(sftp, tmp_path):
    key = (sftp.files / "host2.pub").read_text()
    migrate(memory(OLD), sftp.file("json", hostkey=key))
    hashed = paramiko.HostKeys.hash_host(f"[127.0.0.1]:{sftp.port}")
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/known_hosts").write_text(f"# mine\n@cert-authority * {key}\n{hashed} {key}")
    migrate(memory(OLD), keys := sftp.file("json", hostkey=""))
    assert held(keys) == OLD
