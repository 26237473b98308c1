"""A flag that is given twice adds up or is an error."""

import click
import pytest

from local_cli import main
from local_cli.airbyte_local import command
from tests.support.programs import run
from tests.support.toys import TOY

COMMANDS = {name: main.graphferry.get_command(None, name) for name in main._COMMANDS}


@pytest.mark.parametrize("name", [*COMMANDS, "--debug"])
def test_no_command_keeps_only_the_last_value_of_a_flag(cli, name):
    for option in COMMANDS.get(name, command.command).params:
        if isinstance(option, click.Option) and not (option.is_flag or option.multiple):
            words = [option.opts[0], "1", option.opts[-1], "2"]
            done = cli(name, *words, expect=2 if name in COMMANDS else 1)
            assert "is given 2 times" in done.stderr, words


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dst.mask", "a: 1", "--dst.mask", "b: 2"], "mask is given two values"),
        (["--src.login", {"pin": "1"}, "--src.login.pin", "2"], "login.pin is given two values"),
        (["--src.login", "1", "--src.login.pin", "2"], "not a JSON object"),
        (["--src.other", "1", "--src.other.pin", "2"], "other.pin is given two values"),
        (["--dst-config-json", {}, "--dst.mask", "a: 1"], "--dst.mask would be ignored"),
        (["--src-config-json", {}, "--src.subset", "a: 1"], "--src.subset would be ignored"),
    ],
)
def test_no_dotted_value_is_dropped(cli, flags, cause):
    assert cause in cli("--src", TOY, "--dst", TOY, *flags, expect=1).stderr


def test_dotted_objects_add_up_and_may_agree(cli):
    flags = ["--src.map", {"a": 1, "b": 2}, "--src.map", {"b": 2, "c": 3}]
    assert cli("--src", TOY, "--src-only", *flags).told["config"] == {
        "map": {"a": 1, "b": 2, "c": 3}
    }


def test_an_origin_or_a_header_takes_one_value(cli):
    done = cli("copy", "a.db", "b.db", "--map-origin=a=b", "--map-origin=a=c", expect=1)
    assert "maps a to both b and c" in done.stderr
    done = cli("import", "job.yaml", "--url=http://127.0.0.1", "-HX: 1", "-Hx: 2", expect=1)
    assert "header x is given twice" in done.stderr


def test_a_connector_takes_one_config():
    done = run("destination-graph", "write", "--config", "a", "--config=b", expect=1)
    assert "--config is given 2 times" in done.stderr
