"""The REST endpoints: DataPull's, and ours for copies, schedules and history."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_swagger import patch_fastapi
from starlette.exceptions import HTTPException

from graph_core.errors import GraphferryError, suggestion
from graph_core.exact_json import JsonObject
from graphferry.migrations.reports.model import Status
from graphferry.service import monitoring, submissions
from graphferry.service.auth import TokenGuard, reply
from graphferry.service.copy_request import CopyRequest
from graphferry.service.run_queue import BusyError, RunQueue
from graphferry.service.schedules import Schedules
from graphferry.service.store import RUNS_OF_A_PIPELINE, Pipeline, Run

MOST_BYTES = 1 << 20
_ASSETS = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png")
_PUBLIC = frozenset(
    ["/", "/docs", "/openapi.json", "/api/v1/healthCheck", *(f"/swagger/{a}" for a in _ASSETS)]
)
_EMR_STATES = {
    "waiting": ("STARTING", "PENDING"),
    "running": ("RUNNING", "RUNNING"),
    "succeeded": ("TERMINATED", "COMPLETED"),
    "failed": ("TERMINATED_WITH_ERRORS", "FAILED"),
    "interrupted": ("TERMINATED", "CANCELLED"),
}
"""For each status of a run, the states that EMR would give its cluster and its step."""


async def _body(request: Request) -> bytes:
    """Reads the body, up to a limit. FastAPI would round decimals, and quote a faulty body back."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"The body is over the limit of {MOST_BYTES >> 20} MiB.")
    return bytes(body)


def _check_query(request: Request) -> None:
    """Refuses an unknown or repeated parameter, which FastAPI would pass over."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            listed = ", ".join(known) or "none"
            raise HTTPException(400, f"This endpoint has no parameter {name}. It takes {listed}.")
        if len(request.query_params.getlist(name)) > 1:
            raise HTTPException(400, f"The parameter {name} is given twice. Give it once.")


def _runner(request: Request) -> Any:
    return request.app.state.runner


def _schedules(request: Request) -> Any:
    return request.app.state.schedules


def _takes(schema: JsonObject, example: JsonObject) -> JsonObject:
    """Describes a body for the API page, which FastAPI cannot do for one that we parse."""
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


Body = Annotated[bytes, Depends(_body)]
TheRunner = Annotated[RunQueue, Depends(_runner)]
TheSchedules = Annotated[Schedules, Depends(_schedules)]
Name = Annotated[str, Query(description="For a migration job, AWSENV-emr-PIPELINENAME-pipeline.")]

# TokenGuard checks the token. This only tells the API page to ask for it.
_ASKS_FOR_TOKEN = Depends(HTTPBearer(auto_error=False))
router = APIRouter(prefix="/api/v1", dependencies=[_ASKS_FOR_TOKEN, Depends(_check_query)])
_JOB = {
    "source": {"platform": "filesystem", "path": "people.csv", "fileformat": "csv"},
    "destination": {"platform": "filesystem", "path": "people", "fileformat": "parquet"},
    "cluster": {"pipelinename": "people", "awsenv": "dev", "cronexpression": "0 21 * * *"},
}
_COPY_SCHEMA = CopyRequest.model_json_schema()
_COPY = {"pipelinename": "staging", "src": "production.db", "dst": "staging.db"}


@router.post("/DataPullPipeline", status_code=202, openapi_extra=_takes({"type": "object"}, _JOB))
def submit_a_migration_job(body: Body, runner: TheRunner, schedules: TheSchedules) -> Response:
    """Runs a job now, or by its `cronexpression`. Either replaces the schedule of that name."""
    return _submit(submissions.migration(body, runner.settings.engine), schedules)


@router.post("/copies", status_code=202, openapi_extra=_takes(_COPY_SCHEMA, _COPY))
def submit_a_graph_copy(body: Body, schedules: TheSchedules) -> Response:
    """Runs a copy now, or by its `cronexpression`. Either replaces the schedule of that name."""
    return _submit(submissions.copy(body), schedules)


@router.get("/DataPullPipelineStatus")
def show_status(pipelinename: Name, runner: TheRunner) -> Response:
    """Gives the state of each run by its id, in EMR's words."""
    runs = [run for run in _history(pipelinename, runner) if run.status != "skipped"]
    cluster, job = ({run.id: _EMR_STATES[run.status][part] for run in runs} for part in (0, 1))
    return _json({"clusterStatus": cluster, "jobStatus": job})


@router.post("/TerminateCluster")
def terminate_a_run(pipelinename: Name, runner: TheRunner) -> Response:
    """Stops the pipeline's run, and on EMR ends a cluster that was kept. The schedule stays."""
    _history(pipelinename, runner)
    run = runner.terminate(pipelinename)
    said = [f"Run {run.id} was told to stop." if run else f"{pipelinename} is not running."]
    try:
        if not (run and run.started_at):  # Otherwise the runner does it, once the run has ended.
            said += runner.end_clusters(pipelinename)
    except GraphferryError as error:
        raise HTTPException(502, f"{said[0]} A cluster may still be up. {error}") from None
    return reply(200, " ".join(said), run=run and run.id)


