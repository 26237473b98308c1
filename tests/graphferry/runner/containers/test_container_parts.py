"""The parts of the container runtime that need no engine."""

import io
import random
from pathlib import Path
from threading import Thread

import pytest

from graph_core.errors import ConfigError, GraphferryError
from graphferry.runner.containers import output_buffer
from graphferry.runner.containers.options import ContainerOptions
from local_cli.airbyte_local import docker_flags


def test_docker_flags_and_limits_make_one_request(monkeypatch):
    monkeypatch.setenv("PASSED", "on")
    Path("vars").write_bytes(b"\xef\xbb\xbf# note\r\nFILED=a b\r\n\r\n")
    text = "-e 'A=1 2' -ePASSED -e UNSET --env-file vars -v ./in:/in:ro --network=none --init --rm"
    options = ContainerOptions(
        max_memory="1024Mi",
        max_cpus="500m",
        host_network=True,
        more=docker_flags.parse(text, "src"),
    )
    assert options.request() == {
        "Env": ["A=1 2", "PASSED=on", "FILED=a b"],
        "HostConfig": {
            "LogConfig": {"Type": "json-file", "Config": {"max-size": str(10 << 20)}},
            "Memory": 1 << 30,
            "NanoCpus": 500_000_000,
            "NetworkMode": "none",
            "Binds": [f"{Path.cwd()}/in:/in:ro"],
            "Init": True,
        },
    }


@pytest.mark.parametrize("text", ["-e TOKEN= hunter2", "-e 'TOKEN=hunter2", "--token=hunter2"])
def test_bad_docker_flags_are_refused_without_their_values(text):
    with pytest.raises(ConfigError, match="--src-docker-options") as refusal:
        docker_flags.parse(text, "src")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("limit", [{"max_memory": "lots"}, {"max_cpus": "-1"}])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(ConfigError, match="is not a"):
        ContainerOptions(**limit).request()


@pytest.mark.parametrize("seed", range(3))
def test_a_backlog_gives_back_every_byte_across_its_files(monkeypatch, seed):
    monkeypatch.setattr(output_buffer, "_SEGMENT_BYTES", 500)
    monkeypatch.setattr(output_buffer, "FULL_BYTES", 2000)
    dice = random.Random(seed)
    chunks = [dice.randbytes(dice.randrange(1, 400)) for _ in range(300)]
    waiting = output_buffer.OutputBuffer()
    Thread(target=lambda: [*map(waiting.put, chunks), waiting.end()]).start()
    with io.BufferedReader(waiting, 97) as reader:
        assert b"".join(reader) == b"".join(chunks)


def test_a_full_backlog_holds_its_writer_until_it_is_read(monkeypatch):
    monkeypatch.setattr(output_buffer, "FULL_BYTES", 4)
    monkeypatch.setattr(output_buffer, "TRICKLE_BYTES_PER_SECOND", 0.001)
    with output_buffer.OutputBuffer() as waiting:
        waiting.put(b"full")
        writer = Thread(target=waiting.put, args=(b"more",), daemon=True)
        writer.start()
        writer.join(0.1)
        assert writer.is_alive()
        assert waiting.read(99) + waiting.read(99) == b"fullmore"


def test_a_backlog_that_nobody_reads_still_takes_a_trickle_and_passes_on_a_failure(monkeypatch):
    monkeypatch.setattr(output_buffer, "FULL_BYTES", 1)
    with output_buffer.OutputBuffer() as waiting:
        waiting.put(b"full")
        waiting.put(b"more")
        waiting.end("The disk is full.")
        assert waiting.read(99) == b"fullmore"
        with pytest.raises(GraphferryError, match="disk is full"):
            waiting.read(99)
