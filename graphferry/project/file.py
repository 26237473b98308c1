"""Finds and reads the project file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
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


def in_force() -> Iterator[Project]:
    """Yields the project of a running job, GRAPHFERRY_PROJECT, and those around the folder."""
    if project := _chosen.get():
        yield project
    if named := os.environ.get(VARIABLE):
        yield Project.read(local_path(named))
    yield from projects_around(Path())


def current() -> Project | None:
    """The project whose names are in use."""
    return next(in_force(), None)


@contextmanager
def using(project: Project) -> Iterator[None]:
    """Makes `project` the current one, in this thread."""
    token = _chosen.set(project)
    try:
        yield
    finally:
        _chosen.reset(token)


def projects_around(folder: Path) -> Iterator[Project]:
    """Yields the project of a folder and of each one above it, nearest first."""
    folder = Path(os.path.realpath(folder))
    for parent in (folder, *folder.parents):
        found = [parent / name for name in FILE_NAMES if os.path.lexists(parent / name)]
        if len(found) > 1:
            raise ConfigError(f"{parent} has both {' and '.join(FILE_NAMES)}. Keep one.")
        for path in found:
            yield Project.read(Path(path.name) if parent == Path.cwd() else path)


def named_graph(address: str) -> NamedGraph | None:
    project = current() if NAME.fullmatch(address) else None
    return project.graphs.get(address) if project else None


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