async def check_health() -> Response:
    """Answers 200 while the service is up. It needs no token."""
    return reply(200, "The service is up.")


def show_metrics(runner: TheRunner) -> Response:
    """Gives each pipeline's last success and lag, for Prometheus."""
    return Response(monitoring.metrics(runner.store), media_type=monitoring.METRICS_TYPE)


@router.get("/schedules")
def list_schedules(runner: TheRunner) -> Response:
    """Gives each schedule, with its job and its next tick."""
    return _json([_schedule(*stored) for stored in runner.store.schedules()])


@router.delete("/schedules")
def remove_a_schedule(pipelinename: Name, schedules: TheSchedules) -> Response:
    """Removes a pipeline's schedule. A run that has started goes on."""
    if not schedules.remove(pipelinename):
        raise HTTPException(404, f"{pipelinename} has no schedule.")
    return reply(200, f"The schedule of {pipelinename} was removed.")


@router.post("/schedules/run", status_code=202)
def run_a_schedule_now(pipelinename: Name, runner: TheRunner) -> Response:
    """Runs a scheduled pipeline now. Its schedule stays as it is."""
    for pipeline, _ in runner.store.schedules(pipelinename):
        return _started(runner.start(pipeline))
    raise HTTPException(404, f"{pipelinename} has no schedule.")


@router.get("/runs")
def list_runs(
    runner: TheRunner,
    pipelinename: str | None = None,
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Response:
    """Gives runs and skipped ticks, newest first. A job's own `pipelinename` will do."""
    name = None if pipelinename is None else _full_name(pipelinename, runner)
    return _json([_public(run) for run in runner.store.runs(name, limit, status)])


@router.get("/runs/{number}")
def show_a_run(number: Annotated[int, Path(ge=0, lt=2**63)], runner: TheRunner) -> Response:
    """Gives one run, with its report and the end of its log."""
    if not (details := runner.store.details(number)):
        raise HTTPException(404, f"The history has no run {number}.")
    run, report, log = details
    more = {"report": report and msgspec.Raw(report), "log": log or runner.log_so_far(run)}
    return _json(_public(run) | more)


def _submit(pipeline: Pipeline, schedules: Schedules) -> Response:
    name, (next_up, old) = pipeline.name, schedules.submit(pipeline)
    if isinstance(next_up, Run):
        removal = old and (
            f" Its schedule, {old.cronexpression}, was removed: submit it again to restore it. "
            "POST /api/v1/schedules/run runs a pipeline now and keeps its schedule."
        )
        return _started(next_up, removal or "")
    change = f" That replaces its schedule {old.cronexpression}." if old else ""
    message = f"{name} will first run at {next_up:%Y-%m-%d %H:%M} UTC.{change}"
    return reply(202, message, pipelinename=name)


def _started(run: Run, more: str = "") -> Response:
    name = run.pipelinename
    return reply(202, f"This is run {run.id} of {name}.{more}", pipelinename=name, run=run.id)


def _full_name(name: str, runner: RunQueue) -> str:
    if name in (names := runner.store.names()):
        return name
    meant = sorted(full for full in names if full.endswith(f"-emr-{name}-pipeline"))
    if not meant:
        raise HTTPException(404, f"There is no pipeline {name}.{suggestion(name, names)}")
    if len(meant) > 1:
        raise HTTPException(400, f"{name} could be {' or '.join(meant)}. Give one of those.")
    return meant[0]


def _history(name: str, runner: RunQueue) -> list[Run]:
    runs = runner.store.runs(name, 2 * RUNS_OF_A_PIPELINE)
    if not (runs or runner.store.schedules(name)):
        hint = "A migration job goes by AWSENV-emr-PIPELINENAME-pipeline."
        raise HTTPException(404, f"There is no pipeline {name}. {hint}")
    return runs


def _schedule(pipeline: Pipeline, next_at: object) -> JsonObject:
    named = {"pipelinename": pipeline.name, "kind": pipeline.kind}
    times = {"cronexpression": pipeline.cronexpression, "next_at": next_at}
    return named | times | {"job": msgspec.Raw(pipeline.job)}


def _public(run: Run) -> JsonObject:
    return {key: value for key, value in msgspec.structs.asdict(run).items() if key != "recipients"}


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        return reply(400, " ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors()))
    return reply(409 if isinstance(error, BusyError) else 400, str(error))


def application(runner: RunQueue, schedules: Schedules, token: str) -> TokenGuard:
    app = FastAPI(
        title="graphferry",
        version=version("graphferry"),
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    for kind in (HTTPException, RequestValidationError, GraphferryError):
        app.add_exception_handler(kind, _refusal)
    app.state.runner, app.state.schedules = runner, schedules
    app.include_router(router)
    app.get("/api/v1/healthCheck")(check_health)  # A probe may add parameters of its own.
    app.get("/metrics", dependencies=[_ASKS_FOR_TOKEN])(show_metrics)
    # By default the page would keep the token in the browser, and call Swagger's validator.
    patch_fastapi(app, swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None})
    return TokenGuard(app, token, _PUBLIC)
