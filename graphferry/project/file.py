"""Finds and reads the project file."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from graph_core.config import files, yaml_text
from graph_core.config.files import FileError, local_path
from graph_core.config.yaml_text import Node
from graph_core.errors import ConfigError, suggestion
from graphferry.project.graphs import GraphSettings, NamedGraph, from_folder
from graphferry.project.sections import checked, members_of, refuse_literal_secrets

VARIABLE = "GRAPHFERRY_PROJECT"
FILE_NAMES = ("graphferry.yaml", "graphferry.yml")
NAME = re.compile(r"\w[\w-]*")
"""With no dot, slash or colon, a graph's name cannot be taken for a path or a URL."""
_BARE_VARIABLE = re.compile(r"[{,] *[\w-]+: +[^\"'\n,{]*\$\{")

_chosen: ContextVar["Project | None"] = ContextVar("project", default=None)


@dataclass(frozen=True)
class Project:
    """A project file. Its graphs have been validated, and a job is when it runs."""

    path: Path
    graphs: dict[str, NamedGraph]
    jobs: dict[str, Node]

    @classmethod
    def read(cls, path: Path) -> "Project":
        text = files.read_text(path)
        try:
            root = yaml_text.parse(text, str(path), merges=True)
        except FileError as error:
            hint = ' Between braces, a variable needs quotes: "${NAME}".'
            raise FileError(f"{error}{hint * bool(_BARE_VARIABLE.search(text))}") from None
        sections = members_of(root, ("graphs", "jobs"))
        path, graphs = path.absolute(), {}
        for name, node in _by_name(sections.get("graphs"), "prod: {url: ADDRESS}").items():
            settings = GraphSettings(**checked(GraphSettings, node))
            graphs[name] = NamedGraph(name, settings, node, path.parent)
        return cls(path, graphs, _by_name(sections.get("jobs"), "nightly: {from: A, to: B}"))

    def address(self, text: str, node: Node) -> str:
        """A job's source or destination. A path starts from this file."""
        if text in self.graphs:
            return text
        if NAME.fullmatch(text) and not (self.path.parent / text).exists():
            raise node.error(f"there is no graph {text}.{suggestion(text, self.graphs)}")
        return from_folder(self.path.parent, text)


def current() -> Project | None:
    """The project whose names are in use: a running job's, GRAPHFERRY_PROJECT, or the nearest."""
    if project := _chosen.get():
        return project
    if named := os.environ.get(VARIABLE):
        return Project.read(local_path(named))
    match list(_files_around(Path())):
        case [one, other, *_] if one.parent == other.parent:
            raise ConfigError(
                f"{one.absolute().parent} has both {' and '.join(FILE_NAMES)}. Keep one."
            )
        case [nearest, *_]:
            return Project.read(nearest)
    return None


def protecting(*folders: Path) -> Iterator[Project]:
    """Yields the projects that may protect a graph: those named, and those around the folders."""
    if project := _chosen.get():
        yield project
    if named := os.environ.get(VARIABLE):
        yield Project.read(local_path(named))
    for path in (path for folder in folders for path in _files_around(folder)):
        # A fault in any other file is no reason to stop a write. A misspelt `protected` is one.
        if "prot" in files.read_text(path).lower():
            yield Project.read(path)


@contextmanager
def using(project: Project) -> Iterator[None]:
    """Makes `project` the current one, in this thread."""
    token = _chosen.set(project)
    try:
        yield
    finally:
        _chosen.reset(token)


def _files_around(folder: Path) -> Iterator[Path]:
    """Yields the project files of a folder and of each one above it, nearest first."""
    folder = Path(os.path.realpath(folder))
    for parent, name in product((folder, *folder.parents), FILE_NAMES):
        if os.path.lexists(path := parent / name) and not _is_a_strangers(path):
            yield Path(name) if parent == Path.cwd() else path


def _is_a_strangers(path: Path) -> bool:
    """Whether another user has left it in a folder such as /tmp. It could ask for any variable."""
    folder = path.parent.stat()
    is_public = folder.st_mode & stat.S_ISVTX and folder.st_mode & stat.S_IWOTH
    return bool(is_public) and path.lstat().st_uid not in (os.geteuid(), folder.st_uid)


def named_graph(address: str) -> NamedGraph | None:
    """Outside a job, a database of that name in the working folder comes first."""
    if not NAME.fullmatch(address) or (_is_database(address) and not _chosen.get()):
        return None
    return project.graphs.get(address) if (project := current()) else None


def _is_database(name: str) -> bool:
    if not Path(name).is_file():
        return False
    with Path(name).open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def resolve(address: str | os.PathLike[str]) -> str:
    """The URL or the path that a graph's name stands for. Any other address stays as it is."""
    graph = named_graph(os.fspath(address))
    return graph.address if graph else os.fspath(address)


def _by_name(section: Node | None, example: str) -> dict[str, Node]:
    if section is None or section.value in (None, {}):
        return {}
    members = section.members(f"names with their settings, as in `{example}`")
    for name, member in members.items():
        if not NAME.fullmatch(name):
            raise member.error(f"{name} cannot be a name. Use letters, digits, _ and -.")
        refuse_literal_secrets(member)
    return members
