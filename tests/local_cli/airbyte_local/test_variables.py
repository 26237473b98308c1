"""A variable that is meant for one connector is not in the environment of the other."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import toy_connector

SECRETS = {"src": "secret-of-the-source", "dst": "secret-of-the-destination"}


def toy(side):
    """Notes its environment each time that it is started, even for `spec`."""
    script = f'env >> {side}.seen; exec "$@"'
    return "exec:" + shlex.join(["sh", "-c", script, "sh", sys.executable, toy_connector.__file__])


def in_file(name, content):
    Path(name).write_text(content if type(content) is str else json.dumps(content))
    return name


WAYS = {
    "dotted": lambda side, text: [f"--{side}.url", f"db://me:{text}@host"],
    "dotted file": lambda side, text: [f"--{side}.url", "@" + in_file(side, text)],
    "json": lambda side, text: [f"--{side}-config-json", {"a": [{"b": text}]}],
    "file": lambda side, text: [f"--{side}-config-file", in_file(side, {"url": text})],
    "docker": lambda side, text: [f"--{side}-docker-options", f"-e {text[2:-1]}"],
    "shell": lambda side, _: [f"--{side}.token", SECRETS[side]],
}


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for side, secret in SECRETS.items():
        monkeypatch.setenv(f"FOR_{side}", secret)
    monkeypatch.setenv("UNNAMED", "for both")


def seen():
    return {side: Path(f"{side}.seen").read_text() for side in SECRETS}


def assert_kept_apart():
    assert SECRETS["src"] not in seen()["dst"]
    assert SECRETS["dst"] not in seen()["src"]
    assert all("UNNAMED=for both" in text for text in seen().values())


@pytest.mark.parametrize("way", WAYS)
def test_a_secret_of_one_connector_does_not_reach_the_other(cli, way):
    flags = [[*WAYS[way](side, f"${{FOR_{side}}}"), f"--{side}", toy(side)] for side in SECRETS]
    cli(*flags[0], *flags[1])
    assert_kept_apart()


def test_each_keeps_its_own_variables_and_those_that_any_program_needs(cli):
    ends = {side: {"image": toy(side), "config": {"a": f"${{FOR_{side}}}"}} for side in SECRETS}
    ends["dst"]["config"]["b"] = "${PATH}"
    cli("--config-file", in_file("run.json", ends))
    assert_kept_apart()
    assert all(SECRETS[side] in text for side, text in seen().items())
    assert f"PATH={os.environ['PATH']}" in seen()["src"]


def test_a_value_can_come_from_a_pipe_which_can_be_read_only_once(cli):
    reading, writing = os.pipe()
    os.write(writing, b"@${FOR_src}")
    os.close(writing)
    done = cli("--src", toy("src"), "--src-only", "--src.name", f"@/dev/fd/{reading}")
    os.close(reading)
    assert done.told["config"] == {"name": f"@{SECRETS['src']}"}
