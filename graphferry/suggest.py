"""The library's `suggest_mask`."""

import os
from collections.abc import Mapping
from typing import Any

import destination_graph
from graphferry import calls
from graphferry.errors import OptionError
from graphferry.runner.address import open_graph


def suggest_mask(
    address: str | os.PathLike[str],
    *,
    rows: int = 2000,
    api_key: str | None = None,
    src_config: Mapping[str, Any] | None = None,
) -> str:
    """Returns the text of a mask file for the graph, which passes `mask_strict` as it is.

    It judges by names, and by the first `rows` rows of each model, and shows none of their values.
    The key is `api_key`, or else SRC_API_KEY. `src_config` has keys such as `headers`.
    """
    if type(rows) is not int or rows < 1:
        raise OptionError("rows must be a whole number, and at least 1.")
    config = dict(src_config or {})
    with calls.typed_errors(), open_graph(address, "source", config, api_key) as graph:
        return destination_graph.suggest_mask(graph, rows)
