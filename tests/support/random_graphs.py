"""Seeded random schemas and rows, rich in the values that copiers get wrong."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.support.schema import model, schema_of

TEXTS = [
    "",
    "null",
    "NULL",
    'say "hi"',
    "a,b",
    "c\\d",
    "\u2028\u0085",
    "line\r\n",
    "😀é",
    "{}",
    "a|b",
]
KEY_TYPES = ["String", "Int", "bigint", "float8", "timestamptz", "jsonb", "Boolean"]
VALUE_TYPES = [*KEY_TYPES, "numeric", "[String]", "[bigint]"]


def random_value(rng, kind):
    if kind.startswith("["):
        return [random_value(rng, kind[1:-1]) for _ in range(rng.randrange(4))]
    microseconds = rng.randrange(2 * 10**15)
    return {
        "String": lambda: rng.choice(TEXTS) + rng.choice(["", str(rng.randrange(99))]),
        "Boolean": lambda: rng.random() < 0.5,
        "Int": lambda: rng.choice([0, -(2**31), 2**31 - 1, rng.randrange(99)]),
        "bigint": lambda: rng.choice([-(2**63), 2**63 - 1, 2**60 + rng.randrange(9)]),
        "Float": lambda: Decimal(rng.randrange(-999, 999)) / 8,
        "float8": lambda: Decimal(repr(rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30))),
        "numeric": lambda: Decimal(f"{rng.randrange(10**25)}.{rng.randrange(10**15)}1"),
        "timestamptz": lambda: (
            datetime(1969, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
        ).isoformat(),
        "jsonb": lambda: _random_json(rng, rng.randrange(3)),
    }[kind]()


def _random_json(rng, depth):
    if not depth:
        return random_value(rng, rng.choice(["String", "numeric", "bigint", "Boolean"]))
    members = [rng.choice([None, _random_json(rng, depth - 1)]) for _ in range(rng.randrange(4))]
    return rng.choice([members, {rng.choice(TEXTS): member for member in members}])


def random_schema(rng):
    """Keys refer to earlier models only; other references go anywhere, so there are cycles."""
    names = [f"m_{letter}" for letter in rng.sample("ABCDEF", rng.randint(2, 5))]
    models = []
    for place, name in enumerate(names):
        kinds = KEY_TYPES + [f">{earlier}" for earlier in names[:place]] * 3
        key = {f"k{n}": rng.choice(kinds) for n in range(rng.randint(1, 3))}
        values = {f"v{n}": rng.choice(VALUE_TYPES) for n in range(rng.randrange(6))}
        links = {f"r{n}": f">{rng.choice(names)}" for n in range(rng.randrange(3))}
        models.append(model(name, " ".join(key), **key, **values, **links))
    return schema_of(*models)


def random_row(rng, schema, name, known, *, nulls=0.15):
    """`known` holds keys by model, so that references often share a target."""
    row = random_key(rng, schema, name, known, nulls=nulls)
    for field in schema.models[name].data_names():
        if field not in row and field != "origin":
            row[field] = _random_part(rng, schema, name, field, known, nulls)
    return row


def random_key(rng, schema, name, known, *, nulls=0.15):
    keys = known.setdefault(name, [])
    if not keys or rng.random() < 0.5:
        parts = schema.models[name].key
        keys.append({p: _random_part(rng, schema, name, p, known, nulls) for p in parts})
        return dict(keys[-1])
    return dict(rng.choice(keys))


def _random_part(rng, schema, name, field, known, nulls):
    described = schema.models[name]
    if rng.random() < nulls:
        return None
    if field in described.references:
        return random_key(rng, schema, described.references[field].model, known, nulls=nulls)
    kind = described.fields[field].type
    return random_value(rng, f"[{kind}]" if described.fields[field].is_list else kind)


def fill(rng, graph, rows, origins):
    """Inserts random rows of the graph's models, each with one of the origins."""
    schema, known = graph.schema, {}
    for name in rng.choices(list(schema.models), k=rows):
        origin = rng.choice(origins)
        graph.insert(name, random_row(rng, schema, name, known), origin=origin)
