"""A database in memory, with PostgreSQL's constraints. Of SQL it knows two questions by sight."""

import operator
import re
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal

from local_graph import array_literal
from tests.support.graphs import decode, encode
from tests.support.hasura.literals import JSON
from tests.support.hasura.tables import DatabaseError

_TESTS = {name: getattr(operator, name[1:3]) for name in ("_eq", "_neq", "_gt", "_lt")}
_TESTS |= {"_gte": operator.ge, "_lte": operator.le}


class Memory:
    def __init__(self, tables):
        self.tables = {table.name: table for table in tables}
        self._rows = {name: [] for name in self.tables}
        self._last = {}

    @contextmanager
    def transaction(self):
        before = {name: list(rows) for name, rows in self._rows.items()}
        try:
            yield
        except Exception:
            self._rows = before
            raise

    def select(self, table, where=("_and", []), order=(), limit=None, offset=0):
        rows = [row for row in self._rows[table.name] if self._test(row, where)]
        for name, is_descending in reversed(order):
            rows.sort(key=lambda row: (row[name] is None, row[name]), reverse=is_descending)
        return rows[offset:][:limit]

    def insert(self, table, given, constraint=None, update=(), only=("_and", [])):
        rows, affected = self._rows[table.name], {}
        columns = table.constraints.get(constraint, ())
        places = {_of(row, columns): place for place, row in enumerate(rows)}
        for texts in given:
            new = self._completed(table, _parsed(table, texts))
            place = places.get(_of(new, columns)) if columns else None
            if place is None:
                place = places[_of(new, columns)] = len(rows)
                rows.append(new)
            elif update and place in affected:
                raise DatabaseError(
                    "21000", "ON CONFLICT DO UPDATE cannot affect row a second time"
                )
            elif update and self._test(rows[place], only):
                rows[place] = self._completed(table, rows[place] | {n: new[n] for n in update})
            else:
                continue
            affected[place] = rows[place]
        self._check()
        return list(affected.values())

    def update(self, table, where, texts):
        rows, changes = self._rows[table.name], _parsed(table, texts)
        places = [place for place, row in enumerate(rows) if self._test(row, where)]
        for place in places:
            rows[place] = self._completed(table, rows[place] | changes)
        self._check()
        return [rows[place] for place in places]

    def delete(self, table, where):
        gone = self.select(table, where)
        self._rows[table.name] = [row for row in self._rows[table.name] if row not in gone]
        self._check()
        return gone

    def seed(self, name, rows):
        """Foreign keys go unchecked, so that tables can be filled in any order."""
        self._rows[name] += [self._completed(self.tables[name], row) for row in rows]

    def dump(self):
        return {name: sorted(map(encode, rows)) for name, rows in self._rows.items() if rows}

    def run_sql(self, sql, *, read_only):
        if found := re.search(r"json_array_elements\(E'(.*?)'::json\).* as catalog\b", sql, re.S):
            names = [name for _, name in decode(found[1])]
            return [["catalog"], [encode([self._facts(name, names) for name in names]).decode()]]
        if found := re.search(r"setval.*pg_sequence, (\S+) state.*array\[(.*?)\]", sql, re.S):
            assert not read_only
            self._last[found[1]] = max(self._last.get(found[1], 0), *decode(f"[{found[2]}]"))
            return [["count"], ["1"]]
        raise DatabaseError("0A000", "only PostgreSQL can run this statement")

    def _facts(self, name, tracked):
        table = self.tables[name]
        keys = [
            {"constraint": constraint, "columns": columns}
            for constraint, columns in table.constraints.items()
            if all(table.columns[column].required for column in columns)
        ]
        return {
            "place": tracked.index(name),
            "is_view": table.is_view,
            "columns": [
                {"name": c.name, "type": c.type, "is_identity": c.identity}
                | {"expression": c.expression, "sequence": f"{name}.{c.name}" if c.serial else None}
                for c in table.columns.values()
            ],
            "key": next(iter(keys), None),
            "links": [
                {"columns": columns, "place": tracked.index(parent), "targets": targets}
                for columns, parent, targets in table.links
                if parent in tracked
            ],
            "untracked_dependents": [],
            "triggers": [],
        }

    def _completed(self, table, given):
        row = {}
        for name, column in table.columns.items():
            if column.serial and name not in given:
                sequence = f"{table.name}.{name}"
                row[name] = self._last[sequence] = self._last.get(sequence, 0) + 1
            elif name == "refreshedAt":
                row[name] = given.get(name, datetime.now(UTC).isoformat())
            else:
                row[name] = given.get(name)
        for name, column in table.columns.items():
            if column.expression:
                row[name] = _generated(column.expression, row)
            if column.required and row[name] is None:
                message = f'null value in column "{name}" violates not-null constraint'
                raise DatabaseError("23502", message)
        return row

    def _check(self):
        """As PostgreSQL does with foreign keys, when a statement ends."""
        for name, table in self.tables.items():
            for constraint, columns in table.constraints.items():
                keys = [key for row in self._rows[name] if None not in (key := _of(row, columns))]
                if len(set(keys)) < len(keys):
                    message = f'duplicate key value violates unique constraint "{constraint}"'
                    raise DatabaseError("23505", message)
            for columns, parent, targets in table.links:
                needed = {_of(row, columns) for row in self._rows[name]}
                needed -= {_of(row, targets) for row in self._rows[parent]}
                if any(None not in key for key in needed):
                    raise DatabaseError("23503", f'table "{name}" violates foreign key constraint')

    def _test(self, row, where):
        """True, False or None, as in SQL."""
        match where:
            case ("_and" | "_or" as word, parts):
                results, decisive = [self._test(row, part) for part in parts], word == "_or"
                return (
                    decisive if decisive in results else None if None in results else not decisive
                )
            case ("_not", part):
                return None if (result := self._test(row, part)) is None else not result
            case ("exists", table, pairs, part):
                related = self.select(table, part)
                return any(all(row[a] == other[b] for a, b in pairs) for other in related)
            case ("_is_null", column, wanted):
                return (row[column.name] is None) == wanted
            case (_, column, _) if row[column.name] is None:
                return None
            case ("_in" | "_nin" as word, column, texts):
                return (row[column.name] in [_value(column, t) for t in texts]) == (word == "_in")
            case (word, column, text):
                return _TESTS[word](row[column.name], _value(column, text))


