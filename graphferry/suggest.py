"""The library's `suggest_mask`."""

import os
from contextlib import ExitStack

from pydantic import SecretStr

import destination_graph
from graph_core.dialects.endpoint import Endpoint
from graphferry import calls
from graphferry.errors import OptionError
from graphferry.runner.address import parse_address


def suggest_mask(
    address: str | os.PathLike[str], *, rows: int = 2000, api_key: str | None = None
) -> str:
    """Returns the text of a mask file for the graph, which passes `mask_strict` as it is.

    It judges by names, and by the first `rows` rows of each model. It shows none of their values.
    """
    if rows < 1:
        raise OptionError("rows must be at least 1.")
    with calls.typed_errors(), ExitStack() as stack:
        key = SecretStr(api_key) if api_key else None
        setup = parse_address(os.fspath(address), "source", key=key)
        graph = Endpoint.parse(setup.served(stack).endpoint).open()
        graph.check()
        return destination_graph.suggest_mask(graph, rows)
