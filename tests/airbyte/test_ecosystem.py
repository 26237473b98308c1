"""With Airbyte's own programs from PyPI."""

import json
from pathlib import Path

import pytest

from tests.support.installed import FAKER, PYAIRBYTE, from_pypi
from tests.support.programs import ROOT, Output, dst_flags, graphferry, run

pytestmark = [pytest.mark.outside, pytest.mark.timeout(900)]


@pytest.fixture
def offline(tmp_path):
    folders = ("HOME", "AIRBYTE_PROJECT_DIR", "AIRBYTE_LOGGING_ROOT", "TMPDIR")
    return {"DO_NOT_TRACK": "1", "AIRBYTE_OFFLINE_MODE": "1"} | dict.fromkeys(
        folders, str(tmp_path)
    )


def test_pyairbyte_drives_both_executables(src, dst, offline):
    python = from_pypi(PYAIRBYTE) / "python"
    organization = {"source": "GitHub", "uid": "acme"}
    src.insert("vcs_Repository", {"name": "api ✓", "organization": organization, "size": 2**62 + 1})
    src.insert("vcs_User", {"source": "GitHub", "uid": "ada", "name": None})
    dst.insert("vcs_User", {"source": "GitHub", "uid": "ada", "name": "to be cleared"})
    variables = {
        "SRC_URL": src.url,
        "DST_URL": dst.url,
        "SRC_GRAPH": src.name,
        "DST_GRAPH": dst.name,
    }
    env = offline | variables | {"SRC_API_KEY": src.key, "DST_API_KEY": dst.key}

    script = ROOT / "examples/pyairbyte_copy.py"
    assert "Copied 3 rows" in run(python, script, env=env).stdout
    assert dst.dump() == src.dump()
    assert "Copied 0 rows" in run(python, script, env=env).stdout


def test_a_third_party_source_is_loaded_through_an_expression(dst, offline):
    faker = from_pypi(FAKER) / "source-faker"
    config = {"count": 25, "seed": 7, "parallelism": 1, "always_updated": False}
    others = {name: {"disabled": True} for name in ("products", "purchases")}
    flags = (
        *("--src", f"exec:{faker}", "--src-config-json", json.dumps(config), "--check-connection"),
        *("--src-catalog-overrides", json.dumps(others), "--connection-name", "people"),
        *(*dst_flags(dst), "--dst.jsonata_expression", f"@{ROOT}/examples/faker-users.jsonata"),
    )
    graphferry(*flags, "--src-output-file", "capture", env=offline)

    people = Output.parse(Path("capture").read_text()).records
    assert len(people) == 25
    assert {tuple(row.values()) for row in dst.rows("vcs_User", "uid name email origin")} == {
        (str(person["id"]), person["name"], person["email"], "people") for person in people
    }
    assert "no rows to copy" in graphferry(*flags, env=offline).stderr
