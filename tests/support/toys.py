"""Runs the `--src` form in this process, mostly on toy connectors."""

import json
import shlex
import signal
import sys
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from graph_core import secrets
from local_cli import main
from tests.support import toy_connector
from tests.support.programs import Output

TOY = "exec:" + shlex.join([sys.executable, "-IS", toy_connector.__file__])


@dataclass
class Done:
    stdout: str
    stderr: str

    @property
    def told(self):
        """What the last toy was given."""
        return Output.parse(self.stdout).records[0]

    @property
    def source_told(self):
        return self.told["input"][0]["record"]["data"]


@pytest.fixture
def cli(capfd, monkeypatch):
    """Takes words, or JSON values. Undoes what the command does to its process."""
    monkeypatch.setattr(secrets, "_known", set())

    def run(*arguments, expect=0):
        words = [json.dumps(a) if type(a) in (dict, list) else str(a) for a in arguments]
        with (
            patch.object(sys, "argv", ["graphferry", *words]),
            patch.object(signal, "signal"),
            pytest.raises(SystemExit) as stop,
        ):
            main.main()
        done = Done(*capfd.readouterr())
        assert stop.value.code == expect, done.stderr
        return done

    return run


def modes(catalog):
    return {
        entry["stream"]["name"]: (entry["sync_mode"], entry["destination_sync_mode"])
        for entry in catalog["streams"]
    }
