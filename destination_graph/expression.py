"""A JSONata expression, compiled once and bounded for each record."""

import time
from functools import partial
from types import SimpleNamespace
from typing import Any

import regex
from jsonata.jexception import JException
from jsonata.jsonata import Jsonata

from destination_graph.exact_jsonata import from_engine, to_engine
from graph_core.errors import ConfigError, RowError
from graph_core.exact_json import Object

MAX_SEQUENCE_ITEMS = 1_000_000


class Expression:
    def __init__(self, text: str, *, seconds: float, may_quote_values: bool = True) -> None:
        self._text, self._seconds, self._may_quote_values = text, seconds, may_quote_values
        self._deadline = 0.0
        try:
            self._engine = Jsonata(text, self._bounded_pattern, sequence=MAX_SEQUENCE_ITEMS)
        except JException as error:
            raise ConfigError(
                f"The JSONata expression is invalid{self._at(error)}: {error}"
            ) from None
        except (IndexError, AttributeError):  # How the parser meets an early end.
            raise ConfigError("The JSONata expression is invalid: it is incomplete.") from None
        except (regex.error, RecursionError, UnicodeError) as error:
            raise ConfigError(f"The JSONata expression is invalid: {error}") from None
        self._engine.set_validate_input(False)
        self._engine.set_output_convert_nulls(False)
        self._engine.environment.set_evaluate_entry_callback(self._check_time)

    def apply(self, record: Object) -> Any:
        """None stands for no result as well as for null."""
        self._deadline = time.monotonic() + self._seconds
        try:
            # With bindings, variables live in a frame of their own and end with the record.
            result = from_engine(self._engine.evaluate(to_engine(record), bindings={}))
        except TimeoutError:
            raise RowError(
                f"The expression took over {self._seconds:g} s (jsonata_timeout_seconds)."
            ) from None
        except RecursionError:
            raise RowError("The expression recurses too deeply.") from None
        except Exception as error:  # noqa: BLE001 (the engine lets Python's own errors through)
            raise RowError(
                f"The expression failed{self._at(error)}: {self._cause(error)}."
            ) from None
        return result

    def _cause(self, error: Exception) -> str:
        code = getattr(error, "error", type(error).__name__)
        if code == "T0410":  # The engine's own words for it name neither argument nor type.
            return "a function got an argument of the wrong type, such as null in place of text"
        words = str(error).rstrip(".") if self._may_quote_values else ""
        return words or f"error {code}"

    def _check_time(self, *_: Any) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _bounded_pattern(self, pattern: str, flags: Any) -> Any:
        options = regex.IGNORECASE * flags.case_insensitive | regex.MULTILINE * flags.multiline
        compiled = regex.compile(pattern, options)
        methods = ("search", "finditer", "sub", "split")
        return SimpleNamespace(
            **{name: partial(getattr(compiled, name), timeout=self._seconds) for name in methods}
        )

    def _at(self, error: Exception) -> str:
        position = getattr(error, "location", None)
        if not isinstance(position, int) or position <= 0:
            return ""
        before = self._text[:position].split("\n")
        return f" at line {len(before)}, column {max(len(before[-1]), 1)} (position {position})"
