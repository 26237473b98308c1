import random

import pytest

from graphferry.reports.document import Document, Section, Table
from graphferry.reports.html_page import as_html
from graphferry.reports.markdown import as_markdown
from tests.support.pages import Page

PIECES = [
    *("<script>", "</td>", "<img src=x onerror=y>", "<!--", "&amp;", '"', "'", "[a](b)", "![a](b)"),
    *("*", "_", "__", "~~", "`", "```", "|", "\\", "#", "-", "---", "1.", "1)", ">", "=", "$"),
    *(
        "https://a.example",
        "www.a.example",
        "ann@a.example",
        "\n",
        " ",
        "    ",
        "\t",
        "é",
        "a",
        "7",
    ),
    *("(", ")", ".", ",", ":"),
]
FORMATS = {
    "html": lambda document: Page(as_html(document)),
    "markdown": lambda document: Page.of_markdown(as_markdown(document)),
}


def everywhere(text):
    chart = Table((text, "n", "m", "k"), [(text, 1, 2, 3)], {"n": "blue"})
    return Document(
        "Title", "grey", [text], {text: text}, [Section(text, [text], {text: text}, chart)]
    )


@pytest.mark.parametrize("read", FORMATS.values(), ids=FORMATS)
def test_any_text_stays_text(read):
    plain, rng = read(everywhere("text")), random.Random(1)
    for _ in range(300):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 5)))
        page = read(everywhere(text))
        assert page.tags - {"code", "pre", "br"} <= plain.tags, text
        assert page.attributes - {"lang"} <= plain.attributes, text
        expected = [text if found == "text" else found for found in plain.texts]
        assert [it.strip() for it in page.texts] == [it.strip() for it in expected], text


@pytest.mark.parametrize("text", ["@ann", "#12", ":tada:", "$x$"])
def test_what_github_would_link_or_draw_is_code(text):
    assert f"| `{text}` |" in as_markdown(everywhere(text))


@pytest.mark.parametrize("read", FORMATS.values(), ids=FORMATS)
def test_control_characters_are_spelt_out(read):
    assert r"a\x1b[2J\x00\x0d\u202e\ud800" in read(everywhere("a\x1b[2J\0\r\u202e\ud800")).texts


@pytest.mark.parametrize("read", FORMATS.values(), ids=FORMATS)
def test_a_long_table_is_folded_and_whole(read):
    table = Table(("Model", "Rows"), [(f"m{n}", n * 1000) for n in range(150)], {"Rows": "blue"})
    page = read(Document("Title", sections=[Section("Rows", table=table)]))
    assert "135 more" in page.texts
    assert [page.after(f"m{n}") for n in range(150)] == [[f"{n * 1000:,}"] for n in range(150)]


def test_bars_are_in_proportion():
    rows = [("a", 60, 20), ("b", 0, 20), ("c", 0, 0)]
    table = Table(("Model", "New", "Old"), rows, {"New": "blue", "Old": "grey"})
    document = Document("Title", sections=[Section("Rows", table=table)])
    assert table.shares() == [{"New": 0.75, "Old": 0.25}, {"Old": 0.25}, {}]
    assert '<b class="blue" style="width:75.00%"></b><b class="grey"' in as_html(document)
    assert [line.count("█") for line in as_markdown(document).splitlines()[-3:]] == [20, 5, 0]
