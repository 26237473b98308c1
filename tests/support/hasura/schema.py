"""The GraphQL schema that Hasura generates for tracked tables, as far as a copy can meet it."""

import re

from graphql import build_schema

from tests.support.hasura.roles import Permission
from tests.support.hasura.tables import quoted

_SCALARS = {
    **dict.fromkeys(("text", "varchar"), "String"),
    **{"bool": "Boolean", "int2": "smallint", "int4": "Int", "int8": "bigint", "float4": "Float"},
}
_ROOTS = {
    "select": "{}",
    "select_by_pk": "{}_by_pk",
    "select_aggregate": "{}_aggregate",
    "insert": "insert_{}",
    "update": "update_{}",
    "delete": "delete_{}",
}


def camel(name):
    return re.sub(r"(?<=[^_])_(.)", lambda found: found[1].upper(), name)


class Served:
    """One tracked table, under its GraphQL names."""

    def __init__(self, table, entry, permission=None, *, is_camel_case, version, renames_all):
        """`renames_all` is HASURA_FF_NAMING_CONVENTION_SEP_2023."""
        self.table, self.entry, self.is_camel_case = table, entry, is_camel_case
        self.permission = permission or Permission(aggregates=True, inserts=True, updates=True)
        self._snake_case = ("update_columns", "affected_rows") if version <= (2, 11) else ()
        self.renames_all = renames_all and is_camel_case
        self.constraints = {camel(n) if self.renames_all else n: n for n in table.constraints}
        settings = entry.get("configuration", {})
        prefix = "" if table.schema == "public" else f"{table.schema}_"
        self._stem = settings.get("custom_name", prefix + table.name)
        custom = settings.get("custom_column_names", {}) | {
            name: given["custom_name"] for name, given in settings.get("column_config", {}).items()
        }
        named = {custom.get(n, self.word(n)): c for n, c in table.columns.items()}
        # Hasura leaves out a column whose name is none in GraphQL.
        self.columns = {n: c for n, c in named.items() if n.isascii() and n.isidentifier()}
        self.columns = {n: c for n, c in self.columns.items() if n not in self.permission.hidden}
        wanted = self.permission.where.items()
        self.filter = ("_and", [("_eq", table.columns[name], text) for name, text in wanted])
        self.roots = {action: self.word(form.format(self._stem)) for action, form in _ROOTS.items()}
        self.roots |= settings.get("custom_root_fields", {})
        self.relationships = {}
        """By name: the other table, the columns that join the two, and whether it is to many."""

    def word(self, name):
        return camel(name) if self.is_camel_case and name not in self._snake_case else name

    def type(self, suffix=""):
        name = self.word(self._stem + suffix)
        return name[0].upper() + name[1:] if self.is_camel_case else name

    def relate(self, served):
        for given in self.entry.get("object_relationships", ()):
            column = given["using"]["foreign_key_constraint_on"]
            [(parent, far)] = [(p, t[0]) for c, p, t in self.table.links if c == (column,)]
            if parent in served:
                self.relationships[given["name"]] = served[parent], [(column, far)], False
        for given in self.entry.get("array_relationships", ()):
            far = given["using"]["foreign_key_constraint_on"]
            if not (child := served.get(far["table"]["name"])):
                continue
            [near] = [t[0] for c, _, t in child.table.links if c == (far["column"],)]
            self.relationships[given["name"]] = child, [(near, far["column"])], True


def graphql_schema(served, enums, *, has_lists, hides_generated):
    """`enums` has the values of each enum table."""
    some = next(iter(served.values()))
    directions = "ASC DESC" if some.is_camel_case else "asc desc"
    shared = {f"enum order_by {{ {directions} }}"}
    shared |= {f"enum {name}_enum {{ {' '.join(values)} }}" for name, values in enums.items()}
    parts, queries, mutations = [], [], []
    for one in served.values():
        types = {n: _type(one, c, enums, has_lists, shared) for n, c in one.columns.items()}
        parts += _read_types(one, types)
        queries.append(f'"fetch data from the table" {one.roots["select"]}{_list_of(one)}')
        arguments = _list_of(one).rpartition(":")[0]
        if one.permission.aggregates:
            queries.append(f"{one.roots['select_aggregate']}{arguments}: {one.type('_aggregate')}!")
        key = [f"{n}: {types[n]}!" for n, c in one.columns.items() if c.name in one.table.key]
        if key and len(key) == len(one.table.key):
            queries.append(f"{one.roots['select_by_pk']}({' '.join(key)}): {one.type()}")
        if one.permission.inserts and not one.table.is_view:
            hidden = {n for n, c in one.columns.items() if c.identity or c.expression}
            writable = {n: t for n, t in types.items() if not (hides_generated and n in hidden)}
            writable = {n: t for n, t in writable.items() if n not in one.permission.presets}
            parts += _write_types(one, writable)
            mutations += _mutations(one)
    if mutations:
        parts.append(f"type mutation_root {{ {' '.join(mutations)} }}")
    return build_schema(
        f"schema {{ query: query_root {'mutation: mutation_root' * bool(mutations)} }}"
        f" {' '.join([*shared, *parts])} type query_root {{ {' '.join(queries)} }}"
    )


