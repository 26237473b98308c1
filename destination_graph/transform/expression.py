"""Compiles and runs a JSONata expression, and explains its errors."""

from typing import Any

from destination_graph.transform.jsonata_patches import engine, limits
from destination_graph.transform.jsonata_patches.engine import JException, Jsonata, RefusedError
from destination_graph.transform.jsonata_patches.evaluation import result_of
from destination_graph.transform.jsonata_patches.regexes import Regex
from destination_graph.transform.jsonata_patches.values import to_engine
from graph_core.errors import ConfigError, GraphferryError, RowError
from graph_core.exact_json import JsonObject

_SECONDS_TO_COMPILE = 30
# `$eval`, `and` and `or` put an error of their own in the place of the one that they met.
_STAND_INS = ("D3120", "D3121", "Unexpected")


class Expression:
    """A JSONata expression, compiled once, with limits of time and memory for each record."""

    def __init__(self, text: str, *, seconds: float, may_quote_values: bool = True) -> None:
        self._text, self._seconds, self._may_quote_values = text, seconds, may_quote_values
        limits.start(_SECONDS_TO_COMPILE)
        try:
            self._engine = Jsonata(text, Regex, sequence=limits.MAX_SEQUENCE_ITEMS)
        except (IndexError, AttributeError):  # How the parser meets an early end.
            raise ConfigError("The JSONata expression is invalid: it is incomplete.") from None
        except (RecursionError, TimeoutError, GraphferryError):
            raise ConfigError("The JSONata expression is too long or too deeply nested.") from None
        except (RuntimeError, TypeError, ValueError) as error:
            at = self._at(error)
            raise ConfigError(f"The JSONata expression is invalid{at}: {error}") from None
        finally:
            limits.stop()
        for name, function in engine.FUNCTIONS.items():
            self._engine.register_function(name, function)
        self._engine.set_validate_input(False)
        self._engine.set_output_convert_nulls(False)
        self._engine.environment.set_evaluate_entry_callback(limits.check)

    def apply(self, record: JsonObject) -> Any:
        """Evaluates the expression on a record. None stands for no result as well as for null."""
        given = to_engine(record)
        Jsonata.CURRENT.jsonata = self._engine  # Or `$now` would ask the last one compiled.
        limits.start(self._seconds)
        try:
            return result_of(self._engine, given)
        except Exception as error:  # noqa: BLE001 (the engine lets Python's own errors through)
            raise self._explained(error) from None
        finally:
            limits.stop()

    def _explained(self, error: BaseException) -> GraphferryError:
        at = self._at(error)
        while isinstance(error, JException) and error.error in _STAND_INS and error.__context__:
            error = error.__context__
        if isinstance(error, GraphferryError):
            return error
        if isinstance(error, TimeoutError):
            return RowError(
                f"The expression took over {self._seconds:g} s (jsonata_timeout_seconds)."
            )
        if isinstance(error, RecursionError):
            return RowError("The expression recurses too deeply.")
        return RowError(f"The expression failed{at}: {self._cause(error)}.")

    def _cause(self, error: BaseException) -> str:
        if not isinstance(error, JException):
            return f"a step got a value that it cannot take ({type(error).__name__})"
        code = error.error
        if code == "T0410":  # The engine's own words for it name neither argument nor type.
            return "a function got an argument of the wrong type, such as null in place of text"
        if code in ("D2014", "D2015"):
            return f"it makes a list of over {limits.MAX_SEQUENCE_ITEMS:,} items"
        may_show = self._may_quote_values or isinstance(error, RefusedError)
        return (may_show and str(error).rstrip(".")) or f"error {code}"

    def _at(self, error: BaseException) -> str:
        position = getattr(error, "location", None)
        if not isinstance(position, int) or position <= 0:
            return ""
        before = self._text[:position].split("\n")
        return f" at line {len(before)}, column {max(len(before[-1]), 1)} (position {position})"