def _of(row, columns):
    return tuple(row[column] for column in columns)


def _generated(expression, row):
    """Knows `pkey(…)` and `column ->> 'member'`."""
    if expression.startswith("pkey("):
        names = re.findall(r'[\[ ]\(?"?(\w+)"?\)?(?:::text)?[,\]]', expression)
        return "|".join("" if row[name] is None else str(row[name]) for name in names)
    column, member = re.findall(r"\w+", expression)
    return (row[column] or {}).get(member)


def _parsed(table, texts):
    return {name: _value(table.columns[name], text) for name, text in texts.items()}


def _value(column, text):
    try:
        if text is not None and column.type.endswith("[]"):
            return [_scalar(column, item) for item in array_literal.parse(text)]
        return _scalar(column, text)
    except (ValueError, ArithmeticError):
        raise DatabaseError("22P02", f"invalid input syntax for type {column.type}") from None


def _scalar(column, text):
    if text is None:
        return None
    if column.base in (*JSON, "bool", "int2", "int4", "int8", "float4", "float8"):
        return decode(text)
    if column.base == "timestamptz":
        return datetime.fromisoformat(text).astimezone(UTC).isoformat()
    if scale := re.fullmatch(r"numeric\(\d+,(\d+)\)", column.type):
        return Decimal(text).quantize(Decimal(f"1e-{scale[1]}"), ROUND_HALF_UP)
    return Decimal(text) if column.base == "numeric" else text
