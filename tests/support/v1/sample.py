"""Rows for the small V1 schema, and copies in this process."""

import base64
import gzip

from tests.support.programs import read, state, write

ACME = {"source": "Git", "uid": "acme"}
API = {"name": "api", "organization": ACME}
ANN = {"source": "Git", "uid": "ann"}
GHOST = {"source": "Git", "uid": "ghost"}
TIME = 1_700_000_000_123
SUCCESS = state({"n": 9}, sourceStatus={"status": "SUCCESS"})


def fill(graph):
    """Three origins, and a phantom author."""
    kind = {"category": "Group", "detail": None}
    graph.put("vcs_Organization", ACME | {"name": "Acme", "type": kind, "createdAt": TIME})
    graph.put("vcs_User", ANN | {"name": 'Ann "A"\u2028', "email": ""}, origin="people")
    graph.put("vcs_Repository", API | {"topics": ["a,b", ""], "size": 2**63 - 1, "private": False})
    graph.put(
        "vcs_PullRequest",
        {"number": 1, "repository": API, "author": ANN, "mergedAt": -1},
        {"number": 2, "repository": API, "author": GHOST},
    )
    changes = [{"status": {"category": "Todo", "detail": None}, "changedAt": TIME}, None]
    task = {"points": 0.5, "labels": ["x", None], "priority": "High", "statusChangelog": changes}
    graph.put("tms_Task", task | {"uid": "T-1", "parent": {"uid": "T-1"}}, origin="jira")
    reading = {"lat": 0.1, "serial": -(2**63), "takenAt": TIME}
    graph.put("lab_field_Reading", reading | {"previous": reading | {"lat": None}})
    return graph


def users(count):
    return [{"source": "Git", "uid": f"u{n:02}"} for n in range(count)]


def commit(graph, *records, **settings):
    """Writes records as a source that ends well would send them."""
    return write(graph, *records, SUCCESS, **settings)


def copy(source, destination, *, reading=None, overwrite=False, **settings):
    messages = read(source, overwrite=overwrite, **reading or {}).messages
    return write(destination, *messages, overwrite=overwrite, **settings)


def packed(text):
    return base64.encodebytes(gzip.compress(text)).decode()


def counted(output, what):
    counts = (message.get("counts", {}).get(what, {}) for message in output.messages)
    return sum(sum(by_model.values()) for by_model in counts)
