import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.programs import ROOT, run

LIBRARIES = ["destination_graph", "graph_core", "graphferry", "source_graphql"]
PACKAGES = [*LIBRARIES, "local_cli"]


def test_the_specs_are_those_of_the_models():
    # In a process of its own, since other tests add a platform and leave click's help cached.
    code = "import json, specs.generate; print(json.dumps(specs.generate.contents()))"
    contents = run(sys.executable, "-c", code, env={"PYTHONPATH": str(ROOT)}).stdout
    for name, text in json.loads(contents).items():
        assert (ROOT / "specs" / name).read_text() == text, "run `make specs`"


def committed_copy():
    listed = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.stdout.splitlines():
        if (ROOT / name).is_file():
            Path("project", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("project", name))
    git = ["git", "-C", "project", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step)
    return Path("project").resolve()


@pytest.mark.outside
def test_the_wheel_holds_the_five_packages_with_their_types_and_nothing_else():
    project = committed_copy()
    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", project)

    with ZipFile(*Path("dist").glob("*.whl")) as wheel:
        files = {name for name in wheel.namelist() if ".dist-info/" not in name}

    assert {name.partition("/")[0] for name in files} == set(PACKAGES)
    assert files >= {"graphferry/__init__.pyi", *(f"{name}/py.typed" for name in LIBRARIES)}
    assert files == set(run("git", "-C", project, "ls-files", *PACKAGES).stdout.splitlines())


@pytest.mark.outside
@pytest.mark.timeout(900)
def test_the_demo_runs_when_installed_from_a_wheel_and_from_a_git_url():
    project = committed_copy()
    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", project)
    run(sys.executable, "-m", "venv", "venv")
    pip = ["venv/bin/pip", "--quiet"]
    for package in (*Path("dist").glob("*.whl"), f"git+{project.as_uri()}"):
        subprocess.run([*pip, "install", "--no-compile", package], check=True)
        assert "The graphs are equal" in run("venv/bin/graphferry", "demo").stdout
        assert '"type":"SPEC"' in run("venv/bin/source-graphql", "spec").stdout
        run(*pip, "uninstall", "--yes", "graphferry")