def _type(one, column, enums, has_lists, shared):
    name, operators = _SCALARS.get(column.base, column.base), "_eq _neq _gt _gte _lt _lte"
    if column.type.endswith("[]") and not has_lists:
        name = f"_{column.base}"
    if one.renames_all and not name.startswith("_"):
        name = camel(name[0].upper() + name[1:])
    if column.type == "jsonb":
        operators += f" _contains {one.word('_contained_in')}"
    if parent := next(
        (p for c, p, _ in one.table.links if c == (column.name,) and p in enums), None
    ):
        name, operators = f"{parent}_enum", "_eq _neq"
    elif name not in ("String", "Boolean", "Int", "Float"):
        shared.add(f"scalar {name}")
    name = f"[{name}!]" if column.type.endswith("[]") and has_lists else name
    tests = " ".join(f"{operator}: {name}" for operator in operators.split())
    if name.startswith("["):
        # Hasura's `columnParser` takes a literal for a list too. graphql-core would not.
        shared.add("scalar list_or_literal")
        tests = tests.replace(f"_neq: {name}", "_neq: list_or_literal")
    tests += f" _in: [{name}!] _nin: [{name}!] {one.word('_is_null')}: Boolean"
    shared.add(f"input {_comparison(name)} {{ {tests} }}")
    return name


def _comparison(name):
    return f"{name.strip('[!]')}{'_array' * name.startswith('[')}_comparison_exp"


def _list_of(one):
    return (
        f"({one.word('distinct_on')}: [{one.type('_select_column')}!] limit: Int offset: Int"
        f" {one.word('order_by')}: [{one.type('_order_by')}!] where: {one.type('_bool_exp')})"
        f": [{one.type()}!]!"
    )


def _read_types(one, types):
    where, related = one.type("_bool_exp"), one.relationships.items()
    is_marked = any((c.expression or "").startswith("pkey(") for c in one.columns.values())
    fields = [
        '"generated" ' * bool(is_marked and c.expression) + f"{n}: {types[n]}{'!' * c.required}"
        for n, c in one.columns.items()
    ]
    fields += [n + (_list_of(far) if many else f": {far.type()}") for n, (far, _, many) in related]
    fields += [f"{computed['name']}: String" for computed in one.entry.get("computed_fields", ())]
    tests = [f"{name}: {_comparison(kind)}" for name, kind in types.items()]
    tests += [f"{name}: {far.type('_bool_exp')}" for name, (far, _, _) in related]
    return [
        f"type {one.type()} {{ {' '.join(fields)} }}",
        f"type {one.type('_aggregate')} {{ aggregate: {one.type('_aggregate_fields')}"
        f" nodes: [{one.type()}!]! }} type {one.type('_aggregate_fields')} {{ count: Int! }}",
        f"input {where} {{ _and: [{where}!] _or: [{where}!] _not: {where} {' '.join(tests)} }}",
        f"input {one.type('_order_by')} {{ {' '.join(f'{name}: order_by' for name in types)} }}",
        f"enum {one.type('_select_column')} {{ {' '.join(types)} }}",
    ]


def _write_types(one, writable):
    fields = " ".join(f"{name}: {kind}" for name, kind in writable.items())
    # As `updateColumnsPlaceholderParser` and `conflictConstraint` have them.
    updatable = " ".join(writable) if one.permission.updates else "_PLACEHOLDER"
    constraints = " ".join(
        f'"""constraint on columns {quoted(one.table.constraints[own])} """ {name}'
        for name, own in one.constraints.items()
    )
    return [
        f"input {one.type('_insert_input')} {{ {fields} }}",
        f"input {one.type('_set_input')} {{ {fields} }}",
        f"type {one.type('_mutation_response')} {{ {one.word('affected_rows')}: Int!"
        f" returning: [{one.type()}!]! }}",
        f"enum {one.type('_update_column')} {{ {updatable} }}",
        f"enum {one.type('_constraint')} {{ {constraints or '_PLACEHOLDER'} }}",
        f"input {one.type('_on_conflict')} {{ constraint: {one.type('_constraint')}!"
        f" {one.word('update_columns')}: [{one.type('_update_column')}!]! = []"
        f" where: {one.type('_bool_exp')} }}",
    ]


def _mutations(one):
    where, response = f"where: {one.type('_bool_exp')}!", one.type("_mutation_response")
    conflict = f"{one.word('on_conflict')}: {one.type('_on_conflict')}" * bool(
        one.table.constraints
    )
    return [
        f"{one.roots['insert']}(objects: [{one.type('_insert_input')}!]! {conflict}): {response}",
        f"{one.roots['update']}(_set: {one.type('_set_input')} {where}): {response}",
        f"{one.roots['delete']}({where}): {response}",
    ]
