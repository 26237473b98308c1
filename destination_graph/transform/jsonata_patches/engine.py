"""The two ways to change jsonata-python: replacing a built-in function, and patching a method."""

import inspect
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from jsonata import JException as JException
from jsonata import Jsonata as Jsonata
from jsonata import Utils

# The engine's None is JavaScript's undefined.
NULL = Utils.NULL_VALUE

# Its messages say "Object" wherever they mean "function".
for code, words in JException.error_codes.items():
    JException.error_codes[code] = words.replace("Object", "function")

Function = TypeVar("Function", bound=Callable[..., Any])


class _ThreadState(threading.local):
    is_patched = False
    """True while the thread runs one of our expressions. A host's own run unpatched."""


this_thread = _ThreadState()


class RefusedError(JException):  # type: ignore[misc]
    """An error in our own words, which quote no value of the record."""

    def __init__(self, reason: str) -> None:
        super().__init__("D3137", -1, reason)


class Builtin(Jsonata.JFunction):  # type: ignore[misc]
    """A built-in JSONata function. The engine checks its arguments against the signature."""

    def __init__(self, name: str, function: Callable[..., Any], signature: Any = None) -> None:
        super().__init__(function, None)
        self.function_name, self.signature = name, signature
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind is not p.VAR_POSITIONAL]
        self.arity = sum(p.default is p.empty for p in named)
        """How many arguments `$map` and its like pass to it."""

    def get_number_of_args(self) -> int:
        return self.arity

    def call(self, _: Any, arguments: list[Any]) -> Any:
        try:
            result = self.function(*arguments, *[None] * (self.arity - len(arguments)))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise RefusedError(f"${self.function_name} cannot take these arguments") from error
        return Utils.convert_number(result) if type(result) is float else result


FUNCTIONS = {
    name: Builtin(name, own.method, own.signature)
    for name, own in Jsonata.static_frame.bindings.items()
}


def builtin(name: str, *, takes_undefined: bool = False) -> Callable[[Function], Function]:
    """Replaces `$name`. Unless `takes_undefined`, an undefined first argument gives undefined."""

    def replace(function: Function) -> Function:
        FUNCTIONS[name] = replacement = Builtin(name, function, FUNCTIONS[name].signature)
        if not takes_undefined:
            replacement.function = lambda *given: None if given[0] is None else function(*given)
        return function

    return replace


def corrects(owner: Any, *names: str) -> Callable[[Function], Function]:
    """Patches the named methods of `owner`. The patch gets the original as its first argument."""

    def patched(own: Any, correction: Function) -> Callable[..., Any]:
        return lambda *args: correction(own, *args) if this_thread.is_patched else own(*args)

    def replace(correction: Function) -> Function:
        for name in names:
            setattr(owner, name, patched(getattr(owner, name), correction))
        return correction

    return replace


def call(function: Any, *arguments: Any) -> Any:
    """Calls a function that was passed as an argument."""
    engine = Jsonata.CURRENT.jsonata
    return engine.apply(function, list(arguments), NULL, engine.environment)


def sequence(items: Iterable[Any]) -> list[Any]:
    """Makes a JSONata sequence, which collapses to its only item, or to undefined if empty."""
    made: list[Any] = Utils.create_sequence_from_iter(items)
    return made
