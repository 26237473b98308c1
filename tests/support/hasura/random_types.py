"""The column types of real databases, each with values that are hard to copy, as SQL text."""

SETUP = """
create type mood as enum ('ok', 'so so', 'Sad');
create domain code as varchar(8) check (value <> 'none');
create domain price as numeric(8, 2);
create domain document as jsonb;
create type pair as (weight float8, note text, extra jsonb);
"""
_TEXTS = ["", "NULL", "a\tb", "atb", "two\nlines", "it's", 'q"\\', "$$", " x ", "Zoë 🎸", "{a,b}"]
_JSON = [
    *("null", '"null"', "true", "12.50", '"12"', "[]", "[null]", "{}", '{"b": 1,  "a": [1.0]}'),
    *('{"z":1,"a":2}', "123456789012345678901234567890.000000000000000000001", '"\\u00e9\\n"'),
    *('{"$graphferry": "null"}', '{"$graphferry": "x", "value": 1}', '{"a": 1, "a": 2}', "1e3"),
]
_SHAPES = [
    *("SRID=4326;POINT(1 2)", "SRID=4326;POINT(0.12345678901234568 51.5)", "POINT Z (1 2 3)"),
    *("LINESTRING M (0 0 1, 1 1 2)", "POLYGON EMPTY", "SRID=4326;POLYGON((0 0,1 0,1 1,0 0))"),
    *("GEOMETRYCOLLECTION(POINT(1 2))", "POINT(-0 1e-20)"),
]
VALUES = {
    "smallint": ["-32768", "0", "7"],
    "bigint": ["9223372036854775807", "-9007199254740993", "1"],
    "numeric": ["1.50", "1.5", "0.000", "NaN", "-Infinity", "1e-20", "12345678901234567890.123"],
    "numeric(6,2)": ["0", "9999.99", "-1.5"],
    "price": ["1", "0.10"],
    "real": ["0.1", "-0", "NaN", "3.4028235e38", "1e-45", "16777216", "7.038531e-26"],
    "float8": ["0.1", "-0", "Infinity", "0.30000000000000004", "5e-324", "1e22", "123"],
    "money": ["12.34", "-0.01"],
    "boolean": ["true", "false"],
    "text": _TEXTS,
    "citext": ["Bob", "BOB", "É", *_TEXTS],
    "varchar(12)": _TEXTS,
    "char(5)": ["", "ab", " a", "abcde"],
    "code": ["a", "b "],
    "mood": ["ok", "so so", "Sad"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "bytea": ["", "\\x00ff5c27"],
    "date": ["2024-02-01", "0044-03-15 BC", "infinity", "10000-01-02"],
    "time": ["24:00:00", "01:02:03.000004"],
    "timetz": ["01:02:03+05:45", "23:00:00-12"],
    "timestamp": ["2024-02-01 01:02:03.000004", "-infinity", "0001-01-01 00:00:00 BC"],
    "timestamptz": ["2024-02-01 01:02:03.5+02", "1883-01-01 00:00:00+00", "0044-03-15 00:00+00 BC"],
    "timestamptz(0)": ["2024-03-31 01:30:00+00", "infinity"],
    "interval": ["1 mon", "30 days", "-1 day +02:00", "-1 day -02:00", "1 year 00:00:00.000001"],
    "int4range": ["empty", "[1,5)", "(,)"],
    "numrange": ["[1.50,2.0]"],
    "daterange": ["[2024-02-01,2024-03-04)", "[-infinity,)"],
    "tstzrange": ["[2024-02-01 01:00+02,2024-03-04 00:00+00]"],
    "int4multirange": ["{}", "{[1,2),[5,7)}"],
    "inet": ["10.0.0.1/8", "::1"],
    "bit(3)": ["101"],
    "varbit": ["", "10"],
    "point": ["(0.30000000000000004,-0)"],
    "tsvector": ["'a b':1A 'c''d':2", ""],
    "xml": ["<a  b='1'/>", "text"],
    "hstore": ['a=>1, "b c"=>NULL', ""],
    "json": [*_JSON, " 1 ", '"\\u0000"'],
    "jsonb": _JSON,
    "document": _JSON,
    "pair": ["(,,)", '(-0,"a ""b""",null)', '(1.5,x,"{""a"": 1}")'],
    "int[]": ["{}", "{1,NULL}", "{{1,2},{3,NULL}}", "[0:1]={5,6}", "[1:1][-1:0]={{1,2}}"],
    "text[]": ["{}", '{"a\nb","\\\\","\\"",NULL,"NULL"}', "{{a},{b}}", "[2:2]={x}"],
    "numeric[]": ["{1.50,NaN}"],
    "float8[]": ["{0.30000000000000004,-0}", "{Infinity}", "{{0.1},{1e300}}"],
    "real[]": ["{0.1,1e6}"],
    "timestamptz[]": ['{"2024-02-01 01:00+02",infinity}'],
    "interval[]": ['{"-1 day -02:00"}'],
    "mood[]": ['{ok,"so so"}'],
    "jsonb[]": ['{"null",NULL}', '{"[1]","[2]"}', "{{1},{2}}", '{"{\\"a\\": 1}","\\"x\\""}', "{}"],
    "json[]": ['{"{\\"b\\":1,  \\"a\\":2}"}', "{}"],
    "pair[]": ['{"(1,a,)",NULL}', "{}"],
    "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"],
    "geometry": [
        *_SHAPES,
        "CIRCULARSTRING(0 0,1 1,2 0)",
        "SRID=3857;POINT(1 2)",
        "SRID=99;POINT(1 2)",
    ],
    "geometry(Point,4326)": _SHAPES[:2],
    "geography": _SHAPES,
    "geometry[]": ["{POINT(1 2)}"],
}

_WORDS = ["ann", "Bob", "a\tb", "atb", "É", "it's", "", "x|y", "Σας", "10", "9", "b\\"]
# Each of these is a different key to PostgreSQL.
KEYS = {
    "int": [str(n) for n in (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233)],
    "bigint": [str(2**53 + n) for n in range(12)],
    "text": [*_WORDS[:-1], "bob"],
    "citext": _WORDS,
    "text collate caseless": _WORDS[:2] + _WORDS[3:],
    "char(5)": _WORDS,
    "uuid": [f"{n:x}0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11" for n in range(12)],
    "numeric": [f"{n}.50" for n in range(-3, 9)],
    "float8": [f"{n}.25" for n in range(12)],
    "date": [f"2024-{n:02}-{13 - n:02}" for n in range(1, 13)],
    "timestamptz": [
        *("0044-03-15 12:00+00 BC", "0001-01-01 00:00+02", "9999-12-31 23:00+00", "infinity"),
        *(f"2024-01-02 03:04:05.00000{n}+02" for n in range(8)),
    ],
    "interval": [f"{n} days" for n in range(1, 13)],
    "bytea": [f"\\x5c{n:02x}" for n in range(12)],
    "jsonb": ['"a"', '"1"', "1", "[1]", '{"a": 1}', '{"a": "x,y"}', "true", '"a\\tb"', "2.50"],
    "int[]": ["{}", *(f"{{{n},1}}" for n in range(9))],
    "daterange": [f"[2024-01-{n:02},2024-02-03)" for n in range(1, 13)],
}
KEY_SETUP = (
    "create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
)


def respelled(kind, text):
    """Another way to write the same key."""
    if kind in ("citext", "text collate caseless") and text.isascii():
        return text.swapcase()
    if kind == "interval":
        return f"{int(text.split()[0]) * 24} hours"
    return text + "0" if kind == "numeric" else text
