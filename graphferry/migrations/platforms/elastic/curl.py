"""Parses a pre or post command that is written as a curl line, and sends its request.

Neither a shell nor curl is run.
"""

import re
import shlex
from argparse import ArgumentParser, Namespace
from base64 import b64encode
from contextlib import suppress
from typing import Any, NoReturn, Self
from urllib.parse import unquote, urlsplit

import requests
from pydantic import model_validator

from graph_core import exact_json, secrets
from graph_core.errors import GraphferryError
from graphferry.migrations.platforms.shared.http import CONNECT_SECONDS, HttpServer
from graphferry.migrations.syntax.section import JobSection, Password

_REPLY_SECONDS = 3600
_FLAGS = "-X, -H, -d, --json, -u, -I, -s, -S, -f, -g, -i and -v"


class _Parser(ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("url")
        self.add_argument("-X", "--request")
        self.add_argument("-I", "--head", dest="request", action="store_const", const="HEAD")
        self.add_argument("-H", "--header", action="append", default=[])
        self.add_argument("-d", "--data", "--data-raw", "--data-binary", "--json", action="append")
        self.add_argument("-u", "--user")
        quiet = "-s --silent -S --show-error -f --fail -g --globoff -i --include -v --verbose"
        self.add_argument(*quiet.split(), "--compressed", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"expected a curl line with one URL, and no flags but {_FLAGS}")


def _parsed(line: str) -> Namespace:
    program, *words = shlex.split(line.replace("\\\n", "")) or [""]
    if program.rpartition("/")[2] != "curl":
        raise ValueError("only a curl line can be run, since no shell is used")
    if re.search(r"\$\(|`", re.sub("'[^']*'", "", line)):
        raise ValueError("no shell is used, so nothing fills in $(…). Use inlineexpr")
    call, rest = _Parser().parse_known_args(words)
    if flags := [re.match(r"--[\w-]*|-.?", word) for word in rest if word.startswith("-")]:
        raise ValueError(f"curl's {flags[0][0]} is not supported. There are {_FLAGS}")  # type: ignore[index]
    if rest:
        raise ValueError("expected one request. No shell is used, so there is no ; && | or >")
    if call.data and (len(call.data) > 1 or call.data[0].startswith("@")):
        raise ValueError("give the body once, as text and not as a file")
    call.url = urlsplit(call.url if "://" in call.url else f"http://{call.url}")
    if call.url.scheme not in ("http", "https") or not call.url.hostname:
        raise ValueError("expected a URL that starts with https:// or http://")
    if call.url.username:
        call.user = f"{unquote(call.url.username)}:{unquote(call.url.password or '')}"
    pairs = (header.partition(":") for header in call.header)
    call.header = {name.strip().lower(): value.strip() for name, _, value in pairs}
    for secret in ((call.user or "").partition(":")[2], call.header.get("authorization", "")):
        secrets.hide(secret)
    return call


class Curl(JobSection):
    """A command: one HTTP request, written as a curl line."""

    shell: Password
    """A curl line."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"shell": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_understood(self) -> Self:
        if (line := self.shell.get_secret_value()) != "1":  # A check's stand-in for a variable.
            _parsed(line)
        return self

    def send(self, server: HttpServer) -> None:
        """Sends the request.

        It gets the index's login and HTTPS only if it goes to one of its hosts.
        """
        call = _parsed(self.shell.get_secret_value())
        url, headers = call.url._replace(netloc=call.url.netloc.rpartition("@")[2]), call.header
        login = call.user and call.user.encode()
        place = (url.hostname, url.port or {"http": 80, "https": 443}[url.scheme])
        for own in map(urlsplit, server.urls):
            if (own.hostname, own.port) == place:
                if own.scheme == "https":
                    url = url._replace(scheme="https", netloc=own.netloc)
                login = login or b":".join(server.credentials or ())
        if login:
            headers.setdefault("authorization", f"Basic {b64encode(login).decode()}")
        with requests.Session() as session:
            session.trust_env = False  # Or a proxy would see the password.
            reply = session.request(
                call.request or ("POST" if call.data else "GET"),
                url.geturl(),
                data=call.data and call.data[0].encode(),
                headers={"content-type": "application/json"} | headers,
                verify=server.sslcafile or True,
                timeout=(CONNECT_SECONDS, _REPLY_SECONDS),
                allow_redirects=False,
            )
        if (fault := _fault(reply.content)) or reply.status_code >= 300:
            raise GraphferryError(f"The reply is {reply.status_code}: {fault or reply.reason}")


def _fault(content: bytes) -> str:
    with suppress(ValueError):
        match exact_json.decode(content):
            case {"error": error}:
                return reason_of(error)
            case {"errors": True} | {"failures": [_, *_]} | {"timed_out": True}:
                return "part of the request failed or timed out"
    return ""


def reason_of(error: Any) -> str:
    """Describes a server's error.

    One about a document quotes its values, so only the field is kept.
    """
    if not isinstance(error, dict):
        return str(error)
    cause = (error.get("root_cause") or [error])[0]
    kind, reason = cause.get("type", "error"), str(cause.get("reason"))
    if not re.search("mapper_pars|document_|version_conflict|immense", f"{kind} {reason}"):
        return f"{kind}: {reason}"
    field = re.search(r'(?:[fF]ield|mapping for|parse)[ =]["\[](.+?)["\]]', reason)
    return f"{kind} in the field {field[1]}" if field else str(kind)
