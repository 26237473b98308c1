"""Copies under random faults, kills and changes.

    CHAOS_ROUNDS=200 CHAOS_SEED=1 .venv/bin/pytest -s tests/graphferry/runner/test_chaos.py

The seed fixes what is tried. Where in a run it lands also depends on the scheduler.
"""

import json
import os
import random
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import pytest

import graphferry
from tests.support import processes
from tests.support.programs import start

pytestmark = [pytest.mark.outside, pytest.mark.timeout(0)]

ROUNDS, SEED = int(os.environ.get("CHAOS_ROUNDS", 4)), os.environ.get("CHAOS_SEED", "0")
FAULTS = [400, 401, 408, 409, 413, 429, 500, 502, 503, 504, "errors", "drop", "truncate"]
MODES = ["emptied", "incremental", "overwrite", "plain"]
LOOKBACK, LATENESS = 15, 5

# Each model with its key, and a column that holds the row's version.
MODELS = {
    "org_Employee": ("uid", "title"),
    "org_Team": ("uid", "name"),
    "vcs_Commit": ("sha", "message"),
}
VERSIONS = " union all ".join(
    f'select {key} as key, {version}::int as version from "{model}" where origin is not null'
    for model, (key, version) in MODELS.items()
)
# Employees that nothing refers to, so that any of them can be deleted.
IDLE = """"org_Employee" where uid like 'x%'"""
FILL = """
    create sequence version;
    insert into "vcs_Organization" (source, uid, origin) values ('Git', 'acme', 'chaos');
    insert into "vcs_Repository" ("organizationId", name) select id, 'api' from "vcs_Organization";
    insert into "org_Employee" (uid, title, origin, "refreshedAt")
      select 'e' || i, '0', 'chaos', '2024-01-01' from generate_series(1, {employees}) i;
    insert into "org_Team" (uid, name, "leadId", origin, "refreshedAt")
      select 't' || uid, '0', id, 'chaos', '2024-01-01' from "org_Employee" where uid like 'e1%';
"""


