"""Works out how a run ended, from the files that it left. It may have left none."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graphferry.migrations.reports import model
from graphferry.migrations.reports.model import MigrationReport, MigrationResult, now
from graphferry.service.store import Run


def read(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_bytes().decode(errors="replace")
    return None


def conclude(run: Run, folder: Path, why_stopped: str) -> str | None:
    """Fills in the run, and sends the mail that its process did not. Gives its report."""
    text = read(folder / "report")
    report: JsonObject = {}
    with suppress(ValueError):
        report = exact_json.decode(text or "")
    if _is_unfinished(report):
        report = {}
    run.exit_code, is_stopped = exact_json.decode(read(folder / "end") or "[null, true]")
    run.ended_at = now()
    with suppress(OSError):  # The service may have been down since.
        run.ended_at = datetime.fromtimestamp((folder / "end").stat().st_mtime, UTC)
    if run.error:
        run.status = "failed"
    elif run.exit_code == 0 or report.get("status") == "succeeded":  # A stop can come after that.
        run.status = "succeeded"
    elif is_stopped and report.get("status") != "failed":
        run.status, run.error = "interrupted", why_stopped
    else:
        run.status = "interrupted" if run.exit_code == model.EXIT_INTERRUPTED else "failed"
        is_job = "migrations" in report
        cause = MigrationReport.from_json(text or "").cause if is_job else report.get("error")
        run.error = cause or _ending(run, report)
    run.notes += report.get("notes", [])
    for number, result in enumerate(report.get("migrations", ()), 1):
        run.notes += [f"Migration {number}: {note}" for note in result["notes"]]
    if run.kind == "copy" or not report:
        run.notes += run.recipients.send_report(_as_report(run, report))
    return text if report else None


def _is_unfinished(report: JsonObject) -> bool:
    """Tells whether the run wrote only its first report.

    Earlier releases marked it as `running` for a migration, and only by its error for a copy.
    """
    is_marked = report.get("status") in ("unfinished", "running")
    return is_marked or report.get("error") == model.UNFINISHED


def _ending(run: Run, report: JsonObject) -> str:
    if report.get("status") == "skipped_rows":
        return "The copy left invalid rows out. Its report says where they are."
    code = run.exit_code or 0
    how = f"was killed by signal {-code}" if code < 0 else f"ended with code {code}"
    return f"The run's process {how}. Its log may say why."


def _as_report(run: Run, copied: JsonObject) -> MigrationReport:
    """Gives the run, and a copy's report if there is one, in the shape that is mailed."""
    started_at = run.started_at or run.due_at
    shared: JsonObject = {"status": run.status, "started_at": started_at, "ended_at": run.ended_at}
    report = MigrationReport(name=run.pipelinename, error=run.error, engine="", **shared)
    if (source := copied.get("source")) and (destination := copied.get("destination")):
        result = MigrationResult(sources=[source], destination=destination, **shared)
        result.rows = copied["totals"]["written"]
        if copied["verify"]:
            result.verification = "failed" if copied["error"] else "passed"
        report.migrations = [result]
    return report
