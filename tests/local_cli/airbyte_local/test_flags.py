import io
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from graph_core.airbyte.messages import log
from graph_core.errors import ConfigError
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.processes.connector import DESTINATION
from tests.support.programs import FAROS_SOURCE, ROOT, catalog, dst_flags, run, src_flags
from tests.support.toys import TOY, modes

SOURCE = ("--src", TOY, "--src-only")
PAIR = ("--src", TOY, "--dst", TOY)
INCREMENTAL, FULL = ("incremental", "append"), ("full_refresh", "overwrite")
ADA = {"source": "GitHub", "uid": "ada"}


def test_dotted_values_are_typed_by_the_spec(cli, monkeypatch):
    monkeypatch.setenv("PIN", "0042")
    values = {
        "name": "123",
        "count": "123",
        "login.pin": "${PIN}",
        "login": '{"kind": "pin"}',
        "other": '["a", null]',
        "quoted": '"12"',
        "pem": "-----BEGIN KEY-----",
        "literal": "@@$${PIN}",
        "empty": "",
    }
    done = cli(*SOURCE, *(word for key in values for word in (f"--src.{key}", values[key])))
    assert done.told["config"] == {
        "name": "123",
        "count": 123,
        "login": {"kind": "pin", "pin": "0042"},
        "other": ["a", None],
        "quoted": "12",
        "pem": "-----BEGIN KEY-----",
        "literal": "@${PIN}",
        "empty": "",
    }


def test_a_graph_named_123_is_looked_for_by_that_name(cli, src):
    done = cli(*src_flags(replace(src, name="123")), "--src-only", expect=1)
    assert re.search(r"graph.*123", done.stderr)
    assert "string" not in done.stderr


@pytest.mark.parametrize("broken", ["{graph:staging}", '{"graph": "staging"', '"staging"'])
def test_a_broken_object_is_not_replaced_by_deeper_keys(cli, src, dst, broken):
    src.insert("vcs_User", ADA)
    done = cli(*src_flags(src), "--dst.edition_configs", broken, *dst_flags(dst), expect=1)
    assert "edition_configs is not a JSON object" in done.stderr
    assert dst.rows("vcs_User") == []


def test_a_key_from_the_environment_does_not_replace_edition_configs_given_as_text():
    end = ConnectorSetup("destination", DESTINATION, {"edition_configs": '{"graph": "staging"}'})
    with pytest.raises(ConfigError, match="edition_configs must be a JSON object"):
        end.with_endpoint({"api_key": "a-key"})


def test_a_destination_catalog_that_lacks_the_prefix_is_shown(cli, src, dst):
    src.insert("vcs_User", ADA)
    done = cli(*src_flags(src), *dst_flags(dst), "--dst-catalog-json", catalog(), expect=1)
    assert "is not in the catalog. The catalog has faros_graph." in done.stderr


def test_a_password_that_starts_with_an_at_sign_is_not_shown_as_a_file_name(cli):
    done = cli(*SOURCE, "--src.login.pin", "@hunter2", expect=1)
    assert "write @@" in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("unquoted", ["query { vcs_User { uid } }", "data.size -1", "a -> b"])
def test_an_unquoted_variable_gets_a_hint(cli, unquoted):
    done = cli(*SOURCE, "--src.query", *unquoted.split(), expect=1)
    assert "after the value of --src.query. Put quotes around" in done.stderr


def test_a_whole_config_comes_from_a_file_then_from_json_and_is_never_merged(cli):
    Path("src.json").write_text('{"name": "file"}')
    lesser = ("--src-config-json", {"name": "json"}, "--src.count", 1)
    done = cli(*SOURCE, "--src-config-file", "src.json", *lesser)
    assert done.told["config"] == {"name": "file"}
    assert "--src-config-json, --src.count is ignored" in done.stderr
    assert cli(*SOURCE, *lesser).told["config"] == {"name": "json"}


def test_catalogs_follow_what_streams_support_with_the_prefix_for_the_destination(cli):
    done = cli(*PAIR, "--dst-stream-prefix", "p__", "--dst-config-json", {"name": "d"})
    assert modes(done.source_told["catalog"]) == {"a": INCREMENTAL, "b": FULL}
    assert modes(done.told["catalog"]) == {"p__a": INCREMENTAL, "p__b": FULL}
    assert done.told["input"][0]["record"]["stream"] == "p__a"
    assert done.told["config"] == {"name": "d"}


@pytest.mark.parametrize(
    ("flags", "overrides", "expected"),
    [
        (["--full-refresh"], {}, {"a": FULL, "b": FULL}),
        ([], {"a": {"sync_mode": "full_refresh"}, "b": {"disabled": True}}, {"a": FULL}),
        ([], {"b": {"sync_mode": "incremental"}}, {"a": INCREMENTAL, "b": FULL}),
        (
            ["--full-refresh"],
            {"a": {"destination_sync_mode": "append"}},
            {"a": ("full_refresh", "append"), "b": FULL},
        ),
    ],
)
def test_catalog_overrides(cli, flags, overrides, expected):
    done = cli(*SOURCE, *flags, "--src-catalog-overrides", overrides)
    assert modes(done.told["catalog"]) == expected


