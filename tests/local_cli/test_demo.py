import re
from pathlib import Path
from xml.etree import ElementTree

from tests.support.programs import ROOT, run


def timeless(text):
    return re.sub(r"in [\d.]+ s\.", "", text)


def test_the_demo_prints_what_the_readme_shows_and_leaves_nothing():
    picture = ElementTree.parse(ROOT / "docs/demo.svg")
    texts = picture.findall(".//{*}g/{*}text")
    shown = [timeless(text.text.replace("\xa0", " ")).strip() for text in texts]

    printed = timeless(run("sh", "-c", "graphferry demo 2>&1").stdout)

    assert printed.splitlines()[-1] in shown
    assert [text for text in shown if text not in printed] == [], "run `make picture`"
    assert list(Path().iterdir()) == []


def test_a_folder_that_cannot_be_made_is_named():
    Path("file").touch()

    said = run("graphferry", "demo", "file/demo", expect=1).stderr

    assert said == "Error: Cannot use file/demo: Not a directory.\n"
