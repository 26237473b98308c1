"""The project file, graphferry.yaml: its named graphs, and the protection of some from writes."""

from graphferry.project.file import VARIABLE, Project, current, named_graph, resolve, using
from graphferry.project.graphs import NamedGraph
from graphferry.project.protection import check_unprotected, refusal

__all__ = [
    "VARIABLE",
    "NamedGraph",
    "Project",
    "check_unprotected",
    "current",
    "named_graph",
    "refusal",
    "resolve",
    "using",
]
