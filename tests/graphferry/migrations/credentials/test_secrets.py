# ruff: noqa: F811
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4

import pytest

from graph_core import secrets
from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.credentials import stores
from graphferry.migrations.credentials import vault as vault_module
from graphferry.migrations.credentials.login import Login
from graphferry.migrations.job import job_file
from graphferry.migrations.platform_api import PlatformConfig
from tests.support.aws import aws, aws_server, no_stores  # noqa: F401
from tests.support.migrations import memory, migrate
from tests.support.postgres_server import PASSWORD, postgres  # noqa: F401
from tests.support.vault_server import vault  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_stores")
AWS = "aws_secrets_manager"


class Database(Login):
    IGNORED = PlatformConfig.IGNORED | {"fetchsize"}
    server: str = "db.example"

    @property
    def location(self):
        return self.server

    secret_host = location


@pytest.fixture(autouse=True)
def new_run(monkeypatch):
    stores.forget()
    monkeypatch.setattr(vault_module, "BACKOFF_SECONDS", 0)


def who(**keys):
    found = Database.parse({"platform": "db"} | keys, "job").with_secrets()
    return found.login, found.plain_password


def inline(**keys):
    return f"inlinesecret{{{json.dumps(keys)}}}"


def job_with(text):
    ends = {"source": memory([], alias=text), "destination": memory([])}
    return job_file.as_document(ends, "job")


def filled(text):
    return job_file.load(job_with(text), "job", str).migrations[0].source.alias


def store(aws, name, value):
    kind = "SecretBinary" if isinstance(value, bytes) else "SecretString"
    text = json.dumps(value) if isinstance(value, dict) else value
    return aws.client("secretsmanager").create_secret(Name=name, **{kind: text})["ARN"]


@pytest.fixture
def scripted(monkeypatch):
    """A stand-in for Vault, for what a real one will not do on request."""
    script, seen = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers))
            self.send_response(script.pop(0) if script else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b'{"data": {"password": "scripted-pw"}}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("VAULT_ADDR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("VAULT_TOKEN", "scripted-token\n")
        monkeypatch.setenv("VAULT_PATH_PREFIX", "/kv/jobs/")
        yield script, seen
        server.shutdown()


def test_a_consul_name_is_looked_up_by_its_service(scripted):
    assert who(login="ada", server="db.service.east-1.consul") == ("ada", "scripted-pw")
    assert scripted[1][-1][0].endswith("/jobs/db/ada")


def test_a_login_with_no_sign_of_a_store_connects_without_a_password():
    assert who(login="ada") == ("ada", None)
    assert who(awsenv="dev") == ("", None)
    assert who(login="ada", awsenv="dev") == ("ada", None)
    assert who(login="ada", password="given-pw", vaultenv="dev") == ("ada", "given-pw")


@pytest.mark.parametrize(
    ("keys", "variables"),
    [
        ({"vaultenv": "dev"}, "VAULT_ADDR and VAULT_PATH_PREFIX"),
        ({"secretstore": "Vault"}, "VAULT_ADDR and VAULT_PATH_PREFIX"),
        ({"secret_store": AWS}, "SECRETS_MANAGER_PREFIX"),
    ],
)
def test_a_store_that_is_not_configured_names_its_variables(keys, variables):
    with pytest.raises(ConfigError, match=f"Set {variables},"):
        who(login="ada", **keys)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"secretstore": "valt", "login": "a"}, "Did you mean vault"),
        ({"secretstore": AWS}, "needs login or secret_name"),
        ({"secret_key_name": "k"}, "needs secret_name"),
    ],
)
def test_keys_that_name_no_secret_are_refused(keys, reason):
    with pytest.raises(ConfigError, match=reason):
        who(**keys)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("inlinesecret{{hunter2-typed-here}}", "malformed"),
        (inline(secretstore="vault"), "secretname is required"),
        (inline(secretname="n", secretkey="k"), "Did you mean secretkeyname"),
        (inline(secretname="n", secretstore="safe"), "safe is not supported"),
    ],
)
def test_a_malformed_inline_secret_fails_the_check(text, reason):
    with pytest.raises(ConfigError, match=reason) as caught:
        job_file.check(job_with(text), "job")
    assert "hunter2" not in str(caught.value)


def test_a_check_fetches_nothing(aws):
    assert job_file.check(job_with(inline(secretstore=AWS, secretname="${UNSET_NAME}")), "job")
    assert aws.calls == []


