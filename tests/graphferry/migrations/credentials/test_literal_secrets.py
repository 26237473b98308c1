from importlib import import_module
from typing import get_args

import pytest
from pydantic import BaseModel, SecretStr

from graph_core.errors import ConfigError
from graphferry.migrations import platforms
from graphferry.migrations.credentials import find_literals
from graphferry.migrations.job import job_file
from graphferry.migrations.job.model import Job

SPELT = [
    {"password": "SECRET"},
    {"keystorepassword": "SECRET"},
    {"awssecretaccesskey": "SECRET"},
    {"options": {"sfPassword": "SECRET"}},
    {"esoptions": {"es.net.http.auth.pass": "SECRET"}},
    {"esoptions": {"es.net.http.header.Authorization": "Bearer SECRET"}},
    {"sparkoptions": {"kafka.sasl.jaas.config": 'Plain required username="u" password="SECRET";'}},
    {"sparkoptions": {"basic.auth.user.info": "SECRET"}},
    {"properties": {"fs.s3a.secret.key": "SECRET"}},
    {"headers": {"X-Gate": "SECRET"}},
    {"headers": {"Comment-Gate": "Pass SECRET", "X-Hasura-Role": "reader"}},
    {"headers": {"Cookie": "a=SECRET; b=${OTHER}"}},
    {"headers": "SECRET"},
    {"ca_file": "-----BEGIN EC PRIVATE KEY-----\nSECRET\n-----END EC PRIVATE KEY-----"},
    {"url": "postgresql://ada:SECRET@db/x"},
    {"cluster": "ada:SECRET@db:27017"},
    {"url": "jdbc:postgresql://db:5432/x?user=ada@corp&password=SECRET&ssl=true"},
    {"url": "jdbc:sqlserver://db:1433;user=ada@corp;password=SECRET;encrypt=true"},
    {"url": "jdbc:teradata://db/USER=ada,PASSWORD=SECRET"},
    {"url": "jdbc:oracle:thin:ada/SECRET@db:1521/x"},
    {"sparksubmitparams": "--conf spark.db.password=SECRET --num-executors 2"},
    {"pre_migrate_commands": [{"shell": "curl -u ada:SECRET http://es:9200/x"}]},
    {"pre_migrate_commands": [{"shell": "curl -suada:SECRET http://es:9200/x"}]},
    {"pre_migrate_commands": [{"shell": "curl --user='ada:SECRET' http://es:9200/x"}]},
    {"pre_migrate_commands": [{"shell": "curl -H 'Authorization: ApiKey SECRET' http://es/x"}]},
    {"pre_migrate_command": "curl -X PUT 'ada:SECRET@es:9200/x'"},
    {"pre_migrate_command": "curl -u 'Ada L:SECRET' es:9200/x"},
    {"pre_migrate_command": "curl -X DELETE https://ada:SECRET@es:9200/x"},
    {"pre_migrate_command": "create role ada login password 'SECRET'"},
]
HOLDERS = dict.fromkeys(("url", "proxy_url", "shell"), "x://ada:hunter2@host") | {
    "kafka.sasl.jaas.config": 'password=";hunter2"'
}
"""Fields that are hidden whole, since they may have a secret inside."""


def put(value, secret):
    if isinstance(value, dict):
        return {key: put(member, secret) for key, member in value.items()}
    if isinstance(value, list):
        return [put(item, secret) for item in value]
    return value.replace("SECRET", secret)


@pytest.mark.parametrize("keys", SPELT, ids=str)
def test_a_secret_is_refused_unless_it_is_filled_in_at_run_time(keys):
    for secret in ("hunter2", "hunter2${PART}", "$${hunter2}", "inlineexpr{{hunter2}}"):
        with pytest.raises(ConfigError, match=rf"source\.{next(iter(keys))}.*inlinesecret") as e:
            find_literals.refuse({"source": put(keys, secret)}, "job")
        assert "hunter2" not in str(e.value)
    for secret in ("${PASSWORD}", 'inlinesecret{{"secretname": "n"}}'):
        find_literals.refuse({"source": put(keys, secret)}, "job")


@pytest.mark.parametrize(
    "keys",
    [{"password": 1234}, {"url": f"x://a:{'b' * 999}@db"}, {"url": "jdbc:sqlserver://db;pwd={;x}"}],
)
def test_an_oddly_written_secret_is_found(keys):
    with pytest.raises(ConfigError):
        find_literals.refuse(keys, "job")


def test_what_only_looks_like_a_secret_passes():
    job = {
        "comment_password": "Leave the password out: password=… is refused. ${ {{",
        "password": "",
        "secret_name": "db",
        "secret_key_name": "password",
        "secretstore": "vault",
        "EMR.secret@javax.jdo.option.ConnectionPassword": "arn:aws:secretsmanager:r:1:secret:db",
        "primarykey": "token",
        "table": "(select * from a join b on a.token=b.token where password = 'x') t",
        "mappings": [{"source": "password"}],
        "shell": "curl -X PUT -H 'Content-Type: application/json' http://es:9200/a@b",
        "es.query": "email:ada@example.com",
        "useremailaddress": "ada@example.com",
    }
    assert find_literals.refuse(job, "job") is None


def secret_fields(kind, key=None):
    if kind is SecretStr:
        yield key
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            spellings = [k for k, to in getattr(kind, "ALIASES", {}).items() if to == name]
            for spelling in (field.alias or name, *spellings):
                yield from secret_fields(field.annotation, spelling)
    else:
        for argument in get_args(kind):
            yield from secret_fields(argument, key)


@pytest.mark.parametrize("name", [name for name in platforms.registered() if name != "memory"])
def test_every_password_field_is_known(name):
    module = import_module(f"{platforms.__name__}.{name}")
    models = [Job, getattr(module, "SOURCE", None), getattr(module, "DESTINATION", None)]
    for key in {key for model in models for key in secret_fields(model)}:
        with pytest.raises(ConfigError):
            find_literals.refuse({key: HOLDERS.get(key, "hunter2")}, key)


def test_only_a_job_of_the_service_is_held_to_this(monkeypatch):
    document = {"jsoninputfile": {"s3path": "a/b", "awssecretaccesskey": "hunter2"}}
    assert job_file.check(document, "job") is None
    monkeypatch.setenv("GRAPHFERRY_ALLOWED_VARIABLES", "")
    with pytest.raises(ConfigError, match=r"jsoninputfile\.awssecretaccesskey"):
        job_file.check(document, "job")
