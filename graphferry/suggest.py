"""The library's `suggest_mask`."""

import os

import destination_graph
from graphferry import calls
from graphferry.errors import OptionError
from graphferry.runner.address import open_graph


def suggest_mask(
    address: str | os.PathLike[str], *, rows: int = 2000, api_key: str | None = None
) -> str:
    """Returns the text of a mask file for the graph, which passes `mask_strict` as it is.

    It judges by names, and by the first `rows` rows of each model. It shows none of their values.
    """
    if rows < 1:
        raise OptionError("rows must be at least 1.")
    with calls.typed_errors(), open_graph(address, key=api_key) as graph:
        return destination_graph.suggest_mask(graph, rows)
