"""Turns a query into a DataFrame, here or on a cluster, and Spark's errors into ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql.connect.udf import UserDefinedFunction
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type
from pyspark.sql.types import SpatialType, VariantType, _has_type

from graph_core.errors import GraphferryError
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.engines.functions import FUNCTIONS
from graphferry.migrations.engines.spark_types import restored
from graphferry.migrations.job.query_text import Query
from graphferry.migrations.platform_api import Batches, RetryableError
from graphferry.runner.spark.session import PYTHON_ERROR, SparkSession

DataFrame = Any
Tables = dict[str, DataFrame | None]
"""By alias. A table of None has no rows, and columns that nobody knows yet."""

TASK_ERROR = "<<{}: {}>>"
"""How our own error looks inside the traceback that Spark sends back."""
_TASK_ERROR = re.compile(r"<<(Graphferry|Retryable)Error: (.*?)>>", re.DOTALL)
_FRAGMENT = re.compile(r"^== SQL \(line (\d+), position (\d+)\) ==", re.MULTILINE)
_VALUE = re.compile(r"'.*'|(?<![\w(.])(?<!, )-?\d[\w.+-]*", re.DOTALL)
"""Quoted text, and numbers other than those of a type such as DECIMAL(12, 2)."""


def plan(session: SparkSession, query: Query, tables: Tables) -> DataFrame:
    """Checks the query, and gives its DataFrame."""
    query.check()
    query = with_functions(session, query)
    with explained():
        if None in tables.values():
            with suppress(PySparkException):
                return _analysed(session, query, tables, borrows=True)
        return _analysed(session, query, tables, borrows=False)


def with_functions(session: SparkSession, query: Query) -> Query:
    """Registers DataPull's functions that the query calls.

    `uuid` is renamed in the query, since Spark would prefer its own.
    """
    for name, (function, returns) in FUNCTIONS.items():
        if calls := [query.tokens[place] for place in query.calls(name)]:
            kind = session._parse_ddl(f"result {returns}")[0].dataType
            udf = UserDefinedFunction(function, kind, deterministic=name != "uuid")
            own_name = "time_uuid" if name == "uuid" else name
            session.udf.register(own_name, udf)
            query = query.edited((call.start, call.end, own_name) for call in calls)
    return query


def _analysed(session: SparkSession, query: Query, tables: Tables, *, borrows: bool) -> DataFrame:
    """Has Spark analyse the query.

    An unknown table gets the columns that the query asks of it, and with `borrows` the others' too.
    """
    known = {f.name.lower(): f for table in tables.values() if table for f in table.schema}
    for alias, table in tables.items():
        if table is None:
            asked = {name.lower(): name for name in query.columns_of(alias)}
            empty = spark_schema(pa.schema([(name, pa.null()) for name in asked.values()]))
            fields = {f.name.lower(): known.get(f.name.lower(), f) for f in empty}
            empty = type(empty)(list(((known if borrows else {}) | fields).values()))
            table = session.createDataFrame([], empty) if empty else session.range(0).select()
        table.createOrReplaceTempView(f"`{alias.strip('`')}`")
    result = session.sql(query.text)
    result.schema  # noqa: B018
    return result


def spark_schema(schema: pa.Schema) -> Any:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def arrow_schema(frame: DataFrame) -> pa.Schema:
    with explained():
        return pa.schema(restored(f.name, _arrow_type(f), f.metadata) for f in frame.schema)


def _arrow_type(field: Any) -> pa.DataType:
    kind = field.dataType._as_nullable()
    with suppress(PySparkException, ValueError):
        if not _has_type(kind, (SpatialType, VariantType)):  # These come as Spark's own bytes.
            return to_arrow_type(
                kind, timezone="UTC", error_on_duplicated_field_names_in_struct=True
            )
    raise GraphferryError(
        f"The query's column {field.name} is {field.dataType.simpleString()}, which only Spark can "
        "hold. Give it another type, such as text with CAST or to_json."
    )


def numbered(frame: DataFrame) -> DataFrame:
    """Names the columns by place, since Arrow tasks and Parquet take no two of one name."""
    return frame.toDF(*(f"c{number}" for number in range(len(frame.schema))))


def streamed(frame: DataFrame) -> Batches:
    """Gives the rows batch by batch, where `toArrow` would hold them all at once."""
    client = frame.sparkSession.client
    with explained(is_running=True):
        for part in client.to_table_as_iterator(frame._plan.to_proto(client), {}):
            if isinstance(part, pa.Table):
                yield from part.to_batches()


def checkpointed(frame: DataFrame) -> DataFrame:
    """Computes the rows once, and keeps them on the workers."""
    session = frame.sparkSession
    type(session)._active_session.session = session  # PySpark gives the result to this one.
    with explained(is_running=True):
        return frame.localCheckpoint()


def retyped(batches: Batches, schema: pa.Schema) -> Batches:
    """Casts Spark's batches to the schema, from which they may differ in details."""
    for batch in batches:
        yield pa.record_batch(list(map(_retyped, batch.columns, schema)), schema=schema)


def _retyped(column: pa.Array, field: pa.Field) -> pa.Array:
    name, kind = field.name, field.type
    # A UNION may have added other text to a column of JSON.
    column = casting.cast(column, kind, name) if values.is_json(kind) else column.cast(kind)
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:  # Spark casts any bytes to text.
        raise GraphferryError(f"The query's column {name} has text that is not UTF-8.") from None
    return column


def refused_value(error: BaseException | None) -> tuple[str, str] | None:
    """Gives the value that a cast failed on, as text, and the expression if Spark names it."""
    if not isinstance(error, PySparkException):
        return None
    told = error.getMessageParameters() or {}
    literal = told.get("expression") or told.get("value") or told.get("message") or ""
    expression = " ".join(context.fragment() for context in error.getQueryContext())
    if quoted := re.search(r"'(.*)'", literal, re.DOTALL):
        return re.sub(r"\\(.)", r"\1", quoted[1]), expression
    return (literal.rstrip("BDLSY"), expression) if literal else None  # 5L is a BIGINT.


@contextmanager
def explained(*, is_running: bool = False) -> Iterator[None]:
    """Turns Spark's errors into ours. `is_running` hides the values of rows that they quote."""
    try:
        yield
    except PySparkException as error:
        text = str(error).strip()
        if ours := _TASK_ERROR.search(text):
            told = (RetryableError if ours[1] == "Retryable" else GraphferryError)(ours[2])
        elif "StatusCode.UNAVAILABLE" in text:
            told = GraphferryError(
                "Spark stopped answering. If it ran out of memory, give its driver more: on this "
                "machine, with a variable such as SPARK_DRIVER_MEMORY=8g."
            )
        else:
            reason = re.split(r"\n+(?:JVM stacktrace|Traceback|== )|;\n", text)[0]
            if "Traceback" in text:
                reason = (PYTHON_ERROR.findall(text) or [reason])[-1]
            if is_running:  # Spark then quotes a row's values.
                reason = _VALUE.sub("…", reason.partition(" SQLSTATE: ")[0])
            at = _FRAGMENT.search(text)
            where = f" at line {at[1]}, position {at[2]}" if at else ""
            told = GraphferryError(f"The query failed{where}: {reason[:1000].rstrip('.')}.")
        told.names_its_place = True
        raise told from error
