"""Each end's headers and CA file, through a gateway that demands both."""

import ssl
from contextlib import closing
from pathlib import Path

import pytest

import graphferry
from graph_core.config import headers
from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import ConfigError, GraphferryError
from graphferry.runner import from_dotted, own_spec
from tests.support.certificates import private_ca
from tests.support.gateway import Gateway
from tests.support.graphs import KEY
from tests.support.hasura.roles import token
from tests.support.hasura.server import SECRET, serve
from tests.support.v1 import sample
from tests.support.v1.server import V1Server

ANN = {"source": "Git", "uid": "ann"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("FAROS_API_KEY", KEY)
    monkeypatch.setenv("HASURA_ADMIN_SECRET", SECRET)


@pytest.fixture
def gate(stack, src):
    return Gateway(stack, src.address)


def check(gate, **config):
    return graphferry.check(gate.address, src_config=gate.config | config)


def v2(request):
    src, dst = map(request.getfixturevalue, ("src", "dst"))
    src.insert("vcs_User", ANN)
    return src, dst


def v1(request):
    server = request.getfixturevalue("stack").enter_context(closing(V1Server()))
    return sample.fill(server.graph()), server.graph()


def hasura(request):
    stack, table = request.getfixturevalue("stack"), "create table t (id int primary key)"
    return serve(stack, f"{table}; insert into t values (1)"), serve(stack, table)


@pytest.mark.slow
@pytest.mark.parametrize("ends", [v2, v1, pytest.param(hasura, marks=pytest.mark.outside)])
def test_each_end_gets_its_own_headers_and_none_is_written_down(ends, request, stack, cli):
    src, dst = ends(request)
    one, other = Gateway(stack, src.address), Gateway(stack, dst.address)
    both = (one.address, other.address, *one.flags("src"), *other.flags("dst"))
    cli("diff", *both, expect=1)
    done = cli("copy", *both, "--verify", "--state", "state", "--report", "report.html", "--debug")
    cli("diff", src.address, dst.address)
    assert "OK" in cli("check", other.address, *other.flags("dst")).stdout
    written = str(done) + "".join(path.read_text() for path in Path().iterdir())
    for gate, stranger in (one, other), (other, one):
        assert gate.token not in written + "".join(map(str, stranger.seen))


@pytest.mark.slow
def test_state_outlives_a_renewed_token_but_not_a_change_of_tenant(src, dst, caplog):
    src.insert("vcs_User", ANN)

    def copy(**given):
        graphferry.copy(src.address, dst.address, state="state", src_config={"headers": given})

    copy(tenant="north", session="first-token")
    copy(Tenant="north", session="second-token")
    assert "read again" not in caplog.text
    copy(tenant="south", session="second-token")
    assert "everything is read again" in caplog.text


def test_a_jwt_counts_by_its_subject_and_roles():
    def digest(*roles, **claims):
        return headers.fingerprint({"authorization": token(*roles, **claims)})

    assert digest("a", sub="ann", exp=1) == digest("a", sub="ann", exp=2)
    assert len({digest("a", sub="ann"), digest("a", sub="bob"), digest("b", sub="ann")}) == 3


@pytest.mark.parametrize("name", ["x-hasura-org-key", "x-hasura-author-id", "x-hasura-assignee"])
def test_a_session_variable_counts_whatever_its_name(name):
    assert headers.fingerprint({name: "north"}) != headers.fingerprint({name: "south"})
    assert headers.fingerprint({"x-hasura-admin-secret": "renewed"}) is None


def test_a_server_that_quotes_a_header_does_not_reveal_it(gate):
    with pytest.raises(ConfigError, match=r"No entry with \*\*\*\*\.") as caught:
        check(gate, headers={"X-Gate": "Pass wrong-token-123"})
    assert "wrong-token" not in str(caught.value)


def test_headers_do_not_follow_a_redirect_to_another_host(gate, stack, dst):
    elsewhere = Gateway(stack, dst.address)
    gate.answer = 307, {"location": elsewhere.address}, b""
    with pytest.raises(ConfigError, match="nor is any header"):
        check(gate, ca_file=gate.ca_file.read_text() + elsewhere.ca_file.read_text())
    assert elsewhere.seen == []


def test_an_authorization_header_in_any_case_takes_the_place_of_the_key(gate, monkeypatch):
    given = gate.config["headers"] | {"AUTHORIZATION": KEY}
    monkeypatch.setenv("SRC_API_KEY", "another-key")
    check(gate, headers=given)
    monkeypatch.delenv("SRC_API_KEY")
    monkeypatch.delenv("FAROS_API_KEY")
    check(gate, headers=given)
    assert {tuple(seen.get_all("authorization")) for seen in gate.seen} == {(KEY,)}


def test_a_local_graph_is_sent_no_headers(src):
    assert graphferry.check(src.path, src_config={"headers": {"Authorization": "other"}}).models


@pytest.mark.parametrize("text", ["007", "1e5", "1.50", "true", "null", '{"a": 1}', "a=b; c=d"])
@pytest.mark.parametrize("side", ["source", "destination"])
def test_a_flags_value_is_sent_as_it_was_typed(side, text):
    config = from_dotted([("headers.X-One", text), ("headers", '{"b": "2"}')], own_spec(side))
    assert config.get("edition_configs", config) == {"headers": {"X-One": text, "b": "2"}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X-A": "s3cret\r\nX-B: 1"}, "x-a has a line break"),
        ({"X-A": "s3cret\u2028b"}, "x-a has a line break"),
        ({"X-A": "s3cret…"}, "not ASCII"),
        ({"X-A": " "}, "variable is empty"),
        ({"X-A": ["s3cret"]}, "must be text"),
        ({"X-A": "s3cret", "x-a": "other"}, "x-a is given twice"),
        ({"X-A: s3cret": "1"}, "a header's name has"),
        ({"Content-Length": "1"}, "sets content-length itself"),
        ("X-A: s3cret", "headers.NAME VALUE"),
    ],
)
def test_a_bad_header_is_named_without_its_value(gate, given, message):
    for attempt in (
        lambda: check(gate, headers=given),
        lambda: Endpoint.parse({"api_url": "http://127.0.0.1:9", "api_key": KEY, "headers": given}),
    ):
        with pytest.raises(ConfigError, match=message) as caught:
            attempt()
        assert "s3cret" not in str(caught.value)
    assert gate.seen == []


