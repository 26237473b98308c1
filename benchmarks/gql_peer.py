"""The paging loop that people write with gql: python gql_peer.py URL OUTPUT LIST=FIELDS…

The rows go to OUTPUT as JSON Lines or, if it ends in .db, into a table of SQLite for each list.
"""

import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gql import Client, GraphQLRequest
from gql.transport.requests import RequestsHTTPTransport

PAGE_SIZE = 1000


def pages(session: Any, name: str, fields: str) -> Iterator[list[dict[str, Any]]]:
    request = GraphQLRequest(
        f"query($after: Cursor) {{ {name}(first: {PAGE_SIZE}, after: $after) {{"
        f" nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }} }} }}"
    )
    while True:
        page = session.execute(request)[name]
        yield page["nodes"]
        if not page["pageInfo"]["hasNextPage"]:
            return
        request.variable_values = {"after": page["pageInfo"]["endCursor"]}


def into_file(path: Path, _: str, found: Iterator[list[dict[str, Any]]]) -> None:
    with path.open("a") as file:
        for rows in found:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def into_table(path: Path, name: str, found: Iterator[list[dict[str, Any]]]) -> None:
    database = sqlite3.connect(path)
    for rows in found:
        columns, marks = ", ".join(rows[0]), ", ".join("?" * len(rows[0]))
        values = ([v["nodeId"] if type(v) is dict else v for v in row.values()] for row in rows)
        with database:
            database.execute(f"create table if not exists {name} ({columns}, primary key (nodeId))")
            database.executemany(f"insert or replace into {name} values ({marks})", values)


if __name__ == "__main__":
    url, output, *lists = sys.argv[1:]
    store = into_table if output.endswith(".db") else into_file
    with Client(transport=RequestsHTTPTransport(url)) as connection:
        for listed, _, selected in (text.partition("=") for text in lists):
            store(Path(output), listed, pages(connection, listed, selected))