class Chaos:
    employees, pages, batches = 20, (4, 12), (3, 12)
    row_caps, body_caps = (None, None, 3, 7), (None, None, 2500)
    roles = processes.ROLES

    def __init__(self, reference):
        self.reference, self.src, self.dst = reference, reference.graph(), reference.graph()
        self.tally, self.random = Counter(), random.Random(SEED)
        reference.sql(self.src, FILL.format(employees=self.employees))

    def round(self, mode):
        self.tally[f"rounds, {mode}"] += 1
        if mode == "emptied":
            self.reference.sql(self.dst, 'truncate "org_Employee", "vcs_Organization" cascade')
        if mode in ("overwrite", "mirror"):
            self.reference.sql(self.src, f'delete from "vcs_Commit" where {self._some(2)}')
        self.reference.sql(self.src, self._change(late=False) + self._change(late=True))
        flags = [] if mode == "plain" else ["--state", "state.json"]
        flags += ["--full-refresh"] * (mode == "overwrite") + ["--mirror"] * (mode == "mirror")

        for _ in range(self.random.choice([1, 1, 2])):
            is_done = self._run(flags, self._troubles())
        assert is_done or self._run(flags, [])
        self.reference.assert_equal(self.src, self.dst)

    def _troubles(self):
        kinds = [*FAULTS, *["change", "late commit"] * 3]
        kills = self.random.choice([[], *([role] for role in self.roles)])
        return self.random.choices(kinds, k=self.random.randint(1, 4)) + kills

    def _run(self, flags, troubles):
        """Returns whether it succeeded, on a source that stood still."""
        self.reference.sql(self.src, "select pg_advisory_xact_lock(1)")  # A change outlives a kill.
        due, had = self._versions(self.src), self._versions(self.dst)
        limits = {
            "rowCap": self.random.choice(self.row_caps),
            "maxBodyBytes": self.random.choice(self.body_caps),
            "latencyMs": self.random.choice([0, 5]),
        }
        self.reference.control("settings", **limits)
        with start(*self._command(flags), env=self.reference.env) as runner:
            try:
                landed = [kind for kind in troubles if self._inflict(kind, runner, limits)]
                _, said = runner.communicate(timeout=240)
            finally:
                runner.kill()
        self.tally.update(f"landed, {kind}" for kind in landed)
        self.tally.update(f"runs with {name}" for name, limit in limits.items() if limit)
        self.tally[f"runs, exit {runner.returncode}"] += 1

        story = f"{flags} {limits} {landed}\n{said}"
        arrived = self._versions(self.dst)
        assert "Unexpected" not in said, story
        assert runner.returncode == 0 or landed, story
        live = due.keys() & self._versions(self.src).keys()
        assert had.keys() & live <= arrived.keys(), f"A live row was deleted. {story}"
        if runner.returncode == 0:
            assert not [key for key in live if arrived.get(key, -1) < due[key]], story
            if "--mirror" in flags:
                assert not (had.keys() - due.keys()) & arrived.keys(), f"A row stayed. {story}"
        return runner.returncode == 0 and self._versions(self.src) == due

    def _command(self, flags):
        settings = {
            "src.page_size": self.random.randint(*self.pages),
            "src.lookback_seconds": LOOKBACK,
            "src.max_retries": 2,
            "dst.origin": "chaos",
            "dst.jobs": self.random.choice([1, 4]),
            "dst.reset_page_size": 4,
            "dst.edition_configs.cloud_graphql_upsert_batch_size": self.random.randint(
                *self.batches
            ),
            "dst.edition_configs.max_retries": 2,
        }
        dotted = [word for key, value in settings.items() for word in (f"--{key}", value)]
        return ["copy", self.src.address, self.dst.address, *flags, *dotted]

    def _inflict(self, kind, runner, limits):
        """Strikes a few requests from now, and returns whether the run lasted that long."""
        fault = {"match": "^(?!query exists)" if self.random.random() < 0.85 else ""}
        fault |= {"after": self.random.randint(0, 8), "times": 1}
        if kind in FAULTS:
            fault |= {"kind": kind, "times": self.random.choice([1, 1, 1, 4])}
        elif kind in processes.ROLES:
            fault |= {"kind": "sql", "sql": "select"}
        else:
            fault |= {"kind": "sql", "sql": self._change(late=kind == "late commit")}
        self.reference.control("settings", **limits, faults=[fault])
        while runner.poll() is None and self._faults_fired() < fault["times"]:
            time.sleep(0.03)
        return processes.kill(runner, kind) if kind in processes.ROLES else self._faults_fired() > 0

    def _faults_fired(self):
        return self.reference.control("counters")["faults"]

    def _change(self, *, late):
        """A late commit is a change whose stamp is older than the moment at which it shows."""
        stamp = f"now() - interval '{LATENESS * late} seconds'"
        salt = self.random.getrandbits(32)
        other = f"""(select id from "org_Employee" where uid like 'e%'
            order by md5(uid || t.id || '{salt}') limit 1)"""
        return f"""
            set local search_path = "{self.src.name}";
            select pg_advisory_xact_lock(1);
            update "org_Employee" t set title = nextval('version'), "managerId" = {other},
              "refreshedAt" = {stamp} where {self._some(5)};
            update "org_Team" t set name = nextval('version'), "leadId" = {other},
              "refreshedAt" = {stamp} where {self._some(5)};
            update "vcs_Commit" set message = nextval('version'), "refreshedAt" = {stamp}
              where {self._some(5)};
            insert into "vcs_User" (source, uid, "refreshedAt")
              values ('Git', 'u{salt % 10}', {stamp}) on conflict do nothing;
            insert into "vcs_Commit"
              ("repositoryId", "authorId", sha, message, origin, "refreshedAt")
              select r.id, u.id, 'c{salt}', nextval('version'), 'chaos', {stamp}
              from "vcs_Repository" r, "vcs_User" u where u.uid = 'u{salt % 10}';
        """

    def _some(self, one_in):
        return f"hashtext(id || '{self.random.random()}') % {one_in} = 0"

    def _versions(self, graph):
        return {row["key"]: row["version"] for row in self.reference.sql(graph, VERSIONS)}


class ChaosInRanges(Chaos):
    """Pages are large enough for a model to be split, and each kill waits until one is."""

    employees, pages, batches = 1000, (100, 120), (50, 150)
    row_caps, body_caps = (None, 100), (None,)

    def __init__(self, reference):
        super().__init__(reference)
        self._victims = cycle(processes.ROLES)

    def _troubles(self):
        return [self.random.choice(["change", "late commit"]), next(self._victims)]

    def _inflict(self, kind, runner, limits):
        if kind not in processes.ROLES:
            return super()._inflict(kind, runner, limits)
        earlier = self._split_scans()
        while runner.poll() is None and self._split_scans() in ([], earlier):
            time.sleep(0.01)
        return processes.kill(runner, kind)

    def _split_scans(self):
        with suppress(FileNotFoundError):
            return [
                progress
                for path in Path().glob("*state.json")
                for message in json.loads(path.read_text())["state"] or ()
                for progress in message["stream"]["stream_state"]["models"].values()
                if len(progress["ranges"]) > 1
            ]
        return []


