"""The manual's examples run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, in a folder with the demo's graphs. A `text` block
right after one is part of its output, in which `…` stands for anything.
"""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.programs import ROOT, graphferry, run
from tests.support.spark_server import install_java

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
SEPARATOR = "-- next example --"


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    return EXAMPLE.findall(page.read_text())


def needs_java(page):
    return any('"sql":' in code for _, code, _ in examples(page))


def as_shell(language, code):
    """A Python block whose first line is `# NAME.py` is saved there, for a later block to use."""
    if language == "sh":
        return code
    named = re.match(r"# (\w+\.py)\n", code)
    return f"{f'cat > {named[1]}' if named else 'python -'} <<'PYTHON'\n{code}PYTHON\n"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    graphferry("demo", folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.outside] * needs_java(p)) for p in PAGES if examples(p)],
    ids=name_of,
)
def test_the_examples_run_and_print_what_is_shown(page, demo):
    if needs_java(page):
        install_java()
    shutil.copytree(demo, Path(), dirs_exist_ok=True)
    script = f"echo '{SEPARATOR}'\n".join(as_shell(kind, code) for kind, code, _ in examples(page))

    done = run("bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{script}", expect=None)

    assert done.returncode == 0, done.stdout
    for (_, _, shown), printed in zip(examples(page), done.stdout.split(SEPARATOR), strict=True):
        pattern = ".*".join(map(re.escape, re.split("…\n?", shown)))
        assert re.search(pattern, printed, re.S), f"{shown}\nis not in\n{printed}"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    assert [target for target, _ in links(page) if not target.exists()] == []
    assert [
        (to, anchor) for to, anchor in links(page) if anchor and anchor not in anchors(to)
    ] == []


def test_every_page_is_listed():
    indexes = [ROOT / "README.md", DOCS / "README.md", DOCS / "migrate/jobs.md"]
    listed = {target for index in indexes for target, _ in links(index)}
    assert [page for page in DOCS.rglob("*.md") if page.resolve() not in listed] == []


def test_the_files_that_the_development_page_names_exist():
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", prose(DOCS / "development.md"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
