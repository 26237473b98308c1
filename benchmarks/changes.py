"""Changes a few of a graph's commits, for the case that measures a mirror with state."""

import random
from datetime import UTC, datetime
from typing import Any

import requests


def change_commits(graph: str, key: str, *, updates: int, deletions: int) -> None:
    """The commits are spread over all ids, since neighbours would be easier to find."""

    def ask(query: str, **variables: Any) -> Any:
        body, headers = {"query": query, "variables": variables}, {"authorization": key}
        reply = requests.post(f"{graph}/graphql", json=body, headers=headers, timeout=300).json()
        if "errors" in reply:
            raise SystemExit(f"The source could not be changed: {reply['errors']}")
        return reply["data"]

    found = ask("{ vcs_Commit { id } vcs_PullRequest { mergeCommitId } }")
    merged = {row["mergeCommitId"] for row in found["vcs_PullRequest"]}
    free = sorted({row["id"] for row in found["vcs_Commit"]} - merged)
    chosen = random.Random(0).sample(free, updates + deletions)
    done = ask(
        """mutation($updated: [String!], $deleted: [String!], $now: timestamptz) {
          update_vcs_Commit(
            where: {id: {_in: $updated}}, _set: {message: "Changed", refreshedAt: $now}
          ) { affected_rows }
          delete_vcs_Commit(where: {id: {_in: $deleted}}) { affected_rows }
        }""",
        updated=chosen[:updates],
        deleted=chosen[updates:],
        now=datetime.now(UTC).isoformat(),
    )
    assert [part["affected_rows"] for part in done.values()] == [updates, deletions]
