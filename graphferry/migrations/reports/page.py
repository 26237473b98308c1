"""Lays a migration job's report out as a document, for its page and its mail."""

from graphferry.migrations.reports.model import MigrationReport, MigrationResult, Timed
from graphferry.reports.document import Document, Section, Table, color_of, duration, utc


def job_page(report: MigrationReport) -> Document:
    verb = "has not finished" if report.status == "unfinished" else report.status
    late = ", outside its time limits" * report.is_outside_time_limits
    results = list(enumerate(report.migrations, 1))
    figures: dict[str, str | int] = {}
    if results:
        done = sum(result.status == "succeeded" for _, result in results)
        figures["Rows"] = sum(result.rows for _, result in results)
        figures["Migrations done"] = f"{done:,} of {len(results):,}"
    if report.ended_at:
        figures["Time"] = duration(report.seconds)
    run = {
        "Started": utc(report.started_at),
        "Ended": utc(report.ended_at),
        "Engine": report.engine,
    }
    return Document(
        f"{report.name}: {verb}{late}",
        "amber" if late and report.status == "succeeded" else color_of(report.status),
        _details(report),
        figures,
        [
            Section("Rows by migration", table=_chart(results) if len(results) > 1 else None),
            *(Section(f"Migration {n}", _details(it), _facts(it)) for n, it in results),
            Section("The run", facts={label: text for label, text in run.items() if text}),
        ],
    )


def _chart(results: list[tuple[int, MigrationResult]]) -> Table:
    rows = [(f"{number}: {it.destination}", it.status, it.rows) for number, it in results]
    return Table(("Migration", "Result", "Rows"), rows, {"Rows": "blue"})


def _facts(result: MigrationResult) -> dict[str, str]:
    facts = {
        "Result": result.status + f", after {result.attempts} attempts" * (result.attempts > 1),
        "From": "\n".join(result.sources),
        "To": result.destination,
        "Started": utc(result.started_at),
        "Ended": utc(result.ended_at),
        "Rows": f"{result.rows:,}" if result.started_at else "",
        "Verification": result.verification or "not run",
    }
    return {label: text for label, text in facts.items() if text}


def _details(timed: Timed) -> list[str]:
    return [timed.error, *timed.notes] if timed.error else timed.notes
