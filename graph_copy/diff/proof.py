"""A run with its comparison: the plan of a dry run, or the proof of a copy."""

import logging
import time
from contextlib import ExitStack, suppress
from typing import IO

from graph_copy.diff.comparison import compare
from graph_copy.diff.pair import open_pair, open_reads
from graph_copy.diff.recent import Moment, Start
from graph_copy.diff.result import Comparison
from graph_copy.ends import End
from graph_copy.opening import naming
from graph_copy.plan import Run
from graph_copy.preflight import MisfitError
from graph_copy.report import Report
from graph_copy.run import execute
from graph_copy.workspace import Workspace
from graph_core.errors import GraphferryError

log = logging.getLogger(__name__)


def execute_and_compare(run: Run, workspace: Workspace, report: Report, results: IO[bytes]) -> int:
    """Like `execute`. The comparison, if the run asks for one, goes into the report."""
    run = run.reading_enough()

    def compared(began: Start | None) -> Comparison:
        with ExitStack() as stack:
            is_plan = began is None
            pair = open_pair(run, workspace, stack, may_be_new=is_plan)
            return compare(pair, lambda n: report.add({"compared": n}), began, is_plan=is_plan)

    if run.verify:
        began = _start(run)
        code = execute(run, workspace, report, results)
        log.info("Verifying.")
        report.verified = found = compared(began)
        if not found.has_arrived or (run.is_mirror and not (code or found.is_equal)):
            raise GraphferryError(
                found.objection or "The destination does not hold what was copied."
            )
        return code
    if not (run.wants_plan and isinstance(run.source, End)):
        return execute(run, workspace, report, results)
    try:
        code = execute(run, workspace, report, results)
    except MisfitError:
        with suppress(GraphferryError):  # The misfit is the error to tell of.
            report.planned = compared(None)
        raise
    report.planned = plan = compared(None)
    if plan.refusal and run.is_mirror and not code:
        raise GraphferryError(f"The mirror would remove no stale rows, because {plan.refusal}.")
    return code


def _start(run: Run) -> Start:
    with ExitStack() as stack:
        _, graph, reads = open_reads(run, stack)
        with naming("Source"):
            return Start(Moment.now(graph, reads), time.monotonic())
