"""A stand-in that speaks version 4 of Cassandra's native protocol to the real driver.

It keeps cells as the bytes that arrive, and knows only the statements that we send.
"""

import re
import socketserver
import struct
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import count
from threading import Thread
from types import SimpleNamespace
from uuid import uuid4

import pytest
from cassandra import ConsistencyLevel
from cassandra.metadata import MD5Token, Murmur3Token

PASSWORD = "hunter22"
READ_TIMEOUT = struct.pack(">i2shii?", 0x1200, b"", 6, 1, 2, False)
WRITE_TIMEOUT = struct.pack(">i2shiih6s", 0x1100, b"", 6, 1, 2, 6, b"SIMPLE")
_PLAIN = """custom ascii bigint blob boolean counter decimal double float int - timestamp uuid text
varint timeuuid inet date time smallint tinyint"""
_CODES = dict(enumerate(_PLAIN.split()))
_CODES |= {0x20: "list", 0x21: "map", 0x22: "set", 0x30: "udt", 0x31: "tuple"}
_CODE = {name: struct.pack(">h", code) for code, name in _CODES.items()}
_CLASSES = "org.apache.cassandra.db.marshal."
_UNSET, _numbers = object(), count()


def invalid(reason):
    return _int(0x2200) + _string(reason)


class RefusalError(Exception):
    pass


class Cassandra(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), _Connection)
        self.tls, self.tables, self.statements = tls, {}, []
        self.logins = 0
        self.token = "bigint", Murmur3Token
        self.fault = lambda query, cells, page: None
        """May give the body of an error."""

    def use_random_partitioner(self):
        self.token = "varint", MD5Token

    def keys(self, columns, *, partition=("id",), clustering=(), static=(), **keys):
        """Of a new table. A type is a name, or a tuple such as ("list", "int")."""
        name = f"t{next(_numbers)}"
        self.tables[name] = SimpleNamespace(
            columns=columns, partition=partition, clustering=clustering, rows={}
        )
        vars(self.tables[name]).update(static=static, ttls={}, default_ttl=0)
        place = {"cluster": "{}:{}".format(*self.server_address), "keyspace": "ks", "table": name}
        return {"platform": "cassandra", "login": "me", "password": PASSWORD, **place, **keys}

    def rows(self, keys):
        return list(self.tables[keys["table"]].rows.values())

    def plan(self, query):
        """The table, the columns that are bound, and those that are given."""
        table = self.tables[re.search(r'"ks"\."(\w+)"', query)[1]]
        names = [name.replace('""', '"') for name in re.findall(r'"((?:[^"]|"")+)"', query)]
        if query.startswith("select"):
            given = [(name, table.columns[name]) for name in names[: names.index("ks")]]
            timed = re.findall(r'ttl\("(\w+)"\)', query)
            # As 3.11 does, in WritetimeOrTTL.newSelectorFactory of cql3/selection/Selectable.java.
            if not all(isinstance(table.columns[name], str) for name in timed):
                raise RefusalError(invalid("Cannot use selection function ttl on collections"))
            given[len(given) - len(timed) :] = [(f"ttl({name})", "int") for name in timed]
            if "token(" in query:
                return table, [("token", self.token[0])] * 2, given
            return table, [(n, table.columns[n]) for n in names[names.index("ks") + 2 :]], given
        return table, [(name, table.columns[name]) for name in dict.fromkeys(names[2:])], []

    def execute(self, query, cells, page_rows, page):
        if error := self.fault(query, cells, page):
            raise RefusalError(error)
        table, bound, given = self.plan(query)
        if not given:
            _upsert(table, bound, cells, re.search(r"using ttl (\d+)", query))
            return _int(1)
        rows = [row | table.ttls.get(key, {}) for key, row in table.rows.items()]
        if cells and "token(" not in query:
            key = {name: cell for (name, _), cell in zip(bound, cells, strict=True)}
            rows = [row for row in rows if key.items() <= row.items()]
        elif cells:
            low, high = (int.from_bytes(cell, signed=True) for cell in cells)
            rows = [row for row in rows if low < self.token[1].hash_fn(_route(table, row)) <= high]
        start = max(page - 1, 0) * page_rows  # Cassandra too may give an empty page.
        shown = rows[start : start + page_rows] if page else []
        following = page + 1 if start + len(shown) < len(rows) else None
        return _rows(given, [[row.get(name) for name, _ in given] for row in shown], following)

    def answer(self, query):
        if "system.local" in query:
            texts = {"cluster_name": "c", "data_center": "dc1", "rack": "r"}
            texts |= {"release_version": "4.1.0", "partitioner": "Murmur3Partitioner"}
            columns = [*((n, "text") for n in texts), ("host_id", "uuid"), ("rpc_address", "inet")]
            return _rows(
                columns, [[*map(str.encode, texts.values()), uuid4().bytes, b"\x7f\0\0\1"]]
            )
        if "system.peers" in query:
            return _rows([("peer", "inet")], [])
        if "system_schema.columns" in query:
            columns = [("column_name", "text"), ("kind", "text"), ("position", "int")]
            table = self.tables.get(re.findall(r"'(\w+)'", query)[1])
            return _rows([*columns, ("type", "text")], list(_described(table)) if table else [])
        if "system_schema.tables" in query:
            table = self.tables[re.findall(r"'(\w+)'", query)[1]]
            return _rows([("default_time_to_live", "int")], [[_int(table.default_ttl)]])
        if error := self.fault(query, [], 0):
            raise RefusalError(error)
        return _int(3) + _string(query[4:].strip('";')) if query.startswith("use ") else _int(1)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            tls = self.server.tls
            with tls.wrap_socket(self.request, True) if tls else self.request as link:
                stream = link.makefile("rb")
                while head := stream.read(9):
                    version, _, number, opcode, size = struct.unpack(">BBhBi", head)
                    if version != 4:  # A TLS handshake, say.
                        return
                    try:
                        opcode, body = self._reply(opcode, BytesIO(stream.read(size)))
                    except RefusalError as refusal:
                        opcode, body = 0, refusal.args[0]
                    link.sendall(struct.pack(">BBhBi", 0x84, 0, number, opcode, len(body)) + body)

    def _reply(self, opcode, body):
        if opcode == 5:
            return 6, b"\0\2" + _string("CQL_VERSION") + b"\0\1" + _string("3.4.5") + _string(
                "COMPRESSION"
            ) + b"\0\0"
        if opcode == 1:
            return 3, _string("org.apache.cassandra.auth.PasswordAuthenticator")
        if opcode == 15:
            self.server.logins += 1
            if _cell(body) != f"\0me\0{PASSWORD}".encode():
                raise RefusalError(_int(0x100) + _string("The password is incorrect"))
            return 16, _int(-1)
        if opcode == 11:
            return 2, b""
        query = body.read(_take(body, ">h" if opcode == 10 else ">i")).decode()
        if opcode == 9:  # The statement is its own id.
            _, bound, given = self.server.plan(query)
            markers = _int(0) + _int(len(bound)) + _int(0) + _specs(bound)
            return 8, _int(4) + _string(query) + markers + _int(0) + _int(len(given)) + _specs(
                given
            )
        level, flags = _take(body, ">h"), _take(body, ">B")
        self.server.statements.append((query, ConsistencyLevel.value_to_name[level]))
        if opcode == 7:
            return 8, self.server.answer(query)
        cells = [_cell(body) for _ in range(_take(body, ">h") if flags & 1 else 0)]
        page_rows = _take(body, ">i") if flags & 4 else 10**9
        return 8, self.server.execute(query, cells, page_rows, int(_cell(body)) if flags & 8 else 0)


