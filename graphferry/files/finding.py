"""Finds the files of a load, and the model of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from graph_core.errors import ConfigError, suggestion
from graphferry.errors import OptionError
from graphferry.files import folder as folders
from graphferry.files.folder import Listed, Manifest
from graphferry.files.options import FileFormat, LoadOptions

InputFormat = FileFormat | Literal["xlsx"]
_FORMATS: dict[str, InputFormat] = {
    **dict.fromkeys(("csv", "tsv", "txt"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    "parquet": "parquet",
    "xlsx": "xlsx",
}
_NOT_IN_FOLDERS = (".txt", ".json")
"""More likely notes or settings than rows."""


@dataclass(frozen=True)
class Input:
    """A file to load."""

    path: Path
    model: str
    format: InputFormat
    is_raw: bool
    listed: Listed | None = None
    """Set if an export wrote it."""
    is_pristine: bool = False
    """It is byte for byte what the export wrote, so nothing in it is ambiguous."""


def find(path: Path, options: LoadOptions) -> tuple[list[Input], Manifest | None]:
    """Lists the files to load, with the manifest of the export that wrote them, if one did."""
    is_folder = path.is_dir()
    folder = path if is_folder else path.parent
    manifest = folders.read_manifest(folder)
    if manifest and not (is_folder or path.name in manifest.files):
        manifest = None
    if manifest and not manifest.finished:
        raise ConfigError(f"The export to {folder} did not finish. Run it again.")
    if is_folder and options.model:
        raise OptionError("--model is for one file. To choose among a folder's, give --models.")
    if not is_folder and (options.models or options.exclude_models):
        raise OptionError(
            "--models and --exclude-models are for a folder. For a file, use --model."
        )
    paths = _chosen(_in_folder(path, manifest), options) if is_folder else [path]
    return [_input(one, manifest, options) for one in paths], manifest


def _in_folder(folder: Path, manifest: Manifest | None) -> list[Path]:
    found = [
        path
        for path in sorted(folder.iterdir())
        if _format_of(path) and path.suffix.lower() not in _NOT_IN_FOLDERS
        if not path.name.startswith((".", "~$"))  # A spreadsheet's lock files have such names.
    ]
    if not (found or manifest):
        raise ConfigError(f"{folder} has no .csv, .jsonl, .parquet or .xlsx file.")
    listed = [folder / name for name in manifest.files] if manifest else []
    return sorted({*found, *listed})


def _chosen(paths: list[Path], options: LoadOptions) -> list[Path]:
    models = {_model_of(path) for path in paths}
    wanted, unwanted = _names(options.models), _names(options.exclude_models)
    for name in sorted((wanted | unwanted) - models):
        raise ConfigError(f"The folder has no file for {name}.{suggestion(name, models)}")
    return [path for path in paths if _model_of(path) in (wanted or models) - unwanted]


def _names(given: Iterable[str]) -> set[str]:
    return set(",".join(given).replace(",", " ").split())


def _model_of(path: Path) -> str:
    return path.name.partition(".")[0]


def _format_of(path: Path) -> InputFormat | None:
    return _FORMATS.get(path.name.lower().removesuffix(".gz").rpartition(".")[2])


def _input(path: Path, manifest: Manifest | None, options: LoadOptions) -> Input:
    model, listed = _model_of(path), manifest.files.get(path.name) if manifest else None
    if not path.is_file():
        way_out = f" The export wrote it. To load the rest, add --exclude-models {model}."
        raise ConfigError(f"There is no file {path}.{way_out * bool(listed)}")
    if not (kind := _format_of(path)):
        raise ConfigError(
            f"{path} is not a .csv, .jsonl, .parquet or .xlsx file. Save it as one, or for a "
            "graph, use `graphferry copy`."
        )
    is_pristine = bool(listed and listed.sha256 == folders.digest(path))
    is_raw = manifest.raw_csv if manifest and listed else options.raw_csv
    return Input(path, options.model or model, kind, is_raw, listed, is_pristine)
