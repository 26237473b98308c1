"""Patches to JSONata's tokenizer and parser."""

import re
from decimal import Decimal
from typing import Any

import regex
from jsonata import JException, Parser, Tokenizer

from . import limits
from .engine import corrects
from .numbers import from_digits, negated

_BLANKS = re.compile(r"(?:[ \t\n\r\v]+|/\*.*?\*/)*+", re.DOTALL)


@corrects(Tokenizer, "next")
def _token(own: Any, tokenizer: Any, is_infix: bool) -> Any:
    limits.check()
    blanks = _BLANKS.match(tokenizer.path, tokenizer.position)
    assert blanks
    tokenizer.position = start = blanks.end()  # The engine fails on a comment at the very end.
    if tokenizer.path.startswith("/*", start):
        raise JException("S0106", start)
    try:
        token = own(tokenizer, is_infix)
    except regex.error as error:
        reason = f"in a regular expression, {vars(error)['msg']}"
        raise JException("D3137", start + 1, reason) from None
    except JException as error:
        is_escape = error.error == "S0301" and error.current  # It has the wrong code.
        raise (JException("S0103", error.location, error.current) if is_escape else error) from None
    if token and token.type == "number":
        token.value = from_digits(Decimal(tokenizer.path[start : tokenizer.position]))
    elif token and token.type == "string":
        token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16")
    elif token and token.type == "operator" and token.value in ("!", "~"):
        raise JException("S0204", token.position, token.value)
    return token


@corrects(Parser, "process_ast")
def _negative_literal(own: Any, parser: Any, node: Any) -> Any:
    limits.check()
    if node and (node.type, node.value) == ("unary", "-") and node.expression.type == "number":
        node = node.expression
        node.value = negated(node.value)
    return own(parser, node)


@corrects(Parser, "process_ast")
def _binding_in_a_member(own: Any, parser: Any, node: Any) -> Any:
    """Refuses `:=` in a list or object member. jsonata-js evaluates those in no fixed order."""
    is_in_member = getattr(parser, "is_in_member", False)
    form = (node.type, node.value) if node and node.type in ("unary", "binary") else None
    if is_in_member and form == ("binary", ":="):
        advice = "bind the variable before it, or put the member in parentheses"
        raise JException("D3137", node.position, f"a member of […] or {{…}} has :=, so {advice}")
    if form in (("unary", "["), ("unary", "{"), ("binary", "{")):
        parser.is_in_member = True
    elif node and node.type in ("block", "lambda"):  # These have variables of their own.
        parser.is_in_member = False
    try:
        return own(parser, node)
    finally:  # One parser reads every expression.
        parser.is_in_member = is_in_member


@corrects(Parser.Symbol, "deep_clone")
def _bounded_copy(own: Any, node: Any) -> Any:
    limits.check()  # Each `??` copies all that is to its left.
    if node.type == "regex":  # jsonata-js loses it in that copy, and may then never end.
        advice = "bind that side to a variable first, as in ($v := …; $v ?? …)"
        reason = f"a regular expression is to the left of ?? or ?:, so {advice}"
        raise JException("D3137", node.position, reason)
    return own(node)
