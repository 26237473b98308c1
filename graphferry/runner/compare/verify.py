"""A run with its comparison: the plan of a dry run, or the proof of a copy."""

import logging
import time
from contextlib import ExitStack, suppress
from typing import IO

from graph_core.errors import GraphferryError
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.compare.changed_during_copy import Moment, Start
from graphferry.runner.compare.compare import compare
from graphferry.runner.compare.pair import open_pair, open_reads
from graphferry.runner.compare.result import Comparison
from graphferry.runner.counts import RunCounts
from graphferry.runner.plan import Run
from graphferry.runner.preflight import MisfitError
from graphferry.runner.prepare import naming
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.run import execute

log = logging.getLogger(__name__)


def execute_and_compare(
    run: Run, workspace: Workspace, report: RunCounts, results: IO[bytes]
) -> int:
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
    if not (run.wants_plan and isinstance(run.source, ConnectorSetup)):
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
