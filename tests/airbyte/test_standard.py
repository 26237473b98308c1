"""The Airbyte CDK's standard connector tests, as it ships them.

Its image tests are left out: they build with Airbyte's own Dockerfile and ask its registry.
"""

import json
import os
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.programs import ROOT

FOR_ANY = ["test_check", "test_config_matches_spec"]
FOR_SOURCES = ["test_discover", "test_basic_read", "test_fail_read_with_bad_catalog"]


@cache
def suite(side):
    # Imported here, so that collecting other tests does not wait for the CDK.
    from airbyte_cdk.test import standard_tests

    from destination_graph.cdk import DestinationGraph
    from source_graphql.cdk import SourceGraphql

    base, ours, folder = {
        "source": (standard_tests.SourceTestSuiteBase, SourceGraphql, "source_graphql"),
        "destination": (
            standard_tests.DestinationTestSuiteBase,
            DestinationGraph,
            "destination_graph",
        ),
    }[side]

    class Suite(base):
        connector = ours

        @classmethod
        def get_connector_root_dir(cls):
            return ROOT / folder

    return Suite()


def scenario(side, endpoint, status):
    from airbyte_cdk.test.standard_tests import ConnectorTestScenario

    config = endpoint if side == "source" else {"edition_configs": endpoint}
    Path("config.json").write_text(json.dumps(config))
    return ConnectorTestScenario(config_path=Path("config.json").resolve(), status=status)


@pytest.fixture(autouse=True)
def contained(tmp_path, monkeypatch):
    """The CDK leaves configs in the temporary folder, and sets variables."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with patch.dict(os.environ):
        yield


@pytest.mark.filterwarnings("error:The discovered catalog has problems")
@pytest.mark.parametrize(
    ("side", "name"),
    [("source", name) for name in FOR_ANY + FOR_SOURCES] + [("destination", n) for n in FOR_ANY],
)
def test_standard(side, name, src):
    src.insert("vcs_User", {"source": "GitHub", "uid": "ada"})
    getattr(suite(side), name)(scenario(side, src.endpoint, "succeed"))


@pytest.mark.parametrize("side", ["source", "destination"])
def test_standard_check_with_a_wrong_key(side, src):
    suite(side).test_check(scenario(side, src.endpoint | {"api_key": "wrong-key-12345"}, "failed"))


@pytest.mark.parametrize("side", ["source", "destination"])
def test_standard_spec(side):
    type(suite("source")).test_spec(suite(side))


def test_no_standard_test_is_missed():
    shipped = {name for name in dir(suite("source")) if name.startswith("test_")}
    assert {n for n in shipped if "docker" not in n} == {*FOR_ANY, *FOR_SOURCES, "test_spec"}
