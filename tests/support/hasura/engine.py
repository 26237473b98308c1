"""Answers a GraphQL request. Like Hasura, it checks what comes in, and not what goes out."""

import re
from functools import lru_cache

import graphql
from graphql.execution.values import get_argument_values, get_variable_values

from tests.support.hasura.literals import RequestError, array_literal, literal
from tests.support.hasura.schema import Served, graphql_schema

_WORDS = {"orderBy": "order_by", "onConflict": "on_conflict", "updateColumns": "update_columns"}
_WORDS |= {"_containedIn": "_contained_in"}
_RULES = [rule for rule in graphql.specified_rules if rule is not graphql.NoUnusedVariablesRule]
_LONG_NUMBERS = ("int8", "numeric", "float8")


class Engine:
    def __init__(
        self,
        database,
        entries,
        *,
        version=(2, 40),
        is_camel_case=False,
        stringifies_numbers=False,
        row_cap=None,
        renames_all=False,
        schema=None,
        role=None,
    ):
        """`schema` is one that a real Hasura has generated, to take the place of ours."""
        self._database, self._has_lists = database, version >= (2, 29)
        self._stringifies_numbers, self._row_cap = stringifies_numbers, row_cap
        naming = {"is_camel_case": is_camel_case, "version": version, "renames_all": renames_all}
        served = {
            name: Served(database.tables[name], entry, role and role[name], **naming)
            for name, entry in entries.items()
            if role is None or name in role
        }
        for one in served.values():
            one.relate(served)
        self._roots = {
            r: (one, action) for one in served.values() for action, r in one.roots.items()
        }
        # `graphql-default` writes enum values in capitals (`applyEnumValueCase`).
        enums = {
            name: {
                value.upper() if is_camel_case else value: value
                for value in (row[one.table.key[0]] for row in database.select(one.table))
            }
            for name, one in served.items()
            if one.entry.get("is_enum")
        }
        self._enum_values = {
            id(one.table.columns[columns[0]]): enums[parent]
            for one in served.values()
            for columns, parent, _ in one.table.links
            if parent in enums
        }
        self._schema = schema or graphql_schema(
            served, enums, has_lists=self._has_lists, hides_generated=version >= (2, 2)
        )
        self._parsed = lru_cache(self._parse)
        self._introspected = lru_cache(lambda q: graphql.graphql_sync(self._schema, q).data)

    def _parse(self, query):
        document = graphql.parse(query)
        for error in graphql.validate(self._schema, document, _RULES):
            raise RequestError("validation-failed", error.message)
        return document

    def answer(self, query, variables):
        document, self._words = self._parsed(query), set(re.findall(r"\w+", query))
        operation = graphql.get_operation_ast(document)
        declared = operation.variable_definitions or ()
        if unexpected := variables.keys() - {d.variable.name.value for d in declared}:
            message = f"unexpected variables in variableValues: {min(unexpected)}"
            raise RequestError("validation-failed", message)
        if "__schema" in query:
            return self._introspected(query)
        self._variables = get_variable_values(self._schema, declared, variables)
        if isinstance(self._variables, list):
            raise RequestError("validation-failed", self._variables[0].message)
        self._fragments = {d.name.value: d for d in document.definitions if d is not operation}
        root = self._schema.get_root_type(operation.operation)
        return self._object(root, operation, self._root)

    def _object(self, kind, node, resolve):
        answer = {}
        for field in node.selection_set.selections:
            if not isinstance(field, graphql.FieldNode):
                inner = self._fragments[field.name.value] if hasattr(field, "name") else field
                answer |= self._object(kind, inner, resolve)
                continue
            name, alias = field.name.value, (field.alias or field.name).value
            if name == "__typename":
                answer[alias] = kind.name
            else:
                given = get_argument_values(kind.fields[name], field, self._variables)
                inner = graphql.get_named_type(kind.fields[name].type)
                answer[alias] = resolve(name, _standard(given), inner, field)
        return answer

    def _root(self, name, arguments, kind, node):
        one, action = self._roots[name]
        if action == "select":
            return [self._row(one, row, kind, node) for row in self._select(one, arguments)]
        if action == "select_aggregate":
            # A role's row limit does not apply to a count.
            where = ("_and", [self._where(one, arguments.get("where") or {}), one.filter])
            count = len(self._database.select(one.table, where, columns=one.table.key))
            return {"aggregate": {"count": count}}
        rows = self._mutate(one, action, arguments)
        return self._object(
            kind,
            node,
            lambda name, _, inner, field: (
                [self._row(one, row, inner, field) for row in rows]
                if name == "returning"
                else len(rows)
            ),
        )

    def _row(self, one, row, kind, node):
        def resolve(name, arguments, inner, field):
            if column := one.columns.get(name):
                is_text = self._stringifies_numbers and column.type in _LONG_NUMBERS
                value = row[column.name]
                if value and one.is_camel_case and id(column) in self._enum_values:
                    return value.upper()  # `applyUppercase` in Postgres/Translate/Column.hs
                return str(value) if is_text and value is not None else value
            far, [(near, joined)], to_many = one.relationships[name]
            join = ("_eq", far.table.columns[joined], None if row[near] is None else str(row[near]))
            rows = [self._row(far, r, inner, field) for r in self._select(far, arguments, join)]
            return rows if to_many else next(iter(rows), None)

        return self._object(kind, node, resolve)

    def _select(self, one, arguments, *joins):
        limit, offset = arguments.get("limit"), arguments.get("offset") or 0
        if (limit or 0) < 0:
            raise RequestError("not-supported", "unexpected negative value")
        # Hasura does not keep the order of an object's fields, so each key needs its own object.
        order = [
            (one.columns[name].name, direction.lower().startswith("desc"))
            for keys in arguments.get("order_by") or ()
            for name, direction in sorted(keys.items(), reverse=True)
        ]
        limits = [most for most in (limit, self._row_cap, one.permission.limit) if most is not None]
        where = ("_and", [self._where(one, arguments.get("where") or {}), one.filter, *joins])
        # A shape that GeoJSON lacks is an error only where it is asked for.
        wanted = [c.name for n, c in one.columns.items() if "geo" not in c.type or n in self._words]
        most = min(limits, default=None)
        return self._database.select(one.table, where, order, most, offset, wanted)

    def _mutate(self, one, action, arguments):
        if action == "insert":
            conflict = _standard(arguments.get("on_conflict") or {})
            presets = one.permission.presets
            return self._database.insert(
                one.table,
                [self._texts(one, given) | presets for given in arguments["objects"]],
                one.constraints.get(conflict.get("constraint")),
                [one.columns[name].name for name in conflict.get("update_columns", ())],
                self._where(one, conflict.get("where") or {}),
            )
        where = self._where(one, arguments["where"])
        if action == "delete":
            return self._database.delete(one.table, where)
        changes = self._texts(one, arguments.get("_set") or {})
        return self._database.update(one.table, where, changes) if changes else []

    def _texts(self, one, given):
        return {
            one.columns[n].name: self._text(one.columns[n], value) for n, value in given.items()
        }

    def _text(self, column, value):
        if id(column) in self._enum_values:
            return self._enum_values[id(column)].get(value)
        return literal(column, value, has_lists=self._has_lists)

    def _where(self, one, where):
        parts = []
        for name, given in where.items():
            if name in ("_and", "_or"):
                parts.append((name, [self._where(one, part) for part in given]))
            elif name == "_not":
                parts.append((name, self._where(one, given)))
            elif name in one.relationships:
                far, pairs, _ = one.relationships[name]
                parts.append(("exists", far.table, pairs, self._where(far, given)))
            else:
                parts += (self._comparison(one.columns[name], *test) for test in given.items())
        return ("_and", parts)

    def _comparison(self, column, operator, operand):
        if operand is None:
            raise RequestError("validation-failed", f"unexpected null value for {operator}")
        if operator in ("_is_null", "_isNull"):
            return ("_is_null", column, operand)
        if operator in ("_in", "_nin"):
            if id(column) in self._enum_values:
                operand = [self._text(column, value) for value in operand]
            return (operator, column, array_literal(column, operand, has_lists=self._has_lists))
        return (_WORDS.get(operator, operator), column, self._text(column, operand))


def _standard(arguments):
    return {_WORDS.get(name, name): value for name, value in arguments.items()}
