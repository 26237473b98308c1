"""A client of the service, and jobs to give it."""

import os
import sqlite3
import time
from pathlib import Path

import requests

TOKEN = "a-token-for-the-tests"
NAME = "dev-emr-people-pipeline"


def job(name="people", cron="", source=None, **keys):
    Path("people.csv").write_text("id,name\n1,Zoë\n2,Ann\n")
    return {
        "source": {"platform": "filesystem", "path": "people.csv", "fileformat": "csv"}
        | (source or {}),
        "destination": {"platform": "filesystem", "path": "out", "fileformat": "json"},
        "cluster": {"pipelinename": name, "awsenv": "dev", "cronexpression": cron},
    } | keys


def slow_job(name="people"):
    """Its run waits at the pipe slow.sql, for the query of its source."""
    os.mkfifo("slow.sql")
    source = {"platform": "sqlite", "path": "in.sqlite", "querys3sqlfile": {"path": "slow.sql"}}
    sqlite3.connect("in.sqlite").close()
    return job(name) | {"source": source}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Client:
    def __init__(self, url):
        self.url = url

    def call(self, method, path, body=None, *, expect=200, token=TOKEN, **query):
        reply = requests.request(
            method,
            f"{self.url}/api/v1/{path}",
            params=query,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=60,
            **{"json" if isinstance(body, dict) else "data": body},
        )
        assert reply.status_code == expect, reply.text
        return reply.json()

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def submit(self, body, path="DataPullPipeline", expect=202):
        return self.call("POST", path, body, expect=expect)

    def ended(self, number):
        until(lambda: self.get(f"runs/{number}")["ended_at"])
        return self.get(f"runs/{number}")

    def run(self, body, path="DataPullPipeline"):
        return self.ended(self.submit(body, path)["run"])
