"""Turns a database's URL or a file's name into the keys of a source or a destination."""

import os
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from graph_core.config.files import local_path
from graph_core.exact_json import JsonObject
from graphferry.errors import OptionError
from graphferry.local_graph.storage.graph_file import APPLICATION_ID
from graphferry.migrations import platforms
from graphferry.migrations.formats.options import FORMATS
from graphferry.migrations.platforms.shared.files import listing
from graphferry.migrations.platforms.shared.sql.server import host_name

_SERVERS = {name: name for name in ("postgres", "mysql", "mssql", "oracle", "teradata")}
_SERVERS |= {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "mssql"}
_COMPRESSIONS = {"gz": "gzip", "bz2": "bzip2", "zst": "zstd", "lz4": "lz4", "br": "brotli"}
_SQLITE = (".sqlite", ".sqlite3", ".db")
_PASSWORD = re.compile(r"(?is)://[^/:\[]*:(?!\d+/[^@]*\?).*@|[?&;](password|pwd)=")


def keys_of(given: str | os.PathLike[str], side: str) -> JsonObject:
    """The keys that an address stands for. `side` is SRC or DST. No error quotes a URL."""
    address = os.fspath(given)
    scheme, is_url, rest = address.partition("://")
    scheme = scheme.lower().partition("+")[0]  # SQLAlchemy's URLs also name a driver.
    if is_url and _PASSWORD.search(address):
        raise OptionError(
            f"{side} has a password in it, which other users of this machine could see. Take it "
            f"out, and set {side}_PASSWORD, or put it in ~/.pgpass or ~/.my.cnf."
        )
    if not is_url:
        if address.lower().endswith(_SQLITE):
            return _sqlite(address)
        return _file("filesystem", "path", address, side)
    if scheme == "sqlite":
        return _sqlite(rest.removeprefix("/"))
    if scheme == "s3":
        return _file("s3", "s3path", rest, side)
    if scheme not in _SERVERS:
        raise OptionError(
            f"{side} must start with one of {', '.join(sorted([*_SERVERS, 'sqlite', 's3']))}, if "
            "it is a URL. Other platforms need a job's file, and graphs have `graphferry copy`."
        )
    try:
        return _server(_SERVERS[scheme], address)
    except ValueError as error:
        raise OptionError(f"{side}: {str(error).removeprefix('url: ')}.") from None


def _sqlite(path: str) -> JsonObject:
    with suppress(OSError), local_path(path).open("rb") as file:
        if int.from_bytes(file.read(72)[68:]) == APPLICATION_ID:  # Its place in SQLite's header.
            raise OptionError(
                f"{path} is a local graph. Use `graphferry copy`, `export` or `load`."
            )
    return {"platform": "sqlite", "path": path}


def _server(platform: str, address: str) -> JsonObject:
    expected = f"expected a URL such as {platform}://USER@HOST:PORT/DATABASE"
    try:
        url = urlsplit(address, allow_fragments=False)
        keys = {"server": url.hostname, "port": url.port, "database": url.path[1:]}
    except ValueError:  # Its own words would quote the address.
        raise ValueError(expected) from None
    keys["login"] = url.username
    found = {key: unquote(str(value)) for key, value in keys.items() if value}
    for setting in filter(None, url.query.split("&")):
        name, _, value = setting.partition("=")
        if key := {"host": "server", "port": "port"}.get(name):
            found[key] = unquote(value)
        else:
            found |= platforms.config_class(platform, "source").from_properties(setting)
    if not (found.get("server") and found.get("database")) or "password" in found:
        raise ValueError(expected)
    return {"platform": platform} | found


def _file(platform: str, key: str, address: str, side: str) -> JsonObject:
    found = re.fullmatch(r"(?is)(.*\.xlsx)#(.+)", address)
    path, sheet = found.groups() if found else (address, "")
    if not (name := next((one for one in FORMATS if listing.is_of_format(path, one)), None)):
        shown = f"{side}, {path}," if "=" not in path and "@" not in path else side
        raise OptionError(
            f"{shown} is neither a database's URL nor a file that ends in .csv, .tsv, .jsonl, "
            ".parquet, .avro, .orc, .xlsx or .sqlite. For a file of each table, write "
            "FOLDER/{table}.csv."
        )
    keys: JsonObject = {"platform": platform, key: path, "fileformat": name}
    if delimiter := {"tsv": "\t", "tab": "\t", "psv": "|"}.get(listing.extension(path)):
        keys["delimiter"] = delimiter
    if side == "DST" and (codec := listing.codec(path)):
        keys["sparkoptions"] = {"compression": _COMPRESSIONS.get(codec, codec)}
    elif side == "SRC" and name == "csv":
        keys["sparkoptions"] = {"spreadsheet": "auto"}
    if sheet and side == "DST":
        raise OptionError("A workbook is written whole, with one sheet. Leave #SHEET out of DST.")
    return keys | ({"sheet": sheet} if sheet else {})


def server_of(keys: JsonObject) -> tuple[str, int]:
    """The host and the port, in one spelling."""
    port = keys.get("port") or platforms.config_class(keys["platform"], "source").PORT
    return host_name(keys["server"]), int(port)


def are_same(one: JsonObject, other: JsonObject) -> bool:
    """Whether `other` is the database or a file that `one` reads, as far as the addresses show."""
    if one["platform"] != other["platform"]:
        return False
    if "server" in one:
        return (server_of(one), one["database"]) == (server_of(other), other["database"])
    if "path" not in one:
        return listing.is_matched(other["s3path"], one["s3path"])
    read, written = (local_path(keys["path"]).resolve() for keys in (one, other))
    if read.exists():
        return written.exists() and read.samefile(written)
    return listing.is_matched(str(written), str(read))
