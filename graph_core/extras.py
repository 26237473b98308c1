"""Optional dependencies, and the command that installs a missing one."""

import json
import re
import shlex
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

from graph_core.errors import ConfigError


def require(extra: str, *modules: str, purpose: str) -> None:
    """Raises ConfigError, with the command that installs `extra`, if a module is missing."""
    for module in modules:
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            raise ConfigError(
                f"{purpose} needs {module}. Install it with: pip install {_pip_arguments(extra)}"
            )


def _pip_arguments(extra: str) -> str:
    """Names the folder or git commit that graphferry came from, since no package index has it."""
    from importlib.metadata import distributions  # Slow to import, and only needed for the error.

    records = (found.read_text("direct_url.json") for found in distributions(name="graphferry"))
    match json.loads(next(filter(None, records), "{}")):
        case {"url": url, "vcs_info": {"commit_id": commit}}:
            without_login = re.sub(r"(?<=://)(?!git@[^/@]*/)[^/]*@|\?.*", "", url)
            return shlex.quote(f"graphferry[{extra}] @ git+{without_login}@{commit}")
        case {"url": url, "dir_info": info}:
            if (folder := Path(unquote(url.removeprefix("file://")))).exists():
                return ("-e " if info.get("editable") else "") + shlex.quote(f"{folder}[{extra}]")
    return f"'graphferry[{extra}]'"  # pip then reads the extra from the installed copy.
