"""Opens both ends of a run. Start reading at `connectors.py`."""

from graphferry.runner.prepare.connectors import open_source, prepare
from graphferry.runner.prepare.opened import OpenConnector, Prepared, naming

__all__ = ["OpenConnector", "Prepared", "naming", "open_source", "prepare"]
