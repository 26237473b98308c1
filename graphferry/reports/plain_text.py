"""Renders a document as plain text, for a mail."""

from collections.abc import Iterable, Iterator

from graphferry.reports.document import Cell, Document, Section, shown


def as_text(document: Document) -> str:
    top = [*map(shown, (document.title, *document.paragraphs)), *_listed(document.figures.items())]
    blocks = [top, *(b for section in filter(None, document.sections) for b in _blocks(section))]
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _blocks(section: Section) -> Iterator[list[str]]:
    yield [*map(shown, (section.heading, *section.paragraphs)), *_listed(section.facts.items())]
    if table := section.table:
        for name, *cells in table.rows:
            pairs = zip(table.columns[1:], cells, strict=True)
            yield [f"{table.columns[0]} {shown(name)}", *_listed(pairs)]


def _listed(pairs: Iterable[tuple[str, Cell]]) -> list[str]:
    return [f"  {shown(label)}: {shown(cell)}" for label, cell in pairs if cell != ""]
