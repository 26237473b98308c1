"""Formats reports and tables as HTML or text. A page loads nothing and runs no script."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape

from graph_core import secrets
from graphferry.migrations.reports.model import MigrationReport, MigrationResult, Timed

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
body { font: 14px/1.4 system-ui, sans-serif; margin: 2em }
table { border-collapse: collapse }
th, td { border: 1px solid #bbb; padding: .4em .7em; text-align: left; vertical-align: top }
p, td { white-space: pre-wrap; overflow-wrap: break-word }
th { background: #8882 }
i { color: #888 }
</style>"""
_COLUMNS = ("#", "Result", "From", "To", "Start", "End", "Rows", "Verification", "Details")


def title(report: MigrationReport) -> str:
    verb = "has not finished" if report.status == "unfinished" else report.status
    late = ", outside its time limits" * report.is_outside_time_limits
    return secrets.scrub(f"{report.name}: {verb}{late}")


def as_html(report: MigrationReport) -> str:
    rows = _rows(report)
    return page(title(report), _summary(report), _COLUMNS if rows else (), rows)


def as_text(report: MigrationReport) -> str:
    blocks = [
        [f"Migration {row[0]}"]
        + [f"  {name}: {text}" for name, text in zip(_COLUMNS[1:], row[1:], strict=True) if text]
        for row in _rows(report)
    ]
    return "\n\n".join(map("\n".join, [[title(report), *_summary(report)], *blocks])) + "\n"


def page(
    heading: str,
    paragraphs: Iterable[str],
    columns: Sequence[str],
    rows: Iterable[Sequence[str | None]],
) -> str:
    lines = [_HEAD, _element("title", heading), _element("h2", heading)]
    lines += [_element("p", paragraph) for paragraph in paragraphs]
    if columns:
        lines += ["<table>", _line("th", columns), *(_line("td", row) for row in rows), "</table>"]
    return "\n".join([*lines, "</html>\n"])


def _line(tag: str, cells: Sequence[str | None]) -> str:
    return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>"


def _element(tag: str, text: str | None) -> str:
    return f"<{tag}>{'<i>null</i>' if text is None else escape(text)}</{tag}>"


def _summary(report: MigrationReport) -> list[str]:
    engine = f", on the {report.engine} engine" if report.engine else ""
    times = f"Started {_time(report.started_at)}{engine}."
    if report.ended_at:
        times += f" Ended {_time(report.ended_at)}, after {report.seconds:.1f} s."
    return [times, *map(secrets.scrub, _details(report))]


def _rows(report: MigrationReport) -> list[list[str]]:
    return [
        [str(number), *map(secrets.scrub, _cells(result))]
        for number, result in enumerate(report.migrations, 1)
    ]


def _cells(result: MigrationResult) -> list[str]:
    retried = [f"It took {result.attempts} attempts."] * (result.attempts > 1)
    return [
        result.status,
        "\n".join(result.sources),
        result.destination,
        _time(result.started_at),
        _time(result.ended_at),
        f"{result.rows:,}" if result.started_at else "",
        result.verification or "not run",
        "\n".join(_details(result) + retried),
    ]


def _details(timed: Timed) -> list[str]:
    return [timed.error, *timed.notes] if timed.error else timed.notes


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if moment else ""