class MirrorChaos(Chaos):
    """Every change also deletes rows, and there are enough of them to be searched by ranges."""

    pages, batches = (100, 400), (50, 400)
    row_caps, body_caps = (None, None, 150), (None, None, 20_000)

    def __init__(self, reference):
        super().__init__(reference)
        reference.sql(
            self.src,
            """insert into "org_Employee" (uid, title, origin, "refreshedAt")
              select 'x' || i, '0', 'chaos', '2024-01-01' from generate_series(1, 3000) i""",
        )
        assert self._run(["--state", "state.json", "--mirror"], [])

    def _some(self, one_in):
        return f"{super()._some(one_in)} and id not in (select id from {IDLE})"

    def _change(self, *, late):
        deletion = f"""
            delete from "org_Employee" where id in (
              select id from {IDLE} order by md5(id || '{self.random.random()}') limit 3);
            insert into "org_Employee" (uid, title, origin, "refreshedAt")
              select 'x-' || nextval('version'), '0', 'chaos',
                now() - interval '{LATENESS * late} seconds' from generate_series(1, 3);
        """
        return super()._change(late=late) + deletion


class WatchChaos(MirrorChaos):
    """One watch meets every trouble. As under a supervisor, it is started again if it ends."""

    runner, roles = None, ("runner",)

    def round(self, flags):
        landed = []
        for kind in ["change", *self._troubles()]:
            self._keep_running(flags, landed)
            if self._inflict(kind, self.runner, {}):
                landed.append(kind)
        self.reference.control("settings")
        self.reference.sql(self.src, self._change(late=True))
        self.tally.update(f"landed, {kind}" for kind in landed)

        # Its own word on the lag is what is tested: the graphs must be equal as soon as it says so.
        still_since = time.monotonic()
        while (lag := self._lag()) is None or lag >= time.monotonic() - still_since - 0.1:
            self._keep_running(flags, landed)
            assert time.monotonic() - still_since < 240, landed
            time.sleep(0.1)
        self.reference.assert_equal(self.src, self.dst)

    def _lag(self):
        return graphferry.status("state.json").lag_seconds

    def _keep_running(self, flags, landed):
        if self.runner and self.runner.poll() is not None:
            _, said = self.runner.communicate()
            self.tally[f"runs, exit {self.runner.returncode}"] += 1
            assert self.runner.returncode and "Unexpected" not in said, said  # noqa: PT018
            assert {401, 413, "runner"} & {*landed}, f"It gave up after {landed}. {said}"
            self.runner = None
        self.runner = self.runner or start(*self._command(flags), env=self.reference.env)


def test_reruns_end_with_equal_graphs_and_no_run_that_missed_data_exits_0(reference):
    chaos = Chaos(reference)
    try:
        for number in range(ROUNDS):
            # Every mode comes once before any is left to chance.
            chaos.round(MODES[number] if number < len(MODES) else chaos.random.choice(MODES))
            print(f"round {number + 1} of {ROUNDS}: equal", flush=True)
    finally:
        print(*(f"{count:5} {what}" for what, count in sorted(chaos.tally.items())), sep="\n")
    assert any(what.startswith("landed") for what in chaos.tally)


def test_a_mirror_with_state_deletes_all_that_has_gone_and_nothing_else(reference):
    chaos = MirrorChaos(reference)
    try:
        for _ in range(ROUNDS):
            chaos.round("mirror")
    finally:
        print(*(f"{count:5} {what}" for what, count in sorted(chaos.tally.items())), sep="\n")
    assert any(what.startswith("landed") for what in chaos.tally)


def test_a_watch_outlasts_faults_and_is_current_whenever_it_says_so(reference):
    chaos = WatchChaos(reference)
    try:
        for _ in range(max(ROUNDS // 2, 2)):
            chaos.round(["--state", "state.json", "--mirror", "--watch", "0.2s"])
        chaos.runner.terminate()
        _, said = chaos.runner.communicate(timeout=60)
        assert chaos.runner.returncode == 0, said
    finally:
        with chaos.runner:
            chaos.runner.kill()
        print(*(f"{count:5} {what}" for what, count in sorted(chaos.tally.items())), sep="\n")


def test_kills_while_a_model_is_read_in_several_ranges_lose_nothing(reference):
    chaos = ChaosInRanges(reference)
    for number in range(max(ROUNDS // 4, 2)):
        chaos.round("plain" if number % 2 else "emptied")
    print(*(f"{count:5} {what}" for what, count in sorted(chaos.tally.items())), sep="\n")
    assert any(chaos.tally[f"landed, {role}"] for role in processes.ROLES)