def test_airbyte_keeps_headers_secret_and_gives_them_as_text(gate):
    assert own_spec("source")["properties"]["headers"]["airbyte_secret"]
    url, _, graph = gate.address.partition("/graphs/")
    form = {"api_url": url, "graph": graph, "api_key": KEY}
    assert Endpoint.parse(form | {"headers": "", "ca_file": ""}) == Endpoint.parse(form)
    pasted = " ".join(gate.ca_file.read_text().split())
    form |= {"headers": f'{{"X-Gate": "Pass {gate.token}\\n"}}', "ca_file": pasted}
    endpoint = Endpoint.parse(form)
    endpoint.open().check()
    assert gate.token not in f"{endpoint!r} {endpoint.model_dump_json()}"


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem: pem.replace("\n", "\r\n").encode("utf-16"),
        lambda pem: f"# Főtanúsítvány\n{private_ca()[1].read_text()}\n{pem}".encode("utf-8-sig"),
        ssl.PEM_cert_to_DER_cert,
    ],
    ids=["UTF-16", "a bundle with a comment and a key", "DER"],
)
def test_a_ca_file_may_be_saved_in_any_usual_way(gate, saved, monkeypatch):
    Path("my ca.cer").write_bytes(saved(gate.ca_file.read_text()))
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert check(gate, ca_file="~/my ca.cer").models


@pytest.mark.parametrize(
    ("certificate", "ca_file", "message"),
    [
        ({}, None, "Cannot trust .* set ca_file"),
        ({}, "ca.pem", "Cannot trust .* set ca_file"),
        ({"address": "127.0.0.2"}, "own", "mismatch.* no ca_file makes up"),
        ({"days": -1}, "own", "expired.* clock.* ca_file"),
        ({}, "none.pem", "Cannot read ca_file none.pem: No such file"),
        ({}, __file__, "holds no valid certificate"),
    ],
)
def test_a_server_that_cannot_be_trusted_is_sent_nothing(
    stack, src, waits, certificate, ca_file, message
):
    gate = Gateway(stack, src.address, **certificate)
    private_ca()
    with pytest.raises(GraphferryError, match=message):
        check(gate, ca_file=gate.ca_file if ca_file == "own" else ca_file)
    assert gate.seen == waits == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--dst.headers.X-A", "${NOT_SET}"), "${NOT_SET} is used"),
        (("--src.headers.X-A", "@s3cret"), "Cannot read the file for headers.X-A."),
        (("--src.header.X-A", "1"), "Connection settings: there is no key header. Did you mean"),
    ],
)
def test_check_explains_a_mistyped_flag(src, cli, flags, message):
    assert message in cli("check", src.address, *flags, expect=1).stderr


def test_check_refuses_keys_for_both_ends(gate, cli):
    assert "one end" in cli("check", gate.address, "--dst", *gate.flags("src"), expect=2).stderr
