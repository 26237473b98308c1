import re
import shutil
from pathlib import Path

import pytest

from tests.support.programs import ROOT, graphferry, run
from tests.support.spark_server import install_java

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    graphferry("demo", folder)
    return folder


def needs_java(page):
    return any('"sql":' in example for example in examples(page))


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.outside] * needs_java(p)) for p in PAGES if examples(p)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, demo):
    if needs_java(page):
        install_java()
    shutil.copytree(demo, Path(), dirs_exist_ok=True)
    run("bash", "-euo", "pipefail", "-c", "\n".join(examples(page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("index", "folder"), [("README.md", "docs"), ("docs/migrations.md", "platforms")]
)
def test_every_page_is_listed(index, folder):
    text, pages = (ROOT / index).read_text(), [p for p in PAGES if p.parent.name == folder]
    assert [page.name for page in pages if f"({folder}/{page.name})" not in text] == []
