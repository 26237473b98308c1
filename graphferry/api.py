"""The library's functions for graphs: copy, diff, check, serve and salvage.

Each prints nothing, works from any thread, and raises only GraphferryError. An address is
`https://HOST/graphs/NAME`, `v1+https://HOST/graphs/NAME`, `hasura+https://HOST`,
`graphql+https://HOST/PATH`, `PATH.db`, or the name of a graph in graphferry.yaml.
"""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from threading import Event
from typing import IO, Any

from pydantic import SecretStr

from graph_core.dialects.endpoint import Endpoint
from graph_core.dialects.interface import restriction_of
from graph_core.errors import ConfigError
from graphferry import calls, project
from graphferry.errors import OptionError
from graphferry.local_graph.integrity import salvage as salvaging
from graphferry.local_graph.integrity.completeness import check_finished
from graphferry.local_graph.storage import graph_file
from graphferry.local_graph.storage.copy_history import CopyRecord
from graphferry.runner.address import parse_address
from graphferry.runner.copy_options import CopyOptions, DiffOptions
from graphferry.runner.plan import plan_copy
from graphferry.runner.report import CopyReport, DiffReport
from graphferry.runner.reporting.evidence import Request
from graphferry.runner.reporting.files import check_outputs
from graphferry.runner.run import execute

Address = str | os.PathLike[str]
Progress = Callable[[CopyReport], object]


def copy(
    src: Address,
    dst: Address,
    options: CopyOptions | None = None,
    *,
    progress: Progress | None = None,
    output: IO[bytes] | None = None,
    stop: Event | None = None,
    **keywords: Any,
) -> CopyReport:
    """Copies the graph `src` to `dst`, and returns once everything has arrived.

    Keywords are the fields of CopyOptions, and override `options`. `progress` is given the report
    so far, about ten times a second and from another thread. A failure raises an error whose
    `report` says how far the copy came. Under `skip_invalid`, look at the report's `exit_code`.
    `output` gets the records of a dry run whose `dst_config` has `log_records`.

    With `watch`, it returns the sum of its rounds, once `stop` is set or, in the main thread, on
    SIGINT or SIGTERM.
    """
    src, dst, chosen = os.fspath(src), os.fspath(dst), CopyOptions.merged(options, keywords)
    check_outputs(dict(chosen), SRC=src, DST=dst)
    asked = Request(src, dst, chosen)
    if chosen.watch:
        from graphferry.runner.watch.rounds import watch  # Not before a copy's connectors start.

        return watch(asked, progress, stop)
    return execute(lambda _: plan_copy(*asked), chosen.report, progress, output, asked=asked)


def diff(
    src: Address,
    dst: Address,
    options: DiffOptions | None = None,
    *,
    report: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> DiffReport:
    """Compares `dst` with what a copy of `src` would write there. Writes nothing.

    Graphs that differ are no error: look at the report's `equal`. If a subset, query or transform
    leaves nothing to compare, it raises VerificationError, unless `allow_empty` is set. `report`
    is a file for the outcome. That of a CopyOptions is left alone, since it is the copy's.
    """
    from graphferry.runner.compare.checks import execute_diff  # As in `copy`.

    src, dst, chosen = os.fspath(src), os.fspath(dst), DiffOptions.merged(options, keywords)
    path = calls.local_path(report) if report else None
    check_outputs(dict(chosen, report=path), SRC=src, DST=dst)
    as_copy = CopyOptions.merged(chosen, {"mirror": chosen.mirror or bool(chosen.keep_origin)})
    return execute_diff(Request(src, dst, as_copy), path, progress)


@dataclass(frozen=True)
class CheckReport:
    """What `check` has found at an address."""

    copies: tuple[CopyRecord, ...] = ()
    """For a local graph, the copies that filled it."""
    models: tuple[str, ...] = ()
    populated: tuple[str, ...] = ()
    """The models that have rows."""
    restriction: str | None = None
    """What a read may lack, if the key is that of a Hasura role."""


def check(
    address: Address,
    *,
    dst: bool = False,
    api_key: str | None = None,
    src_config: Mapping[str, Any] | None = None,
    dst_config: Mapping[str, Any] | None = None,
    progress: Callable[[CheckReport], object] | None = None,
) -> CheckReport:
    """Raises unless the graph answers, takes the key and, if it is a file, is whole.

    The key is `api_key`, or else comes from SRC_API_KEY, or with `dst` from DST_API_KEY.
    `src_config` has keys such as `headers` and `ca_file`. `dst_config` does too, and implies `dst`.
    """
    report = CheckReport()
    with (
        calls.typed_errors(lambda: report),
        calls.reporting(progress, lambda: report),
        ExitStack() as stack,
    ):
        key = SecretStr(api_key) if api_key else None
        if (dst := dst or bool(dst_config)) and src_config:
            raise OptionError("check takes the keys of one end: --src.KEY, or else --dst.KEY.")
        config = dict(src_config or dst_config or {})
        if dst:  # Here, every key is one of the connection.
            config = {"edition_configs": config.pop("edition_configs", {}) | config}
        setup = parse_address(os.fspath(address), "destination" if dst else "source", config, key)
        if setup.file:
            report = CheckReport(graph_file.read_header(setup.file).copies)
        graph = Endpoint.parse(setup.served(stack).endpoint, "Connection settings").open()
        graph.check()
        models = tuple(graph.schema.models)
        populated = compress(models, graph.exists([(name, {}) for name in models]))
        report = replace(
            report, models=models, populated=tuple(populated), restriction=restriction_of(graph)
        )
    return report


@dataclass(frozen=True)
class ServedGraph:
    """A local graph that answers over HTTP."""

    address: str
    """For `copy`, `diff` and `check`. GraphQL requests go to this followed by `/graphql`."""
    key: str = field(repr=False)
    """The API key, which is also the whole value of the `Authorization` header."""


@contextmanager
def serve(path: Address, *, key: str | None = None, port: int = 0) -> Iterator[ServedGraph]:
    """Serves a local graph over the Faros V2 API, on loopback, until the block ends.

    By default it takes a free port and makes a random key. Mutations change the file, unless it is
    protected.
    """
    from graphferry.local_graph import server  # A copy between servers need not load one.

    key = secrets.token_hex(24) if key is None else key
    with ExitStack() as stack:
        with calls.typed_errors():
            check_finished(file := _file_of(path))
            refusal = project.refusal(file)
            served = stack.enter_context(server.serve(file, key=key, port=port, refusal=refusal))
        yield ServedGraph(f"{served.url}/graphs/{served.graph}", key)


def salvage(path: Address, new_path: Address) -> salvaging.SalvageReport:
    """Saves the rows that can be read of an unfinished or damaged local graph into a new file."""
    with calls.typed_errors():
        project.check_unprotected(new := _file_of(new_path))
        return salvaging.salvage(_file_of(path), new)


def _file_of(address: Address) -> Path:
    if "://" in (resolved := project.resolve(address)):
        raise ConfigError("This takes a local graph, which is a file, and not a graph on a server.")
    return calls.local_path(resolved)
