"""Fills in `inlineexprforjdbc` placeholders, each with the one value that its query gives."""

import re
from decimal import Decimal
from typing import Annotated, Literal, Self, get_args

from graph_core.config import files
from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.sql.database import Connection, Database
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import JobSection, any_case

PLACEHOLDER = "inlineexprforjdbc"
_ColumnType = Literal["int", "long", "float", "date", "string"]


class Expression(JobSection):
    """An `inlineexprforjdbc` placeholder: a query whose one value is put into other SQL."""

    sql: Name
    coltype: Annotated[_ColumnType, any_case(*get_args(_ColumnType))] = "string"

    @classmethod
    def of(cls, body: str) -> Self:
        return cls.parse(files.parse_json(f"{{{body}}}", PLACEHOLDER), PLACEHOLDER)


def checked(text: str) -> str:
    """Checks the placeholders without a connection, and puts a word in place of each."""
    return placeholders.fill(text, {PLACEHOLDER: lambda body: Expression.of(body).coltype})


def bound(database: Database, connection: Connection, text: str) -> str:
    """Fills in a range's bound, which is not SQL. Null gives empty text."""
    return placeholders.fill(
        text, {PLACEHOLDER: lambda body: _value(database, connection, body) or ""}
    )


def _value(database: Database, connection: Connection, body: str) -> str | None:
    expression = Expression.of(body)
    rows = database.run(connection, expression.sql).fetchmany(2)
    if len(rows) > 1:
        raise GraphferryError(f"The query of an {PLACEHOLDER} gave more than one row.")
    if not rows or (value := rows[0][0]) is None:
        return None
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    return text[:10] if expression.coltype == "date" else text


def filled(database: Database, connection: Connection, text: str) -> str:
    """Fills in the `inlineexprforjdbc` placeholders.

    To prevent SQL injection, a value is escaped between quotes, and must be a plain word
    outside them.
    """
    bodies: list[str] = []
    marked = placeholders.fill(text, {PLACEHOLDER: lambda body: bodies.append(body) or "\0"})  # type: ignore[func-returns-value]
    done, *rest = marked.split("\0")
    for body, after in zip(bodies, rest, strict=True):
        if (value := _value(database, connection, body)) is None:
            raise GraphferryError(
                f"The query of an {PLACEHOLDER} gave null or no row. Give it a default, as in "
                "coalesce(max(id), 0)."
            )
        outside = re.sub(r"""'[^']*'|"[^"]*"|--.*|(?s:/\*.*?\*/)|('[^']*\Z)""", r"\1", done)
        if "'" in outside:
            value = database.escape(value)
        elif not re.fullmatch(r"-?[\w.]+([,+-]-?[\w.]+)*", value) or "--" in value:
            raise GraphferryError(f"An {PLACEHOLDER} gave text. Put it between single quotes.")
        done += " " * (done.endswith("-") and "'" not in outside) + value + after
    return done