def _upsert(table, bound, cells, ttl):
    given = {name: cell for (name, _), cell in zip(bound, cells, strict=True) if cell is not _UNSET}
    key = tuple(given[name] for name in (*table.partition, *table.clustering))
    row = table.rows.setdefault(key, {})
    table.ttls.setdefault(key, {}).update({f"ttl({n})": ttl and _int(int(ttl[1])) for n in given})
    for name, cell in given.items():
        if table.columns[name] == "counter":
            total = sum(int.from_bytes(part, signed=True) for part in (cell, row.get(name, b"")))
            cell = total.to_bytes(8, signed=True)
        row[name] = cell


def _route(table, row):
    parts = [row[name] for name in table.partition]
    return b"".join(len(p).to_bytes(2) + p + b"\0" for p in parts) if parts[1:] else parts[0]


def _described(table):
    for name, kind in sorted(table.columns.items()):
        roles = {"partition_key": table.partition, "clustering": table.clustering}
        role = next((role for role, names in roles.items() if name in names), "regular")
        position = roles[role].index(name) if role in roles else -1
        role = "static" if name in table.static else role
        cql = kind if isinstance(kind, str) else f"{kind[0]}<>"
        yield [name.encode(), role.encode(), _int(position), cql.encode()]


def _type(kind):
    name, *parts = [kind] if isinstance(kind, str) else kind
    if name == "frozen":
        return _type(parts[0])
    if name == "duration":
        return _CODE["custom"] + _string(f"{_CLASSES}DurationType")
    if name == "vector":
        return _CODE["custom"] + _string(f"{_CLASSES}VectorType({_CLASSES}FloatType, {parts[0]})")
    if name == "udt":
        fields = b"".join(_string(field) + _type(inner) for field, inner in parts[0].items())
        return _CODE[name] + _string("ks") + _string("u") + len(parts[0]).to_bytes(2) + fields
    size = len(parts).to_bytes(2) if name == "tuple" else b""
    return _CODE[name] + size + b"".join(map(_type, parts))


def _specs(columns):
    return b"".join(_string("ks") + _string("t") + _string(n) + _type(k) for n, k in columns)


def _rows(columns, rows, following=None):
    state = _bytes(str(following).encode()) if following else b""
    head = _int(2) + _int(2 if following else 0) + _int(len(columns)) + state + _specs(columns)
    return head + _int(len(rows)) + b"".join(_bytes(cell) for row in rows for cell in row)


def _int(number):
    return struct.pack(">i", number)


def _string(text):
    return len(text.encode()).to_bytes(2) + text.encode()


def _bytes(cell):
    return _int(-1) if cell is None else _int(len(cell)) + cell


def _take(body, form):
    return struct.unpack(form, body.read(struct.calcsize(form)))[0]


def _cell(body):
    size = _take(body, ">i")
    return body.read(size) if size >= 0 else None if size == -1 else _UNSET


@contextmanager
def serving(tls=None, host="127.0.0.1"):
    with Cassandra(tls, host) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cassandra():
    with serving() as server:
        yield server
