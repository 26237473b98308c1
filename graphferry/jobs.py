"""Runs a job of the project file. A job is a copy, with any of its options."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from threading import Event
from typing import IO, Any, NoReturn, get_args

from pydantic import Field, create_model

from graph_core.config.base import Name
from graph_core.config.files import local_path
from graph_core.errors import ConfigError, GraphferryError, suggestion
from graph_core.exact_json import JsonObject
from graphferry import api, calls
from graphferry import project as projects
from graphferry.errors import OptionError
from graphferry.project import Project
from graphferry.project.graphs import from_folder
from graphferry.project.sections import checked, filled
from graphferry.runner.connector_config import merge
from graphferry.runner.copy_options import ConnectorConfig, CopyOptions, seconds_in
from graphferry.runner.report import CopyReport
from graphferry.runner.reporting.files import CopyFile
from graphferry.runner.state.status import StatusReport, status_of
from graphferry.runner.tracker import Tracker

_ENDS = {"from": "src", "to": "dst"}
_CONFIGS = {"src_config", "dst_config"}
_REPORTS = (".json", ".md", ".html")
_ADDRESSES: dict[str, Any] = {
    "from": (Name, Field(description="The source: a graph's name, or an address.")),
    "to": (Name, Field(description="The destination: a graph's name, or an address.")),
}
Job = create_model("Job", __base__=CopyOptions, __doc__="A copy, for `run`.", **_ADDRESSES)


def run(
    job: str,
    *,
    project: api.Address | None = None,
    progress: api.Progress | None = None,
    output: IO[bytes] | None = None,
    stop: Event | None = None,
    **keywords: Any,
) -> CopyReport:
    """Runs a job of the file `project`, or else of the nearest graphferry.yaml, as `copy` would.

    Keywords are those of `copy`, with `src` and `dst`. They override the job's, except that
    `src_config` and `dst_config` add to them. Their paths start from the working folder.
    """
    report = keywords.get("report")
    try:
        with calls.typed_errors():
            found = find(project)
            report = report or _path_of(found, job, "report")
            arguments = arguments_of(found, job, keywords)
    except GraphferryError as error:
        _report_failure(error, report)
    with projects.using(found):
        return api.copy(**arguments, progress=progress, output=output, stop=stop)


def status(
    state: api.Address | None = None,
    *,
    job: str | None = None,
    project: api.Address | None = None,
    max_lag: str | float | timedelta | None = None,
) -> StatusReport:
    """Tells how far behind the copy with this state file is, or this job of the project file.

    A lag over `max_lag` is no error: look at the report's `exit_code`.
    """
    if bool(state) == bool(job):
        raise OptionError("Give either --state FILE or the name of a job.")
    try:
        most = None if max_lag is None else seconds_in(max_lag)
    except ValueError as error:
        raise OptionError(f"--max-lag: {error}.") from None
    with calls.typed_errors():
        if job:
            _check_has(found := find(project), job)
            state = _path_of(found, job, "state")
        if not state:
            raise ConfigError(f"The job {job} keeps no state. Give it `state: FILE`.")
        if not (path := local_path(state)).exists():
            raise ConfigError(f"There is no state file {path}, so no copy with it has succeeded.")
        return status_of(path, most)


def find(path: api.Address | None = None) -> Project:
    if found := projects.current() if path is None else Project.read(local_path(path)):
        return found
    raise ConfigError(
        f"There is no graphferry.yaml in {Path.cwd()} or above it. Write one, or name it with "
        "--project or GRAPHFERRY_PROJECT."
    )


def arguments_of(project: Project, job: str, keywords: JsonObject) -> JsonObject:
    """The arguments of `copy` for a job. What a keyword replaces needs none of its variables."""
    _check_has(project, job)
    node = project.jobs[job]
    keywords = {name: value for name, value in keywords.items() if value is not None}
    if keywords.get("dry_run"):
        keywords.setdefault("verify", False)  # A trial of the job writes nothing to verify.
        keywords.setdefault("watch", None)
    moved = {end: name for end, name in _ENDS.items() if name in keywords}
    # A job's keys and headers are for its own graphs, and not for those that replace them.
    replaced = {*(keywords.keys() - _CONFIGS), *moved, *(f"{n}_api_key" for n in moved.values())}
    values, folder = checked(Job, node, replaced=replaced, fills=True), project.path.parent
    for name, value in values.items():
        if _holds_paths(Job.model_fields[name].annotation) or name in _CONFIGS:
            values[name] = _with_paths(folder, value)
    for name in values.keys() & {f"{name}_config" for name in moved.values()}:
        values[name] = _without_credentials(values[name])
    for end in values.keys() & _ENDS:
        values[_ENDS[end]] = project.address(values.pop(end), node.value[end])
    for name in keywords.keys() & values.keys() & _CONFIGS:
        keywords[name] = _merged(values[name], keywords[name])
    return values | keywords


def _check_has(project: Project, job: str) -> None:
    if job not in project.jobs:
        others = f" Its jobs are {', '.join(project.jobs)}." if project.jobs else ""
        hint = suggestion(job, project.jobs) or others
        raise ConfigError(f"{project.path} has no job {job}.{hint}")


def _path_of(project: Project, job: str, option: str) -> str | None:
    node = project.jobs.get(job)
    named = node.value.get(option) if node and type(node.value) is dict else None
    if not (named and named.text):
        return None
    return from_folder(project.path.parent, filled(named.text, named))


def _report_failure(error: GraphferryError, report: api.Address | None) -> NoReturn:
    """Raises the error of a job that cannot start. Its report must not tell of an old success."""
    path = local_path(report) if report else None
    # Nothing has checked yet that the file has no other use.
    is_safe = path and (path.suffix.lower() in _REPORTS or not path.exists())
    with CopyFile(path if is_safe else None, Tracker()).recording_failure():
        raise error


def _holds_paths(kind: Any) -> bool:
    return kind is Path or any(map(_holds_paths, get_args(kind)))


def _with_paths(folder: Path, value: Any) -> Any:
    """Makes paths start from `folder`. In a connector's config, a path's key ends in `_file`."""
    if type(value) is dict:
        return {
            key: _with_paths(folder, held) if key.endswith(("_file", "_configs")) else held
            for key, held in value.items()
        }
    if type(value) is list:
        return [_with_paths(folder, item) for item in value]
    return from_folder(folder, value) if type(value) is str else value


def _without_credentials(config: JsonObject) -> JsonObject:
    return {
        key: _without_credentials(held) if key == "edition_configs" and type(held) is dict else held
        for key, held in config.items()
        if key not in ("api_key", "hasura_admin_secret", "headers")
    }


def _merged(job: JsonObject, over: ConnectorConfig) -> Callable[[], JsonObject]:
    return lambda: merge(job, over() if callable(over) else over)
