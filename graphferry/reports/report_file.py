"""Writes a report to its file, in the format that the file's extension names."""

from collections.abc import Callable
from pathlib import Path

from graph_core.errors import ConfigError
from graphferry.reports.document import Document
from graphferry.reports.html_page import as_html
from graphferry.reports.markdown import as_markdown

_RENDERERS = {".html": as_html, ".htm": as_html, ".md": as_markdown, ".markdown": as_markdown}


def write_report(path: Path, json: Callable[[], str], document: Callable[[], Document]) -> None:
    """Any other extension, or none, gives JSON. Raises ConfigError if it cannot be written."""
    render = _RENDERERS.get(path.suffix.lower())
    try:
        path.write_text(render(document()) if render else json().rstrip() + "\n", "utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write the report to {path}: {error.strerror}.") from None
