"""The platforms by name. Each is a module with a `SOURCE` class, a `DESTINATION` class or both."""

from contextlib import suppress
from importlib import import_module
from typing import Any, Literal, NamedTuple

from graph_core import extras
from graph_core.errors import suggestion

Role = Literal["source", "destination"]


class Platform(NamedTuple):
    extra: str = "migrate"
    drivers: tuple[str, ...] = ()


PLATFORMS = {
    "cassandra": Platform("cassandra", ("cassandra",)),
    "console": Platform(),
    "elastic": Platform("elastic", ("opensearchpy",)),
    "email": Platform(),
    "filesystem": Platform(),
    "graph": Platform(),
    "hive": Platform(),
    "influxdb": Platform("influxdb", ("influxdb",)),
    "kafka": Platform("kafka", ("confluent_kafka",)),
    "mongodb": Platform("mongodb", ("pymongo",)),
    "mssql": Platform("mssql", ("pymssql",)),
    "mysql": Platform("mysql", ("pymysql",)),
    "oracle": Platform("oracle", ("oracledb",)),
    "postgres": Platform("postgres", ("psycopg",)),
    "s3": Platform("s3", ("boto3",)),
    "sftp": Platform("sftp", ("paramiko",)),
    "snowflake": Platform("snowflake", ("snowflake.connector",)),
    "sqlite": Platform(),
    "teradata": Platform("teradata", ("teradatasqlalchemy",)),
}


def end_class(name: str, role: Role) -> Any:
    """Raises ValueError if there is none."""
    if name not in PLATFORMS:
        hint = suggestion(name, PLATFORMS) or f" There are {', '.join(PLATFORMS)}."
        raise ValueError(f"there is no platform {name}.{hint}")
    extras.require(PLATFORMS[name].extra, *PLATFORMS[name].drivers, purpose=f"The platform {name}")
    if found := getattr(import_module(f"{__name__}.{name}"), role.upper(), None):
        return found
    raise ValueError(f"{name} cannot be a {role}")


def misplaced_keys(name: str, role: Role) -> set[str]:
    """Those that only the platform's other end uses. `a.b` is the option b of the key a."""
    own, is_source = end_class(name, role), role == "source"
    keys = {"savemode", *own.WRITING_KEYS} if is_source else set(own.READING_KEYS)
    with suppress(ValueError):
        keys |= _keys(end_class(name, "destination" if is_source else "source")) - _keys(own)
    return keys


def _keys(end: Any) -> set[str]:
    return {field.alias or name for name, field in end.model_fields.items()}
