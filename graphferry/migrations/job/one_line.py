"""Builds the job that `graphferry migrate SRC DST` stands for."""

import os
import posixpath
import re
from collections.abc import Sequence

from graph_core.config.files import local_path
from graph_core.exact_json import JsonObject
from graphferry.errors import OptionError
from graphferry.migrations.job import ends
from graphferry.migrations.platforms.shared.sql.names import quoted
from graphferry.migrations.syntax import placeholders

_MODES = ("append", "overwrite", "upsert")
_EACH = "{table}"
_SHARED_PASSWORDS = {"postgres": "PGPASSWORD", "mysql": "MYSQL_PWD"}
_OPTION_FILE = "~/.my.cnf"


def build(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    tables: Sequence[str],
    mode: str | None,
    cursor: str | None,
    *,
    add_columns: bool,
) -> JsonObject:
    """Gives an ordinary job, with `${NAME}` for each password."""
    src, dst = ends.keys_of(source, "SRC"), ends.keys_of(destination, "DST")
    if ends.are_same(src, dst):
        raise OptionError("SRC and DST are the same, or SRC takes in DST. Write to another place.")
    _check_modes(src, dst, mode, cursor, add_columns)
    _choose_tables(src, dst, tables)
    dst["savemode"] = (mode or "upsert").title() if mode or cursor else "ErrorIfExists"
    src |= {"cursor": cursor} if cursor else {}
    dst |= {"addcolumns": True} if add_columns else {}
    placeholders.refuse_inline([src, dst], "An inlineexpr or inlinesecret needs a job's file.")
    src, dst = _as_text(src), _as_text(dst)
    _add_passwords({"SRC": src, "DST": dst})
    return {"migrations": [{"source": src, "destination": dst}]}


def _check_modes(
    src: JsonObject, dst: JsonObject, mode: str | None, cursor: str | None, add_columns: bool
) -> None:
    if mode not in (None, *_MODES):
        raise OptionError(f"There is no mode {mode}. Use append, overwrite or upsert.")
    if cursor and ("fileformat" in src or mode not in (None, "upsert")):
        raise OptionError("--cursor needs a database as SRC, and no --mode other than upsert.")
    if "fileformat" in dst and (cursor or add_columns or mode in ("append", "upsert")):
        raise OptionError(
            "A file is written whole, so --mode append, --mode upsert, --cursor and --add-columns "
            "need a database as DST. To replace the file, give --mode overwrite."
        )


def _choose_tables(src: JsonObject, dst: JsonObject, tables: Sequence[str]) -> None:
    """A file holds one table, so `tables` is the one to write to it or to fill from it."""
    names = [name.strip() for text in tables for name in text.split(",")]
    if not all(names):
        raise OptionError("--tables has an empty name. Leave the option out for all tables.")
    is_one = len(names) == 1 and not re.search(r"[*?]", names[0])
    key = "s3path" if "s3path" in dst else "path"
    folder, file = posixpath.split(dst.get(key, ""))
    is_each = "fileformat" in dst and _EACH in dst[key]
    dst |= {"onefile": True} if "fileformat" in dst else {}
    if "fileformat" in src:
        if is_each or (names and ("fileformat" in dst or not is_one)):
            raise OptionError(
                f"SRC is a file, which holds one table. So DST takes no {_EACH}, and --tables only "
                "the name of one table to fill. For a sheet, write FILE.xlsx#SHEET."
            )
        dst |= (
            {} if "fileformat" in dst else {"table": _name(names[0]) if names else _table_for(src)}
        )
    elif "fileformat" in dst and not is_each:
        if not is_one:
            raise OptionError(
                f"{file} can hold one table. Name it with --tables, or write a file for each, "
                f"with {posixpath.join(folder, _EACH)}.{file.partition('.')[2]} as DST."
            )
        src["table"] = _name(names[0])
    elif names:
        src["tables"] = names


def _name(given: str) -> str:
    """Quotes a name with a space in it, unless it is quoted already or is a query."""
    return quoted(given) if re.fullmatch(r"\w[\w-]* [\w -]+", given) else given


def _table_for(file: JsonObject) -> str:
    path = file.get("path") or file["s3path"]
    name: str = file.get("sheet") or re.sub(r"(?i)\.\w+(\.(gz|bz2|zst|lz4|br))?$", "", path)
    name = posixpath.basename(name)
    if re.search(r"[*?{]", name):
        raise OptionError("SRC is a pattern of files. Name the table to fill with --tables.")
    return name if name.isidentifier() else quoted(name)


def _as_text(keys: JsonObject) -> JsonObject:
    """Keeps a `${` in a name from being taken for a variable."""

    def escaped(value: object) -> object:
        if isinstance(value, list):
            return list(map(escaped, value))
        return value.replace("${", "$${") if isinstance(value, str) else value

    return {key: escaped(value) for key, value in keys.items()}


def _add_passwords(sides: dict[str, JsonObject]) -> None:
    """A password that names no server is used only where one server alone could be meant."""
    own = {s: os.environ.get(f"{s}_PASSWORD") or None for s in sides if "server" in sides[s]}
    for side, password in own.items():
        keys = sides[side]
        shared = _SHARED_PASSWORDS.get(keys["platform"], "")
        meant = [sides[s] for s in own if own[s] in (None, os.environ.get(shared))]
        servers = {ends.server_of(k) for k in meant if k["platform"] == keys["platform"]}
        if password:
            keys["password"] = f"${{{side}_PASSWORD}}"
            continue
        if os.environ.get(shared):
            keys["password"] = f"${{{shared}}}"
        elif keys["platform"] == "mysql" and local_path(_OPTION_FILE).is_file():
            from graphferry.migrations.platforms.mysql import option_file  # It needs the driver.

            keys["optionfile"] = shared = _OPTION_FILE
            if len(servers) == 1 or not option_file.fits_all(_OPTION_FILE, servers):
                continue
        else:
            continue
        if len(servers) > 1:
            raise OptionError(
                f"The password in {shared} would go to both servers. Give each its own, in "
                "SRC_PASSWORD and DST_PASSWORD."
            )