def test_secrets_manager_gives_the_user_and_password_of_a_login(aws, monkeypatch):
    monkeypatch.setenv("SECRETS_MANAGER_PREFIX", "/jobs/")
    store(aws, "/jobs/db.example/ada", {"username": "ada_7", "password": "sm-login-pw"})
    assert who(login="ada", secretstore=AWS) == ("ada_7", "sm-login-pw")
    assert secrets.scrub("ada_7 sm-login-pw") == "ada_7 ****"


def test_a_named_secret_sets_the_password(aws, monkeypatch):
    store(aws, "whole", 'sm "whole" pw')
    arn = store(aws, "fields", b'{"pin": 12345678901234567890.10}')
    keys = {"login": "ada", "secretstore": AWS}
    assert who(**keys, password="old-pw", secret_name="whole") == ("ada", 'sm "whole" pw')
    monkeypatch.delenv("AWS_REGION")
    assert who(**keys, secret_name=arn, secret_key_name="pin")[1] == "12345678901234567890.10"
    with pytest.raises(ConfigError, match="Set AWS_REGION"):
        who(**keys, secret_name="fields")


def test_each_run_fetches_a_secret_once(aws):
    store(aws, "db", {"user": "inline-user", "pw": "${NOT_A_VARIABLE}"})
    text = ":".join(
        inline(secretstore=AWS, secretname="db", secretkeyname=k) for k in ("user", "pw")
    )
    assert filled(text) == "inline-user:${NOT_A_VARIABLE}"
    assert len(aws.asked("GetSecretValue")) == 1
    changed = json.dumps({"user": "rotated-user", "pw": "rotated-pw"})
    aws.client("secretsmanager").put_secret_value(SecretId="db", SecretString=changed)
    assert filled(text) == "rotated-user:rotated-pw"
    assert secrets.scrub("rotated-pw") == "****"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ('{"pw": "unquoted-pw', "is not a JSON object"),
        ({"other": "unquoted-pw"}, "has no field pw"),
        (b"\xffunquoted-pw", "is not text"),
        (None, "Cannot read db from AWS Secrets Manager.*ResourceNotFound"),
    ],
)
def test_an_error_names_the_secret_and_never_quotes_it(aws, value, reason):
    if value:
        store(aws, "db", value)
    with pytest.raises(GraphferryError, match=reason) as caught:
        filled(inline(secretstore=AWS, secretname="db", secretkeyname="pw"))
    assert "unquoted" not in str(caught.value)


def test_vault_is_asked_again_after_a_passing_fault(scripted, monkeypatch):
    script, seen = scripted
    script += [503, 429]
    monkeypatch.setenv("VAULT_NAMESPACE", "data/team")
    assert who(login="a b?#%2e") == ("a b?#%2e", "scripted-pw")
    path, headers = seen[-1]
    assert path == "/v1/kv/jobs/db.example/a%20b%3F%23%252e"
    assert (headers["X-Vault-Namespace"], headers["X-Vault-Token"]) == (
        "data/team",
        "scripted-token",
    )


@pytest.mark.parametrize(
    ("statuses", "reason"), [([503] * 4, "VaultDown"), ([403], "Forbidden"), ([307], "redirects")]
)
def test_a_lasting_fault_or_a_redirect_is_an_error(scripted, statuses, reason):
    script, seen = scripted
    script += statuses
    with pytest.raises(GraphferryError, match=f"read kv/jobs/db.example/ada from Vault .*{reason}"):
        who(login="ada")
    assert len(seen) == len(statuses)


@pytest.mark.parametrize("keys", [{"login": "../root"}, {"server": ".."}, {"secret_name": "/"}])
def test_a_job_cannot_climb_out_of_the_prefix(scripted, keys):
    with pytest.raises(ConfigError, match="outside VAULT_PATH_PREFIX"):
        who(**{"login": "ada"} | keys)
    assert scripted[1] == []


def test_only_a_listed_name_replaces_vaultenv(scripted, monkeypatch):
    seen = scripted[1]
    monkeypatch.setenv("VAULT_ADDR", f"{os.environ['VAULT_ADDR']}/VAULTENV")
    for keys in ({}, {"vaultenv": "qa"}, {"awsenv": "dev/"}):
        with pytest.raises(ConfigError, match="one of dev, test, stage, prod"):
            who(login="ada", **keys)
    assert seen == []
    monkeypatch.setenv("VAULT_ENVS", "qa, live")
    who(login="ada", vaultenv="qa", awsenv="live")
    who(login="ada", awsenv="live")
    assert [path.split("/")[1] for path, _ in seen] == ["qa", "qa", "live", "live"]


