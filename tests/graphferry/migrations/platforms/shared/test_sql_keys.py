"""The keys of the relational platforms, checked without connecting."""

import pytest

from graph_core import secrets
from graph_core.errors import ConfigError
from graphferry.migrations.job import job_file
from tests.support.migrations import as_role

PLACE = {"platform": "postgres", "server": "127.0.0.1", "table": "t"}


def checked(role="source", **keys):
    ends = {"source": PLACE, "destination": PLACE} | {role: PLACE | keys}
    return getattr(job_file.check({"migrations": [ends]}, "job").migrations[0], role)


@pytest.mark.parametrize(
    ("platform", "url", "expected"),
    [
        ("postgres", "postgresql://[::1]:6/d?user=u&password=p%26ss+w&sslmode=require", "::1:6/d"),
        ("mysql", "mariadb://h/d?user=u&password=p%26ss%20w&useSSL=true", "h:3306/d"),
        ("mssql", "sqlserver://h:6;databaseName=d;user=u;password={p&ss w};encrypt=true", "h:6/d"),
        ("mssql", "jtds:sqlserver://h/d;user=u;password=p&ss w;ssl=require", "h:1433/d"),
        ("oracle", 'oracle:thin:u/"p&ss w"@tcps://h:6/d.example', "h:6/d.example"),
        (
            "teradata",
            "teradata://h/DATABASE=d,USER=u,PASSWORD='p&ss w',SSLMODE=REQUIRE",
            "h:1025/d",
        ),
    ],
)
def test_a_url_gives_the_keys_and_hides_its_password(platform, url, expected):
    found = checked(platform=platform, url=f"jdbc:{url}")
    assert (found.address, found.login, found.plain_password) == (expected, "u", "p&ss w")
    assert found.sslenabled
    assert "p&ss" not in secrets.scrub("p&ss w") + repr(found)


def test_more_forms_of_url():
    assert checked(platform="oracle", url="jdbc:oracle:thin:@h:1521:ORCL").sid == "ORCL"
    assert checked(platform="mssql", url="jdbc:jtds:sqlserver://h;domain=D").iswindowsauthenticated
    assert not checked(url="jdbc:postgresql://h/d?ssl=false").sslenabled


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"url": "jdbc:mysql://h/d?password=private"}, "must be this platform's JDBC URL"),
        ({"url": "jdbc:postgresql://a,b/d"}, "one host"),
        ({"url": "jdbc:postgresql://h/d?options=private"}, "property options is not supported"),
        (
            {"platform": "mssql", "url": "jdbc:sqlserver://h;trustServerCertificate=true"},
            "sslcafile",
        ),
        ({"server": ""}, "server or url is required"),
        ({"table": ""}, "table is required"),
        ({"table": "select * from t"}, "in brackets"),
        ({"role": "destination", "table": "(select 1) x"}, "must be a name"),
        ({"role": "destination", "savemode": "overwrit"}, "Did you mean Overwrite"),
        ({"primarykey": "id"}, "needs lowerBound"),
        ({"lowerbound": "1"}, "Did you mean lowerBound"),
        ({"iswindowsauthenticated": "true"}, "for mssql and teradata"),
        ({"jdbcoptions": {"fechsize": 1}}, "Did you mean fetchsize"),
        ({"jdbcoptions": {"customSchema": "a int"}}, "cast the columns"),
        ({"jdbcoptions": {"cascadeTruncate": True}}, "other tables"),
        ({"table": '(select inlineexprforjdbc{{"sqll": "select 1"}}) x'}, "Did you mean sql"),
    ],
)
def test_a_bad_key_is_refused_with_its_reason(keys, reason):
    with pytest.raises(ConfigError, match=reason) as caught:
        checked(**keys)
    assert "private" not in str(caught.value)


@pytest.mark.parametrize("role", ["source", "destination"])
@pytest.mark.parametrize("platform", ["postgres", "mysql", "mssql", "oracle", "teradata"])
def test_variables_and_other_databases_keys_pass_a_check(platform, role):
    names = "url port table sslenabled primarykey lowerBound upperBound numPartitions domain"
    keys = dict.fromkeys(names.split(), "${NOT_SET}") | {"server": "", "savemode": "append"}
    options = {"fetchsize": "${NOT_SET}", "rewriteBatchedStatements": True, "logging_level": "INFO"}
    keys |= {"isWindowsAuthenticated": "false", "typeforteradata": "DEFAULT", "vaultenv": "dev"}
    keys = as_role(role, keys | {"platform": platform})
    assert checked(role, jdbcoptions=options, **keys).vaultenv == "dev"
