"""Finds the failures that a service reports inside `data`, not under `errors`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLSchema, NameNode, TypeInfo, Visitor

from graph_core import exact_json
from graph_core.dialects.user_query import reply_name

FAILURE_FIELDS = ("error", "errors", "*Errors", "*_errors", "success", "ok")
_SUCCESS_FLAGS = ("success", "ok")
_GOOD_CODES = (0, "0", 200, "200")
_DETAILS = ("code", "message")


class ReplyCheck(Visitor):
    """Adds status and error fields to a mutation, and then looks at them in each reply."""

    def __init__(
        self,
        document: DocumentNode,
        schema: GraphQLSchema | None,
        failure_fields: Sequence[str] = FAILURE_FIELDS,
        status_types: Sequence[str] = (),
    ) -> None:
        """`failure_fields` are globs. `status_types` report a failure in their `code`."""
        super().__init__()
        self._failure_fields, self._status_types = failure_fields, status_types
        self._schema, self._info = schema, TypeInfo(schema or GraphQLSchema())
        self.calls = _calls_in(document)
        self._names: dict[str, str] = {}
        """Fields, by their aliases."""
        self._error_types: set[str] = set()
        visitor = graphql.TypeInfoVisitor(self._info, self)
        self.document: DocumentNode = graphql.visit(document, visitor)
        """The mutation, which also asks for all that could show a failure."""

    def failures(self, data: Any, records: bytes) -> list[str]:
        """Describes each failure in `data`. A value echoed from the sent `records` is not one."""
        found = list(self._suspects(data, ""))
        names = {member[0] for member, _ in found if member}
        sent = _members(exact_json.decode(records)) if names else ()
        echoes = {exact_json.encode_sorted(member) for member in sent if member[0] in names}
        return [text for member, text in found if exact_json.encode_sorted(member) not in echoes]

    def blanks(self, data: Any) -> list[str]:
        """Describes each call that gave false, or null for an object: it has written nothing."""
        found = {reply_name(call): call for call in self.calls}.items()
        return [
            f"{name} is {'null' if data[name] is None else 'false'}"
            for name, call in found
            if name in data and (data[name] is False or (data[name] is None and call.selection_set))
        ]

    def leave_selection_set(self, node: Any, _key: Any, parent: Any, *_: Any) -> Any:
        """Called by graphql-core for each selection set. Adds the failure fields to it."""
        owner: Any = self._info.get_parent_type()
        fields = [s for s in node.selections if isinstance(s, FieldNode)]
        self._names |= {field.alias.value: field.name.value for field in fields if field.alias}
        wanted = [_selection("__typename")] * isinstance(parent, FieldNode)
        if self._schema and graphql.is_abstract_type(owner):
            members = self._schema.get_possible_types(owner)
            self._error_types |= {kind.name for kind in members if kind.name.endswith("Error")}
        if owner and owner.name in self._status_types:
            wanted += _details(owner)
        elif any(parent is call for call in self.calls) and _is_payload(owner):
            wanted += self._failure_fields_of(owner)
        present = {(field.alias or field.name).value for field in fields}
        added = (field for field in wanted if field.name.value not in present)
        return replace(node, selections=(*node.selections, *added))

    def _failure_fields_of(self, payload: graphql.GraphQLObjectType) -> Iterator[FieldNode]:
        for name, field in payload.fields.items():
            kind: Any = graphql.get_named_type(field.type)
            if field.args or kind.name == "Int":  # Such as maxErrors.
                continue
            if self._is_watched(name) or kind.name in self._status_types:
                if graphql.is_leaf_type(kind):
                    yield _selection(name)
                # An object that is always there tells nothing by its presence.
                elif _details(kind) or str(field.type) != f"{kind}!":
                    yield _selection(name, [_selection("__typename"), *_details(kind)])

    def _is_watched(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._failure_fields)

    def _suspects(self, value: Any, at: str) -> Iterator[tuple[Any, str]]:
        """Yields each apparent failure: the member that shows it, and a description."""
        if type(value) is list:
            for index, item in enumerate(value):
                yield from self._suspects(item, f"{at}.{index}")
        if type(value) is not dict:
            return
        kind = str(value.get("__typename"))
        if kind in self._error_types:
            yield None, f"{at[1:]} is a {kind}{_message(value)}"
        elif kind in self._status_types and _has_bad_code(value):
            yield None, f"{at[1:]} has code {value['code']}{_message(value)}"
        for key, member in value.items():
            name, place = self._names.get(key) or key, f"{at}.{key}"
            # At the top, the names are those of mutations, such as importErrors.
            if at and self._is_watched(name) and _is_failure(name, member):
                shown = exact_json.encode(_without_types(member)).decode()
                yield (name, _without_types(member)), f"{place[1:]} is {shown}"
            else:
                yield from self._suspects(member, place)


def _calls_in(document: DocumentNode) -> list[FieldNode]:
    """The fields that do the work: those at the top, and any with arguments in a namespace."""
    calls = []

    class Finder(Visitor):
        def enter_field(self, node: FieldNode, *place: Any) -> None:
            if node.arguments or not any(type(a) is FieldNode for a in place[-1]):
                calls.append(node)

    graphql.visit(document, Finder())
    return calls


def _is_payload(kind: Any) -> bool:
    """Whether a type reports an outcome. One with an id is the stored record, which is data."""
    return graphql.is_object_type(kind) and "id" not in kind.fields


def _selection(name: str, fields: list[FieldNode] | None = None) -> FieldNode:
    inner = graphql.SelectionSetNode(selections=tuple(fields)) if fields else None
    return FieldNode(name=NameNode(value=name), selection_set=inner)


def _details(kind: Any) -> list[FieldNode]:
    fields = getattr(kind, "fields", {})
    types = {n: fields[n].type for n in _DETAILS if n in fields and not fields[n].args}
    return [_selection(n) for n in types if graphql.is_leaf_type(graphql.get_named_type(types[n]))]


def _is_failure(name: str, value: Any) -> bool:
    if name in _SUCCESS_FLAGS:
        return value is False
    if type(value) is list:
        return any(item is not None for item in value)
    if type(value) is dict:
        # Some services always send the object, with nothing in it or with the code for success.
        details = [member for key, member in value.items() if key != "__typename"]
        return value.get("code") not in _GOOD_CODES and (any(details) if details else bool(value))
    return bool(value)


def _has_bad_code(status: Any) -> bool:
    return status.get("code") not in (None, "", *_GOOD_CODES)


def _message(value: Any) -> str:
    return f" ({value['message']})" if value.get("message") else ""


def _without_types(value: Any) -> Any:
    if type(value) is dict:
        return {key: _without_types(member) for key, member in value.items() if key != "__typename"}
    return list(map(_without_types, value)) if type(value) is list else value


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    """Every key with its value, at any depth."""
    if type(value) is dict:
        yield from value.items()
    if type(value) in (dict, list):
        for member in value.values() if type(value) is dict else value:
            yield from _members(member)