@pytest.mark.outside
def test_vault_gives_a_login_from_either_kv_version(vault):
    vault.put("db.example/ada lovelace", username="ada_2", password="stale-pw")
    vault.put("db.example/ada lovelace", username="ada_2", password="kv2-pw é")
    assert who(login="ada lovelace") == ("ada_2", "kv2-pw é")
    vault.admin.write_data(f"old/kv/{vault.folder}/db.example/ada", data={"password": "kv1-pw"})
    vault.set(PATH_PREFIX=f"old/kv/{vault.folder}")
    assert who(login="ada", vaultenv="dev") == ("ada", "kv1-pw")


@pytest.mark.outside
def test_vault_serves_inline_secrets(vault):
    vault.put("one", token="only-field")
    vault.put("api/two", user="first-field", key="second-field")
    assert filled(inline(secretstore="vault", secretname="one")) == "only-field"
    assert filled(inline(secretname="api/two", secretkeyname="key")) == "second-field"
    assert filled(inline(secretname=f"/secret/{vault.folder}/one")) == "only-field"
    with pytest.raises(ConfigError, match="has 2 fields"):
        filled(inline(secretname="api/two"))


@pytest.mark.outside
@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({}, "db.example/ada from Vault at .*: there is nothing at that path"),
        ({"PATH_PREFIX": "secret/others"}, "permission denied"),
        ({"TOKEN": "wrong-token"}, "permission denied"),
        ({"TOKEN": ""}, "Set VAULT_TOKEN, or"),
        ({"CACERT": "", "SKIP_VERIFY": "true"}, "set VAULT_CACERT"),
    ],
)
def test_vault_says_why_it_gives_nothing(vault, settings, reason):
    vault.set(**settings)
    with pytest.raises(GraphferryError, match=reason):
        who(login="ada")


@pytest.mark.outside
def test_approle_logs_in_to_vault_and_again_when_the_token_has_expired(vault):
    vault.put("db.example/ada", password="approle-pw")
    mount, roles = uuid4().hex, vault.admin.auth.approle
    vault.admin.sys.enable_auth_method("approle", path=mount)
    roles.create_or_update_approle("jobs", token_policies=["jobs"], token_ttl=3, mount_point=mount)
    role = roles.read_role_id("jobs", mount_point=mount)["data"]["role_id"]
    vault.set(TOKEN="", AUTH_PATH=mount, ROLE_ID=role, SECRET_ID="wrong-id")
    with pytest.raises(GraphferryError, match=r"log in to Vault.*invalid role or secret ID"):
        who(login="ada")
    vault.set(SECRET_ID=roles.generate_secret_id("jobs", mount_point=mount)["data"]["secret_id"])
    assert who(login="ada") == ("ada", "approle-pw")
    vault.put("db.example/bob", password="later-pw")
    time.sleep(3.2)
    assert who(login="bob") == ("bob", "later-pw")


@pytest.mark.outside
def test_an_aws_identity_logs_in_to_vault(aws, vault):
    vault.put("db.example/ada", password="iam-login-pw")
    mount = uuid4().hex
    vault.admin.sys.enable_auth_method("aws", path=mount)
    endpoints = {"endpoint": aws.url, "iam_endpoint": aws.url, "sts_endpoint": aws.url}
    keys = {"access_key": "dummy", "secret_key": "dummy", "sts_region": "us-east-1"}
    header = {"iam_server_id_header_value": "vault.example"}
    vault.admin.write_data(f"auth/{mount}/config/client", data=endpoints | keys | header)
    role = {"auth_type": "iam", "resolve_aws_unique_ids": False, "token_policies": "jobs"}
    role["bound_iam_principal_arn"] = "arn:aws:iam::123456789012:user/moto"
    vault.admin.write_data(f"auth/{mount}/role/loader", data=role)
    vault.set(TOKEN="", AUTH_PATH=mount, AWS_ROLE="loader", AWS_HEADER_VALUE="vault.example")
    assert who(login="ada") == ("ada", "iam-login-pw")


@pytest.mark.outside
def test_a_job_logs_in_to_postgres_with_a_password_from_vault(vault, postgres):
    keys = postgres.keys(login="loader", password=None, awsenv="dev")
    vault.put("127.0.0.1/loader", username="postgres", password="not-the-password")
    error = migrate(memory([{"id": 1}]), keys, fails=True).error
    assert "password authentication failed" in error
    assert "not-the-password" not in error
    vault.put("127.0.0.1/loader", username="postgres", password=PASSWORD)
    migrate(memory([{"id": 1}]), keys)
    assert postgres.sql(f"select id from {keys['table']}") == [(1,)]
