from pathlib import Path

import pytest

import graphferry
from graphferry.migrations.job import job_file

JOB = """\
connections:
  disk:
    platform: filesystem
    fileformat: csv
migrations:
  - source: {connection: disk, path: in.csv}
    destination:
      connection: disk
      path: out.jsonl
      fileformat: json
      onefile: true
"""


def test_a_job_in_yaml_runs_with_its_connections():
    Path("in.csv").write_text("id\n007\n")
    Path("job.yaml").write_text(JOB)
    graphferry.migrate("job.yaml")
    assert Path("out.jsonl").read_text() == '{"id":"007"}\n'


@pytest.mark.parametrize("text", ["1e5", "007", "1.10", "no", "12:30", "-0", "2024"])
def test_text_that_looks_like_a_number_keeps_its_spelling(text):
    Path("job.yml").write_text(JOB.replace("out.jsonl", text))
    job = job_file.check(job_file.read("job.yml"), "job.yml")
    assert job.migrations[0].destination.path == text


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("onefile", "onefil", "line 11: .*Did you mean onefile"),
        ("true", "maybe", "line 11: .*onefile"),
        ("fileformat: csv", "fileformat: cvs", "line 4: .*cvs is not supported"),
        ("filesystem", "filesys", "line 3: .*no platform filesys"),
        ("  connection: disk", "  connection: dsk", "line 8: .*Did you mean disk"),
        ("      path: out.jsonl\n", "", "line 7: .*path is required"),
        ("    platform", "\tplatform", "line 3: .*not tabs"),
        ("onefile: true", "path: x", "line 11: path is given twice"),
    ],
)
def test_an_error_gives_the_line(old, new, reason):
    Path("job.yaml").write_text(JOB.replace(old, new))
    with pytest.raises(graphferry.ConfigError, match=f"^job.yaml, {reason}"):
        graphferry.migrate("job.yaml", check=True)
