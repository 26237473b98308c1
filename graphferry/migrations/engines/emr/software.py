"""Packs what each node installs: this very graphferry, and its Spark."""

import base64
import hashlib
import io
import shlex
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

HOME = "/mnt/graphferry"
PYTHON = f"{HOME}/venv/bin/python"
SPARK = "pyspark==4.2.1"
"""One version, since a node that joins later must have the same as the others."""
PACKAGES = ("destination_graph", "graph_core", "graphferry", "local_cli", "source_graphql")
_NAME = f"graphferry-{metadata.version('graphferry')}"
WHEEL = f"{_NAME}-py3-none-any.whl"


@cache
def wheel() -> bytes:
    """Builds a wheel of the installed files. The same files give the same bytes."""
    root, info = Path(__file__).parents[4], f"{_NAME}.dist-info"
    files = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for package in PACKAGES
        for path in sorted((root / package).rglob("[!.]*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        text = metadata.distribution("graphferry").read_text(name) or ""
        files[f"{info}/{name}"] = text.encode()
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*lines, f"{info}/RECORD,,\n"]).encode()
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return buffer.getvalue()


def installer(extras: Iterable[str], files: Iterable[str]) -> str:
    """Gives the bootstrap script that installs the wheel. Its argument is the wheel's S3 URL."""
    copies = "".join(f"aws s3 cp {shlex.quote(file)} /mnt/bootstrapfiles/\n" for file in files)
    return f"""#!/bin/bash
set -euo pipefail
umask 022
command -v python3.11 || sudo dnf install -y python3.11
sudo install -d -o "$(id -un)" {HOME} /mnt/bootstrapfiles
cd {HOME}
aws s3 cp "$1" {WHEEL}
{copies}python3.11 -m venv venv
mkdir -p tmp
export TMPDIR="$PWD/tmp" PIP_NO_CACHE_DIR=1
venv/bin/pip install './{WHEEL}[{",".join(sorted(extras))}]' {SPARK}
"""


def fingerprint(script: str) -> str:
    """Hashes the wheel and a script, to tell whether a live cluster has the same software."""
    return hashlib.sha256(wheel() + script.encode()).hexdigest()[:32]


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
