"""Third-party programs, installed once into a private folder and kept from run to run."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

PYAIRBYTE, FAKER = "airbyte==0.71.3", "airbyte-source-faker==7.2.1"
STRAWBERRY = ("strawberry-graphql==0.341.2", "starlette", "python-multipart", "uvicorn")
MERMAID, JSDOM = "mermaid@11.17.2", "jsdom@26.1.0"
CACHE = Path(tempfile.gettempdir()) / f"graphferry-tests-{os.getuid()}"


def shell(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


@contextmanager
def locked(name):
    """Keeps pytest's other workers out."""
    CACHE.mkdir(mode=0o700, exist_ok=True)
    assert CACHE.stat().st_uid == os.getuid(), f"{CACHE} is someone else's"
    with (CACHE / f"{name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def apt_install(*arguments):
    """It waits, since the reference graph may be installing PostgreSQL. No service is started."""
    apt = ("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300")
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "RUNLEVEL": "1"}
    with locked("apt"):
        subprocess.run([*apt, "update"], capture_output=True)  # The install says if this mattered.
        shell(*apt, "install", "-y", *arguments, env=env)


def from_pypi(requirement, *others):
    """The `bin` folder of an environment of its own, since each pins another CDK."""
    home = CACHE / requirement.replace("==", "-")
    with locked(home.name):
        if not (home / "ready").exists():
            shutil.rmtree(home, ignore_errors=True)
            shell(sys.executable, "-m", "venv", "--without-pip", home)
            pip = (sys.executable, "-m", "pip", "--python", home / "bin/python")
            shell(*pip, "install", "--no-compile", requirement, *others)
            (home / "ready").touch()
    return home / "bin"


def from_npm(package):
    """The `node_modules` folder that holds it."""
    home = CACHE / package.lstrip("@").replace("@", "-").replace("/", "-")
    with locked(home.name):
        if not (home / "node_modules/.package-lock.json").exists():
            shell("npm", "install", "--prefix", home, "--ignore-scripts", "--no-audit", package)
    return home / "node_modules"
