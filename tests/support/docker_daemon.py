"""Runs pytest against a private Docker Engine. It takes root on Debian.

The daemon and the tests share new mount and network namespaces, so the machine's own sockets and
network are untouched. Nothing can be downloaded in there, so the base image holds the wheels.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.support import engine
from tests.support.installed import CACHE, locked, shell
from tests.support.programs import ROOT

_PROGRAMS = CACHE / "docker"
_BASE = f"{engine.BASE}-with-wheels"
_SOCKET = "unix:///run/docker.sock"


def main(*pytest_arguments):
    _unpack_docker()
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        engine.podman().cli("save", "--output", f"{folder}/base.tar", engine.BASE)
        _gather_wheels(Path(folder, "wheels"))
        inside = f"import sys, {__spec__.name} as m; sys.exit(m.run_tests(*sys.argv[1:]))"
        unshared = ("unshare", "--mount", "--net", sys.executable, "-c", inside)
        return subprocess.run([*unshared, folder, *pytest_arguments]).returncode


def _gather_wheels(wheels):
    """With the Dockerfile of a base image whose pip installs from them."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = (*project["project"]["dependencies"], *project["build-system"]["requires"])
    pins = ("--constraint", ROOT / "constraints.txt")
    shell(sys.executable, "-m", "pip", "wheel", "--wheel-dir", wheels, *pins, *wanted)
    (wheels / "Dockerfile").write_text(
        f"FROM {engine.BASE}\nCOPY . /wheels\nENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels\n"
    )


def _unpack_docker():
    """Unpacked and not installed, so that no service starts and no other test finds `docker`."""
    with locked("docker"):
        if not (_PROGRAMS / "ready").exists():
            shutil.rmtree(_PROGRAMS, ignore_errors=True)
            _PROGRAMS.mkdir()
            shell("apt-get", "download", "docker.io", "containerd", cwd=_PROGRAMS)
            for package in _PROGRAMS.glob("*.deb"):
                shell("dpkg", "--extract", package, _PROGRAMS)
            (_PROGRAMS / "ready").touch()


def run_tests(folder, *pytest_arguments):
    """Inside the namespaces."""
    shell("mount", "-t", "tmpfs", "tmpfs", "/run")
    shell("ip", "link", "set", "lo", "up")
    settings = {
        "hosts": [_SOCKET],
        "data-root": f"{folder}/data",
        "deprecated-key-path": f"{folder}/key.json",
        "storage-driver": "overlay2",
        "bridge": "none",
        **dict.fromkeys(("iptables", "ip-forward", "ip-masq"), False),
        "default-ulimits": {"nofile": {"Name": "nofile", "Soft": 1024, "Hard": 1024}},
    }
    config, log = Path(folder, "daemon.json"), Path(folder, "daemon.log")
    config.write_text(json.dumps(settings))
    os.environ["PATH"] = f"{_PROGRAMS}/usr/bin:{_PROGRAMS}/usr/sbin:{os.environ['PATH']}"
    os.environ |= {"DOCKER_HOST": _SOCKET, "DOCKER_CONFIG": folder, "BASE_IMAGE": _BASE}
    command = ["dockerd", "--config-file", config]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as daemon:
        try:
            engine.until(lambda: daemon.poll() is not None or "API listen on" in log.read_text())
            assert daemon.poll() is None, log.read_text()
            print(shell("docker", "version", "--format", "Docker Engine {{.Server.Version}}"))
            shell("docker", "load", "--input", f"{folder}/base.tar")
            shell("docker", "build", "--tag", _BASE, f"{folder}/wheels")
            return subprocess.run([sys.executable, "-m", "pytest", *pytest_arguments]).returncode
        finally:
            daemon.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
