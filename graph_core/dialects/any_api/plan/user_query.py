"""Plans a user's query, with its variables and the time in `$since`."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import graphql
from graphql import FieldNode, StringValueNode

from graph_core.dialects.any_api.plan.keys import Keys
from graph_core.dialects.any_api.plan.paging import fields_of, paging_of
from graph_core.dialects.any_api.plan.rows import Rows
from graph_core.dialects.any_api.plan.selection import Query
from graph_core.dialects.user_query import Operation, parse_query, rewrite, validate_query
from graph_core.errors import ConfigError, suggestion
from graph_core.exact_json import JsonObject
from graph_core.model.values import EPOCH

SINCE = "since"
_FURTHEST_BEHIND_UTC = timedelta(hours=12)


class UserPlan:
    """A validated query and its model."""

    def __init__(self, keys: Keys, text: str, variables: JsonObject, cursor: str | None) -> None:
        self._keys, self._variables, self._cursor = keys, variables, cursor
        self._document = parse_query(text)
        validate_query(rewrite(self._document, "field", _with_size, keys.types), keys.types)
        definitions = Operation(self._document, variables).node.variable_definitions or ()
        self._declared = {part.variable.name.value: part for part in definitions}
        self._check_variables()
        self._whole = self._rows(None)
        self.model = replace(self._whole.model, cursor_field=cursor)
        if cursor and cursor not in self.model.fields:
            raise ConfigError(
                f"cursor_field: the query's rows have no {cursor}. Select it."
                f"{suggestion(cursor, self.model.fields)}"
            )

    def since(self, moment: datetime | None) -> list[Rows]:
        return [self._rows(moment) if moment and self._cursor else self._whole]

    def _check_variables(self) -> None:
        for name in self._variables.keys() - self._declared.keys():
            raise ConfigError(
                f"The query has no variable ${name}.{suggestion(name, self._declared)}"
            )
        for name, part in self._declared.items():
            is_given = part.default_value or self._variables.get(name) is not None
            is_ours = name == SINCE and self._cursor
            if isinstance(part.type, graphql.NonNullTypeNode) and not (is_given or is_ours):
                raise ConfigError(
                    f"The query's variable ${name} has no value. Give it one with --variables, as "
                    f"""in '{{"{name}": "VALUE"}}'."""
                )
        if self._cursor and f"${SINCE}" not in graphql.print_ast(self._document):
            raise ConfigError(
                "With cursor_field, the query must use $since to choose the rows that have "
                f"changed, as in filter: {{{self._cursor}: {{gte: $since}}}}."
            )

    def _rows(self, moment: datetime | None) -> Rows:
        document, variables = self._document, self._variables
        if self._cursor:
            time = (moment or EPOCH).astimezone(UTC)
            document = rewrite(document, "string_value", lambda node, _: _in_text(node, time))
            if part := self._declared.get(SINCE):
                has_start = part.default_value or SINCE in variables
                if moment or (isinstance(part.type, graphql.NonNullTypeNode) and not has_start):
                    variables = variables | {SINCE: _written(time, graphql.print_ast(part.type))}
        return Rows(Query(self._keys, document, variables))


def _with_size(node: FieldNode, parent: Any) -> FieldNode | None:
    """Gives a list the paging arguments that it requires, which the rewriter will."""
    field = fields_of(parent).get(node.name.value)
    if not (field and (paging := paging_of(field))):
        return None
    missing = {paging.size, paging.start} - {a.name.value for a in node.arguments or ()}
    added = [
        graphql.ArgumentNode(name=graphql.NameNode(value=name), value=graphql.parse_value("1"))
        for name in missing
        if graphql.is_required_argument(field.args[name])
    ]
    return replace(node, arguments=(*(node.arguments or ()), *added)) if added else None


def _in_text(node: StringValueNode, time: datetime) -> StringValueNode:
    """Fills in `$since` inside a string, for search syntaxes such as Shopify's and GitHub's."""
    return StringValueNode(value=node.value.replace(f"${SINCE}", _written(time, "String")))


def _written(time: datetime, kind: str) -> str:
    if kind.rstrip("!") in ("Int", "Float", "BigInt", "Long"):
        raise ConfigError(f"$since is a time in ISO 8601, so it cannot be of the type {kind}.")
    if kind.rstrip("!").lower() in ("date", "iso8601date", "localdate"):
        return max(time - _FURTHEST_BEHIND_UTC, EPOCH).date().isoformat()
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