def test_whole_catalogs_are_used_as_given_and_a_file_wins(cli):
    Path("catalog.json").write_text(json.dumps(catalog("x")))
    done = cli(
        *PAIR,
        *("--src-catalog-file", "catalog.json", "--src-catalog-json", catalog("y")),
        *("--dst-catalog-json", catalog("z"), "--dst-stream-prefix", "p__"),
    )
    assert (done.source_told["catalog"], done.told["catalog"]) == (catalog("x"), catalog("z"))
    assert "--src-catalog-json is ignored" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([*SOURCE, "--nope"], "No such option"),
        (["--src", TOY], "--dst is required"),
        (["--dst", TOY], "--src is required"),
        ([*SOURCE, "--src-output-file", "f"], "exclude each other"),
        ([*PAIR, "--src-output-file", "f", "--state", "./f"], "would overwrite"),
        ([*PAIR, "--connection-name", " "], "--connection-name is empty"),
        ([*SOURCE, "--src.name", "--debug"], "--src.name has no value"),
        ([*SOURCE, "--src-config-json", "{name:1}"], "--src-config-json is not valid JSON"),
        ([*SOURCE, "--src-config-json", "[]"], "must hold a JSON object"),
        ([*SOURCE, "--src-catalog-json", "{}"], "not a configured Airbyte catalog"),
        ([*SOURCE, "--src-catalog-overrides", {"A": {}}], "Did you mean a?"),
        ([*SOURCE, "--src-catalog-overrides", {"a": {"disable": True}}], "field `disable`"),
        ([*SOURCE, "--src-docker-options", "--gpus all"], "does not know --gpus"),
        ([*SOURCE, "--check-connection", "--src.check", "FAILED"], "the toy is broken"),
        (["--src", "./my source", "--src-only"], "write exec:COMMAND"),
    ],
)
def test_bad_arguments_exit_with_1_and_name_the_cause(cli, flags, cause):
    done = cli(*flags, expect=1)
    assert cause in done.stderr
    assert not done.stdout


def test_both_ends_are_checked(cli):
    flags = [*PAIR, "--src-check-connection", "--assume-yes"]
    assert "The connection check passed" in cli(*flags).stderr
    assert "the toy is broken" in cli(*flags, "--dst.check", "FAILED", expect=1).stderr


def test_the_tenant_is_checked_for_another_faros_destination(cli, dst):
    tenant = ("--dst.edition_configs.tenant_id", "someone-else")
    done = cli("--src", TOY, *dst_flags(dst, TOY), *tenant, expect=1)
    assert "someone-else" in done.stderr
    assert not done.stdout


def test_kubernetes_flags_point_to_a_manifest_that_exists(cli):
    done = cli(*PAIR, "--k8s-deployment", "--k8s-namespace", "jobs", expect=1)
    assert (ROOT / re.search(r"examples/\S+yaml", done.stderr)[0]).is_file()


def test_the_log_level_reaches_the_connector_and_filters_its_logs(cli):
    logs = [log("INFO", "chatter"), log("WARN", "beware")]
    done = cli(*SOURCE, "--src.say", logs, "--log-level", "WARN")
    assert done.told["LOG_LEVEL"] == "warn"
    assert "[SRC] beware" in done.stderr
    assert "chatter" not in done.stderr
    assert cli(*SOURCE, "-d").told["LOG_LEVEL"] == "debug"


def test_raw_messages_have_no_prefix_and_still_no_secret(cli):
    said = ("--src.say", [log("INFO", "pin 8642")], "--src.mutter", "aside")
    done = cli(*SOURCE, *said, "--src.login.pin", "8642", "--raw-messages")
    assert '{"type":"LOG","log":{"level":"INFO","message":"pin ****"}}' in done.stderr.split("\n")
    assert "aside" in done.stderr.split("\n")


def test_the_wizard_asks_in_order_and_again_after_a_bad_answer(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n007\nmany\n3\n2\n8642\n"))
    done = cli(*SOURCE, "--src-wizard")

    config = done.told["config"]
    assert config == {"name": "007", "count": 3, "login": {"kind": "pin", "pin": "8642"}}
    assert "This key is required" in done.stderr
    assert "Expected a JSON integer" in done.stderr


def test_a_wizard_without_answers_stops(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert "The input ended" in cli(*SOURCE, "--src-wizard", expect=1).stderr


def test_container_flags_do_not_stop_our_own_connectors(cli, src, dst):
    src.insert("vcs_User", ADA)
    old = ("--no-src-pull", "--no-dst-pull", "--dst-use-host-network", "--keep-containers")
    limits = ("--max-mem", "1g", "--max-cpus", "1", "--max-log-size", "1m")
    own_origin = ("--dst.accept_input_records_origin", "false", "--src.result_model", "Flat")
    done = cli(*src_flags(src), *dst_flags(dst), *old, *limits, *own_origin)
    assert dst.column("vcs_User", "origin") == ["myfarosgraphqlsrc"]
    assert "add --containers" in done.stderr


@pytest.mark.parametrize("command", ["--src IMAGE --src-only", "copy a.db b.db --containers"])
def test_no_engine_gives_a_clear_message(cli, monkeypatch, tmp_path, command):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    done = cli(*command.replace("IMAGE", "127.0.0.1:1/toy").split(), expect=1)
    assert f"No container engine answers at unix://{tmp_path}/s" in done.stderr
    assert "Start Docker" in done.stderr


def test_a_run_without_containers_imports_neither_docker_nor_the_cdk(src):
    words = ("--src", FAROS_SOURCE, "--src.api_url", src.url, "--src.graph", src.name, "--src-only")
    done = run("python", "-X", "importtime", "-m", "local_cli", *words)
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert imported & {"docker", "airbyte_cdk", "click"} == {"click"}
