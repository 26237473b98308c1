"""Platforms register through the entry point group `graphferry.platforms`."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import graphferry
from graphferry.migrations import platforms
from tests.support.programs import ROOT

PLUGIN = """
import pyarrow as pa

from graphferry.migrations import Destination, Load, Scan, Source

stored = []


class Numbers(Source):
    count: int
    location = property(lambda self: f"1 to {self.count}")

    def scan(self):
        table = pa.table({"n": range(1, self.count + 1)})
        return Scan(table.schema, [table.to_batches])


class Append(Load):
    def write(self, batches):
        return [n for batch in batches for n in batch["n"].to_pylist()]

    def commit(self, receipts):
        stored.extend(*receipts)


class Stored(Destination):
    location = property(lambda self: "list")

    def load(self, schema, *, is_distributed):
        return Append()


SOURCE, DESTINATION = Numbers, Stored
"""
DRIVERS = {
    "cassandra": "cassandra",
    "elastic": "opensearchpy",
    "influxdb": "influxdb",
    "kafka": "confluent_kafka",
    "mongodb": "pymongo",
    "mssql": "pymssql",
    "mysql": "pymysql",
    "oracle": "oracledb",
    "postgres": "psycopg",
    "s3": "boto3",
    "sftp": "paramiko",
    "snowflake": "snowflake",
    "teradata": "teradatasql",
}


@pytest.fixture
def plugin(monkeypatch, stack):
    info = Path("acme_platforms-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-platforms\nVersion: 1\n")
    points = ["Numbers = acme_numbers", "sqlite = acme_numbers", "acmedb = acme_db [db]"]
    (info / "entry_points.txt").write_text("\n".join(["[graphferry.platforms]", *points]))
    Path("acme_numbers.py").write_text(PLUGIN)
    Path("acme_db.py").write_text("import acme_driver")
    monkeypatch.syspath_prepend(Path.cwd())
    platforms.registered.cache_clear()
    stack.callback(platforms.registered.cache_clear)
    stack.callback(sys.modules.pop, "acme_numbers", None)


def test_another_distribution_adds_a_platform(plugin):
    job = {"source": {"platform": "numbers", "count": 3}, "destination": {"platform": "Numbers"}}
    (result,) = graphferry.migrate(job).migrations
    assert (result.sources, sys.modules["acme_numbers"].stored) == (["numbers 1 to 3"], [1, 2, 3])


def test_it_cannot_replace_one_of_ours(plugin):
    assert platforms.config_class("sqlite", "source").__module__.startswith("graphferry.")


def test_its_missing_driver_names_its_own_extra(plugin):
    with pytest.raises(graphferry.ConfigError, match=r"acme_driver\. Install acme-platforms\[db\]"):
        platforms.config_class("acmedb", "source")


def test_each_of_our_platforms_is_registered_with_an_extra_that_exists():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = {path.stem for path in Path(platforms.__file__).parent.glob("[!_]*")} - {"shared"}
    assert project["entry-points"]["graphferry.platforms"].keys() == names
    assert set(map(platforms.extra_of, names)) <= project["optional-dependencies"].keys()


def test_a_missing_driver_names_the_command_that_installs_it():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({[*DRIVERS.values()]}))
import graphferry
for name in {[*DRIVERS]}:
    try:
        graphferry.migrate(dict(source=dict(platform=name)), check=True)
    except graphferry.ConfigError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    for (name, driver), line in zip(DRIVERS.items(), said, strict=True):
        assert line.startswith(f"The platform {name} needs {driver}")
        assert ". Install it with: pip install " in line
        assert f"[{name}]" in line
