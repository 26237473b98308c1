"""A small schema with every kind of key, value and reference."""

from graph_core.model.schema import Field, Model, Reference, Schema


def model(name, key, /, *, back=None, **types):
    """A type is a scalar, `[Item]`, an `_array`, `=generated`, or `>Model` for a reference."""
    fields, references = {}, {}
    for field, kind in types.items():
        if isinstance(kind, Field):
            fields[field] = kind
        elif kind.startswith(">"):
            references[field] = Reference(field, kind[1:], f"{field}Id")
        elif kind == "_text":
            fields[field] = Field(field, "String", is_list=True, null_items=True, array_type=kind)
        else:
            shape = {"is_list": kind.startswith("["), "generated": kind.startswith("=")}
            fields[field] = Field(field, kind.strip("[]="), **shape)
    return Model(name, tuple(key.split()), fields, references, back or {})


def schema_of(*models):
    return Schema({m.name: m for m in models})


TEXT = "String"

SCHEMA = schema_of(
    model(
        "vcs_Organization",
        "source uid",
        back={"repositories": "vcs_Repository"},
        source=TEXT,
        uid=TEXT,
        name=TEXT,
        type="jsonb",
        typeCategory="=String",
        typeDetail="=String",
    ),
    model("vcs_User", "source uid", source=TEXT, uid=TEXT, name=TEXT, email=TEXT, htmlUrl=TEXT),
    model(
        "vcs_Repository",
        "name organization",
        name=TEXT,
        organization=">vcs_Organization",
        description=TEXT,
        topics="[String]",
        private="Boolean",
        size="bigint",
    ),
    model(
        "vcs_PullRequest",
        "number repository",
        number="Int",
        repository=">vcs_Repository",
        author=">vcs_User",
        title=TEXT,
        labels="_text",
        state="jsonb",
        createdAt="timestamptz",
    ),
    # These two refer to each other, and each to itself.
    model("org_Team", "uid", uid=TEXT, name=TEXT, lead=">org_Employee", parentTeam=">org_Team"),
    model(
        "org_Employee",
        "uid",
        uid=TEXT,
        title=TEXT,
        level="Int",
        team=">org_Team",
        manager=">org_Employee",
    ),
    model(
        "lab_Reading",
        "takenAt probe serial lat",
        takenAt="timestamptz",
        probe="jsonb",
        serial="bigint",
        lat="float8",
        amount="numeric",
        grade=Field("grade", "lab_Grade", choices=("GOOD", "BAD")),
        raw="jsonb",
    ),
    model("lab_Note", "reading text", reading=">lab_Reading", text=TEXT),
)
