"""The demo's graph: a small company's repositories, with values that copiers tend to lose."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from destination_graph import DestinationConfig, write_records
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Field, Model, Reference, Schema
from graphferry import calls, project
from graphferry.local_graph.storage import graph_file
from graphferry.runner.address import parse_address

_USERS, _COMMITS, _PULL_REQUESTS = 40, 2000, 500
_REPOSITORIES = ("api", "web", "docs")
_START = datetime(2024, 1, 1, tzinfo=UTC)


def _model(name: str, key: str, /, **types: str) -> Model:
    """A type is a scalar, a `[list]` or a model."""
    fields = {
        field: Field(field, kind.strip("[]"), is_list=kind.startswith("["))
        for field, kind in types.items()
        if "_" not in kind
    }
    references = {f: Reference(f, kind, f"{f}Id") for f, kind in types.items() if "_" in kind}
    return Model(name, tuple(key.split()), fields, references)


_MODELS = (
    _model("vcs_Organization", "source uid", source="String", uid="String", name="String"),
    _model("vcs_User", "source uid", source="String", uid="String", name="String", email="String"),
    _model(
        "vcs_Repository",
        "name organization",
        name="String",
        organization="vcs_Organization",
        topics="[String]",
    ),
    _model(
        "vcs_Commit",
        "repository sha",
        repository="vcs_Repository",
        sha="String",
        author="vcs_User",
        message="String",
        createdAt="timestamptz",
        diffStats="jsonb",
    ),
    _model(
        "vcs_PullRequest",
        "number repository",
        number="bigint",
        repository="vcs_Repository",
        author="vcs_User",
        mergeCommit="vcs_Commit",
        title="String",
    ),
)
SCHEMA = Schema({model.name: model for model in _MODELS})


def create_sample(path: str | os.PathLike[str]) -> None:
    """Makes a local graph with the demo's 2,545 rows, for trying things out and for tests."""
    with calls.typed_errors():
        project.check_unprotected(path)
        graph_file.create(calls.local_path(path), SCHEMA)
        _write(os.fspath(path), records())


def spoil_sample(path: str | os.PathLike[str]) -> str:
    """Changes a copy of the sample as people change a staging graph, and says how."""
    edited = {"source": "GitHub", "uid": "dev7", "email": "dev7@example.org"}
    added = {"source": "GitHub", "uid": "tester", "name": "Test User"}
    lost = {"vcs_PullRequest__Deletion": {"where": {"title": "Improve feature 3"}}}
    _write(os.fspath(path), [{"vcs_User": edited}, {"vcs_User": added}, lost])
    return "someone edits an email, deletes a pull request and adds a test user"


def _write(path: str, records: Iterable[JsonObject]) -> None:
    with ExitStack() as stack:
        (setup := parse_address(path, "source")).check_unprotected()
        settings = {"edition_configs": setup.served(stack).endpoint}
        write_records(DestinationConfig.parse(settings | {"origin": "github"}), records)


def records() -> Iterator[JsonObject]:
    organization = {"source": "GitHub", "uid": "acme"}
    yield {"vcs_Organization": organization | {"name": "Acme"}}
    for name in _REPOSITORIES:
        topics = ["backend", 'say "hi"', ""]
        yield {"vcs_Repository": {"name": name, "organization": organization, "topics": topics}}
    for n in range(_USERS):
        yield {"vcs_User": _user(n) | {"name": f"Developer {n}", "email": f"dev{n}@example.com"}}
    for n in range(_COMMITS):
        repository = {"name": _REPOSITORIES[n % len(_REPOSITORIES)], "organization": organization}
        commit = {"repository": repository, "sha": hashlib.sha256(b"%d" % n).hexdigest()[:40]}
        details = {
            "author": _user(n % (_USERS + 1)),  # One author has no row of their own: a phantom.
            "message": f"Fix the retry loop\u2028part {n}",
            "createdAt": (_START + timedelta(hours=n, microseconds=n)).isoformat(),
            "diffStats": {"lines-added": n % 300, "ratio": Decimal("0.123456789012345678901")},
        }
        yield {"vcs_Commit": commit | details}
        if n < _PULL_REQUESTS:
            key = {"number": 2**60 + n, "repository": repository}
            links = {"author": _user(n % _USERS), "mergeCommit": commit}
            yield {"vcs_PullRequest": key | links | {"title": f"Improve feature {n}"}}


def _user(n: int) -> JsonObject:
    return {"source": "GitHub", "uid": f"dev{n}"}
