"""The two graphs of a comparison."""

from graphferry.runner.prepare import Pair

__all__ = ["Pair"]
