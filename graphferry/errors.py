"""The errors that the library raises. Each is a GraphferryError."""

from graph_core.errors import ConfigError, GraphferryError, RowError, ServerError

__all__ = ["ConfigError", "GraphferryError", "RowError", "ServerError", "VerificationError"]


class VerificationError(GraphferryError):
    """The rows were written, and a comparison then found that the destination differs."""
