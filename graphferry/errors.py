"""The errors that the library raises. Each is a GraphferryError."""

from graph_core.errors import ConfigError, GraphferryError, RowError, ServerError, explain

__all__ = ["ConfigError", "GraphferryError", "RowError", "ServerError", "explain"]


class OptionError(ConfigError):
    """An option is unknown, has an invalid value, or contradicts another. Nothing has run."""


class VerificationError(GraphferryError):
    """A comparison did not prove that the destination holds what was copied."""
