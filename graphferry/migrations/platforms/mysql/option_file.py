"""Reads a login from MySQL's option file, such as ~/.my.cnf, for the server that it names."""

import configparser
from collections.abc import Iterable

from pymysql.optionfile import Parser

from graph_core import secrets
from graph_core.config import files
from graph_core.errors import ConfigError
from graphferry.migrations.platforms.shared.sql.server import host_name


def login_for(path: str, host: str, port: int, user: str = "") -> tuple[str, str] | None:
    """The user and the password under [client], unless it names another host, port or user."""
    parser = Parser(strict=False)
    try:
        lines = map(str.strip, files.read_text(path).splitlines())
        parser.read_file(["[client]", *(line for line in lines if not line.startswith("!"))])
    except configparser.Error:  # Its own words would quote the line.
        raise ConfigError(f"{path} is not a valid MySQL option file.") from None
    found = {key: parser.get("client", key) for key, value in parser.items("client") if value}
    secrets.hide(password := found.get("password", ""))
    server = host_name(found.get("host", host)), found.get("port", str(port))
    login = found.get("user", user)
    is_meant = server == (host_name(host), str(port)) and user in ("", login)
    return (login, password) if password and is_meant else None


def fits_all(path: str, servers: Iterable[tuple[str, int]]) -> bool:
    return all(login_for(path, *server) for server in servers)
