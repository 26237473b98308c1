"""V1 schemas: a small one, and the entry schema that goes with any."""

from graphql import (
    build_schema,
    get_named_type,
    get_nullable_type,
    is_enum_type,
    is_list_type,
    is_non_null_type,
    is_object_type,
)

# Each model's path, key and fields.
_MODELS = {
    "vcs_Organization": (
        "vcs.organizations",
        "source uid",
        """source: String uid: String name: String htmlUrl: String type: vcs_OrgType
        createdAt: Timestamp repositories(ARGUMENTS vcs_RepositoryFilter): vcs_RepositoryConnection!
        """,
    ),
    "vcs_User": ("vcs.users", "source uid", "source: String uid: ID name: String email: String"),
    "vcs_Repository": (
        "vcs.repositories",
        "name organization",
        """name: String organization: vcs_Organization topics: [String!] private: Boolean
        size: Long""",
    ),
    "vcs_PullRequest": (
        "vcs.pullRequests",
        "number repository",
        "number: Int repository: vcs_Repository author: vcs_User title: String mergedAt: Timestamp",
    ),
    "tms_Task": (
        "tms.tasks",
        "uid",
        """uid: ID points: Float parent: tms_Task labels: [String] priority: tms_Priority
        statusChangelog: [tms_StatusChange]""",
    ),
    "lab_field_Reading": (
        "lab.field.readings",
        "lat serial takenAt",
        "lat: Double serial: Long takenAt: Timestamp depth: Double previous: lab_field_Reading",
    ),
}
_ARGUMENTS = "first: Int last: Int offset: Int before: Cursor after: Cursor filter:"
_COMMON = """
scalar Cursor scalar Timestamp scalar Long scalar Double scalar builtin_BigInt
interface Node { id: ID! }
type NodeMetadata { isPhantom: Boolean origin: String refreshedAt: String }
type builtin_PageInfo { hasNextPage: Boolean! hasPreviousPage: Boolean! }
input builtin_BigIntFilter {
  isNull: Boolean equalTo: builtin_BigInt notEqualTo: builtin_BigInt
  in: [builtin_BigInt!] notIn: [builtin_BigInt!]
  lessThan: builtin_BigInt lessThanOrEqualTo: builtin_BigInt
  greaterThan: builtin_BigInt greaterThanOrEqualTo: builtin_BigInt
}
type Query { node(id: ID!): Node vcs: vcs_Query tms: tms_Query lab: lab_Query }
type lab_Query { field: lab_field_Query }
type vcs_Query type tms_Query type lab_field_Query
enum vcs_OrgTypeCategory { Organization Group }
type vcs_OrgType { category: vcs_OrgTypeCategory detail: String }
enum tms_Priority { Low High }
type tms_Status { category: String detail: String }
type tms_StatusChange { status: tms_Status changedAt: Timestamp }
"""
_MODEL = """
extend type {space}_Query {{ {listed}(ARGUMENTS {m}Filter): {m}Connection }}
type {m} implements Node {{ id: ID! metadata: NodeMetadata! {fields} }}
type {m}Connection {{ nodes: [{m}]! edges: [{m}Edge!]! pageInfo: builtin_PageInfo! }}
type {m}Edge {{ cursor: Cursor node: {m} }}
input {m}Filter {{ refreshedAtMillis: builtin_BigIntFilter }}
"""
_AVRO = {
    "Int": "int",
    "Long": "long",
    "Float": "float",
    "Double": "double",
    "Boolean": "boolean",
    "Timestamp": {"type": "long", "logicalType": "timestamp-millis"},
}

SDL = _COMMON + "".join(
    _MODEL.format(m=m, space=m.rpartition("_")[0], listed=path.split(".")[-1], fields=fields)
    for m, (path, _, fields) in _MODELS.items()
).replace("ARGUMENTS", _ARGUMENTS)
TYPES = build_schema(SDL)
KEYS = {name: key.split() for name, (_, key, _) in _MODELS.items()}


def is_model(kind):
    return is_object_type(kind) and bool(kind.interfaces)


def stored_fields(kind):
    return {
        name: field.type
        for name, field in sorted(kind.fields.items())
        if not (is_model(kind) and name in ("id", "metadata"))
        and not get_named_type(field.type).name.endswith("Connection")
        and not (field.description or "").startswith("Backwards")
    }


def entry_schema(types, keys):
    """Rows and deletions, as Faros derives them from a GraphQL schema."""
    defined = set()

    def once(name, define):
        if name in defined:
            return name
        defined.add(name)
        return {"name": name} | define()

    def record(name, kind, only=None):
        def field(member, wrapped):
            default = {} if member in keys.get(kind.name, ()) else {"default": None}
            return {"name": member, "type": avro(wrapped)} | default

        fields = [pair for pair in stored_fields(kind).items() if not only or pair[0] in only]
        return once(name, lambda: {"type": "record", "fields": [field(*f) for f in fields]})

    def key(kind):
        return record(f"{kind.name}__Key", kind, keys[kind.name])

    def avro(wrapped):
        kind = get_nullable_type(wrapped)
        if is_list_type(kind):
            held = {"type": "array", "items": avro(kind.of_type)}
        elif is_enum_type(kind):
            held = once(kind.name, lambda: {"type": "enum", "symbols": list(kind.values)})
        elif is_object_type(kind):
            held = key(kind) if is_model(kind) else record(kind.name, kind)
        else:
            held = _AVRO.get(kind.name, "string")
        return held if is_non_null_type(wrapped) else ["null", held]

    branches = []
    for name in sorted(keys):
        branches.append(record(name, types.type_map[name]))
        at = {"name": "at", "type": ["null", "long"], "default": None}
        where = {"name": "where", "type": ["string", key(types.type_map[name])]}
        branches.append({"name": f"{name}__Deletion", "type": "record", "fields": [at, where]})
    return branches


ENTRIES = entry_schema(TYPES, KEYS)
