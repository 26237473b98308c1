"""The library's functions for files of rows: export and load."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from graph_core import extras
from graphferry import calls
from graphferry.api import Address, Progress
from graphferry.files import folder as folders
from graphferry.files.options import ExportOptions, LoadOptions
from graphferry.runner import preflight
from graphferry.runner.plan import Exported, Run, plan_copy
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.report import CopyReport
from graphferry.runner.reporting.evidence import Request
from graphferry.runner.reporting.files import check_outputs
from graphferry.runner.run import execute


def export(
    src: Address,
    folder: Address,
    options: ExportOptions | None = None,
    *,
    progress: Progress | None = None,
    **keywords: Any,
) -> CopyReport:
    """Writes the rows that `copy` would take from `src` to `folder`, one file for each model.

    Keywords are the fields of ExportOptions. `progress`, errors and the report are as for `copy`.
    """
    src, path = os.fspath(src), calls.local_path(folder)
    chosen = ExportOptions.merged(options, keywords)
    check_outputs(dict(chosen), SRC=src, FOLDER=str(path / folders.MANIFEST))

    def plan(workspace: Workspace) -> Run:
        _require_formats("export")
        from graphferry.files.writing import write_folder

        folders.check_writable(path)
        staged = workspace.folder / "export.db"
        run = plan_copy(src, str(staged), chosen)
        write = partial(write_folder, run, path, chosen)
        return replace(run, exported=Exported(str(path.absolute()), write))

    return execute(
        plan, chosen.report, progress, title="Export", asked=Request(src, str(path), chosen)
    )


def load(
    path: Address,
    dst: Address,
    options: LoadOptions | None = None,
    *,
    progress: Progress | None = None,
    **keywords: Any,
) -> CopyReport:
    """Writes the rows of a CSV, JSON Lines or Parquet file, or of a folder of them, to `dst`.

    Keywords are the fields of LoadOptions. `progress`, errors and the report are as for `copy`.
    """
    given, dst = calls.local_path(path), os.fspath(dst)
    chosen = LoadOptions.merged(options, keywords)
    check_outputs(dict(chosen), FILE=str(given), DST=dst)

    def plan(workspace: Workspace) -> Run:
        _require_formats("load")
        from graphferry.files.replay import write_messages

        whole = chosen.model_copy(update={"models": (), "exclude_models": ()})
        run = plan_copy(str(workspace.folder / "load.jsonl"), dst, whole)
        preflight.check_unprotected(run)  # Before the files are read, which may take long.
        with ExitStack() as stack:
            loaded = write_messages(given, run, chosen, stack)
        return replace(run, loaded=loaded)

    return execute(
        plan, chosen.report, progress, title="Load", asked=Request(str(given), dst, chosen)
    )


def _require_formats(command: str) -> None:
    extras.require("migrate", "pyarrow", purpose=f"graphferry {command}")
