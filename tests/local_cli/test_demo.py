import re
from pathlib import Path

from tests.support.programs import ROOT, run


def timeless(text):
    return re.sub(r"in [\d.]+ s\.", "", text)


def test_the_demo_prints_what_the_readme_shows_and_leaves_nothing():
    readme = (ROOT / "README.md").read_text()
    shown = re.search(r"```console\n(\$ graphferry copy production.db .*?)```", readme, re.DOTALL)[
        1
    ]

    printed = run("sh", "-c", "graphferry demo 2>&1").stdout

    parts = map(re.escape, timeless(shown).split("…\n"))
    assert re.fullmatch(".*".join(parts), timeless(printed), re.DOTALL), printed
    assert list(Path().iterdir()) == []


def test_a_folder_that_cannot_be_made_is_named():
    Path("file").touch()

    said = run("graphferry", "demo", "file/demo", expect=1).stderr

    assert said == "Error: Cannot use file/demo: Not a directory.\n"
