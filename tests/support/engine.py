"""A container engine with our images in it.

It is the one that DOCKER_HOST names. Without that, it is a podman of the tests' own, which is
installed and given a Debian base image if need be. That takes root, and pulls no image.
"""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import docker
import pytest
from docker.errors import APIError

from tests.support.installed import CACHE, apt_install, locked, shell
from tests.support.programs import ROOT

IMAGES = "localhost/graphferry-test"
SOURCE_IMAGE, DESTINATION_IMAGE, CLI_IMAGE = (
    f"{IMAGES}/{name}:{version('graphferry')}"
    for name in ("source-graphql", "destination-graph", "cli")
)
BASE = f"{IMAGES}/base"
_HOME = CACHE / "podman"
_SETTINGS = {
    "CONTAINERS_CONF": """
        [containers]
        default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
        netns = "host"
        [engine]
        runtime = "runc"
        events_logger = "file"
    """,
    "CONTAINERS_STORAGE_CONF": f"""
        [storage]
        driver = "overlay"
        graphroot = "{_HOME}/storage"
        runroot = "{_HOME}/run"
    """,
    "CONTAINERS_REGISTRIES_CONF": """
        [[registry]]
        location = "127.0.0.1"
        insecure = true
    """,
}


@dataclass
class Engine:
    program: str
    env: dict
    """What graphferry and `program` need to find this engine and its images."""

    def cli(self, *arguments, **options):
        return shell(self.program, *arguments, env=os.environ | self.env, **options)

    def containers(self):
        """Those of runs from the working folder, as the engine describes them."""
        with closing(docker.from_env(environment=os.environ | self.env)) as client:
            mine = {"label": f"graphferry.folder={Path.cwd()}"}

            def described():
                with suppress(APIError):  # One was removed while it was being listed.
                    return [[c.attrs for c in client.containers.list(True, filters=mine)]]

            return until(described)[0]


def until(is_so, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := is_so()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


@contextmanager
def running():
    if host := os.environ.get("DOCKER_HOST"):
        engine = Engine("docker", {"DOCKER_HOST": host, "GRAPHFERRY_IMAGES": IMAGES})
        _build(engine)
        yield engine
        return
    if os.getuid():
        pytest.skip("set DOCKER_HOST to an engine, or run as root to have podman set up")
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "engine.sock")
        env = {"DOCKER_HOST": f"unix://{socket}", "GRAPHFERRY_IMAGES": IMAGES}
        engine = Engine("podman", env | podman().env)
        _build(engine, f"BASE_IMAGE={BASE}", "BUILD_FLAGS=--network=host --pull-never")
        command = ["podman", "system", "service", "--time=0", env["DOCKER_HOST"]]
        with subprocess.Popen(command, env=os.environ | engine.env) as service:
            try:
                until(socket.exists)
                yield engine
            finally:
                service.kill()


def _build(engine, *variables):
    """Once for all the workers of a test run."""
    stamp, this_run = CACHE / "images", os.environ.get("PYTEST_XDIST_TESTRUNUID", "")
    with locked("images"):
        if not (this_run and stamp.exists() and stamp.read_text() == this_run):
            make = ("make", "-C", ROOT, "images", f"ENGINE={engine.program}")
            shell(*make, *variables, env=os.environ | engine.env)
            stamp.write_text(this_run)


def podman():
    """Installed, set up and with its base image."""
    engine = Engine("podman", {name: str(_HOME / name) for name in _SETTINGS})
    with locked("podman"):
        if not all(map(shutil.which, ("podman", "runc", "debootstrap"))):
            apt_install("podman", "runc", "debootstrap")
        _HOME.mkdir(exist_ok=True)
        for name, text in _SETTINGS.items():
            (_HOME / name).write_text(text)
        if not engine.cli("images", "--quiet", "--filter", f"reference={BASE}"):
            _make_base(engine)
    return engine


def _make_base(engine):
    mirrors = shell("apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        root, archive = Path(folder, "root"), Path(folder, "root.tar")
        options = ("--variant=minbase", "--include=python3,python3-venv")
        shell("debootstrap", *options, "bookworm", root, *mirrors.split()[:1])
        certificates = "/etc/ssl/certs/ca-certificates.crt"
        shutil.copy(os.environ.get("PIP_CERT", certificates), f"{root}{certificates}")
        shell("tar", "-C", root, "--exclude=./var/cache/apt", "-cf", archive, ".")
        settings = (f"ENV PIP_CERT={certificates}", "ENV PATH=/usr/sbin:/usr/bin")
        engine.cli("import", *(f"--change={setting}" for setting in settings), archive, BASE)
