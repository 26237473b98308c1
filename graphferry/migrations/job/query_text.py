"""Checks and edits a Spark SQL query by its tokens, with no Spark running."""

from collections.abc import Iterable
from itertools import pairwise

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

from graph_core.errors import GraphferryError

_COMPARISONS = {TokenType.EQ: "IS NULL", TokenType.NEQ: "IS NOT NULL"}
_FIRST_WORDS = {"select", "with", "(", "from", "values", "table", "1"}
"""1 is what stands in for a variable during a check."""
_BEFORE_ALL_COLUMNS = {"select", "distinct", "all", ",", ".", "(", "*/"}


class QueryError(GraphferryError, ValueError):
    """The query is invalid.

    It is a ValueError too, so that pydantic says where in the job it is.
    """


class Query:
    """A Spark SQL query, split into tokens."""

    def __init__(self, text: str) -> None:
        try:
            self.tokens = Dialect.get_or_raise("spark").tokenize(text)
        except TokenError:
            raise QueryError("the query has a quote or comment that is never closed") from None
        while self.tokens and self.tokens[-1].token_type == TokenType.SEMICOLON:
            text = text[: self.tokens.pop().start]
        self.text = text
        self._words = [token.text.lower() for token in self.tokens]

    def check(self) -> None:
        """Refuses a statement other than a SELECT, and a comparison with null."""
        if not self._words or self._words[0] not in _FIRST_WORDS:
            raise QueryError("the query must be a SELECT. Other statements belong in commands")
        kinds = [token.token_type for token in self.tokens]
        for place, kind in enumerate(kinds):
            if kind in _COMPARISONS and TokenType.NULL in kinds[max(place - 1, 0) : place + 2]:
                if self._words[max(place - 2, 0) : place] in (["is", "null"], ["not", "null"]):
                    continue
                token = self.tokens[place]
                raise QueryError(
                    f"`{token.text} null` on line {token.line} of the query is never true, so it "
                    f"would match no row. Write {_COMPARISONS[kind]}"
                )

    def may_use(self, column: str) -> bool:
        """Tells whether the query names the column, or could take it through a `*`."""
        words = self._words
        if column.lower() in words or "natural" in words or "table" in words:
            return True
        return "select" not in words or any(
            word == "*" and words[place - 1] in _BEFORE_ALL_COLUMNS
            for place, word in enumerate(words)
            if words[place - 2 : place] != ["count", "("]
        )

    def calls(self, function: str) -> list[int]:
        """Gives the index of each token that starts a call of the function."""
        return [n for n, pair in enumerate(pairwise(self._words)) if pair == (function, "(")]

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> "Query":
        """Gives the query with text replaced. An edit is (first, last, replacement)."""
        text = self.text
        for first, last, replacement in sorted(edits, reverse=True):
            text = text[:first] + replacement + text[last + 1 :]
        return Query(text)

    def columns_of(self, alias: str) -> list[str]:
        """Gives the columns written as `name.column`, where the name stands for the alias."""
        words, names = [*self._words, "", ""], {alias.lower()}
        for place, word in enumerate(self._words):
            if word == alias.lower() and words[place - 1] in ("from", "join", ","):
                names.add(words[place + 2] if words[place + 1] == "as" else words[place + 1])
        return [
            token.text
            for place, token in enumerate(self.tokens)
            if words[place - 1] == "." and words[place - 2] in names and token.text != "*"
        ]
