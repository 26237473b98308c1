import shutil
import signal
from pathlib import Path
from threading import Event

import pytest

from tests.support.pet_service import save_pets, task
from tests.support.programs import ROOT, graphferry, start


def seed_reset_and_seed(graph):
    shutil.copytree(ROOT / "examples/seed", Path(), dirs_exist_ok=True)
    env = {"GRAPHFERRY_IMPORT_HEADERS": f"Authorization: {graph.key}\r\n"}

    def uids_after(job):
        graphferry("import", job, "--url", f"{graph.address}/graphql", env=env)
        return sorted(row["uid"] for row in graph.graphql("{ vcs_User { uid } }")["vcs_User"])

    other = '{source: "GitHub", uid: "other", origin: "feed"}'
    graph.graphql(f"mutation {{ insert_vcs_User_one(object: {other}) {{ id }} }}")
    assert uids_after("seed.yaml") == ["007", "ada", "no", "other"]
    assert uids_after("reset.yaml") == ["other"]
    assert uids_after("seed.yaml") == ["007", "ada", "no", "other"]


def test_the_example_seeds_resets_and_seeds_a_local_graph(dst):
    seed_reset_and_seed(dst)


@pytest.mark.outside
def test_the_example_seeds_resets_and_seeds_the_reference_graph(reference):
    seed_reset_and_seed(reference.graph())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_batch_in_flight_is_named_after_a_stop(pets, stop):
    save_pets("data/a.yaml", *"abc")
    arrived = Event()

    def hang(request):
        pets.execute(request)
        arrived.set()
        pets.closing.wait()

    pets.on("^mutation", hang, after=1, times=1)
    arguments = ("import", pets.job(task(batchSize=1)), "--url", pets.url, "--resume", "r")
    with start(*arguments) as process:
        assert arrived.wait(60)
        process.send_signal(stop)
        said = process.communicate()[1]
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert "document 2 (line 3): may have run" in said
    else:
        assert "document 2 (line 3)" in graphferry(*arguments, expect=1).stderr
    pets.load(task(batchSize=1), resume=Path("r"), unknown="skip")
    assert pets.names == list("abc")


def test_ignored_errors_are_listed_and_exit_1(pets):
    save_pets("data/a.yaml", "boom", "b")
    flags = ("--url", pets.url, "-H", "X-Team: blue", "--ignore-errors")
    said = graphferry("import", pets.job(task(batchSize=1)), *flags, expect=1).stderr
    assert said.splitlines() == [
        "[pets] data/a.yaml, document 1 (line 1): refused. The service answered: no such pet.",
        "Error: 1 failure, and 1 of 2 records were confirmed.",
    ]
    assert pets.mutations[0].headers["x-team"] == "blue"
