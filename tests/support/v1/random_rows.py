"""Seeded random rows for every model of an entry schema."""

from tests.support.random_graphs import random_value


def fill_at_random(graph, rng, *, rows):
    def value(kind):
        if isinstance(kind, list) and rng.random() < 0.15:
            return None
        kind = graph.avro.defined(kind)
        return {
            "record": lambda: {field["name"]: value(field["type"]) for field in kind["fields"]},
            "array": lambda: [value(kind["items"]) for _ in range(rng.randrange(3))],
            "enum": lambda: rng.choice(kind["symbols"]),
            "timestamp-millis": lambda: rng.randrange(-(10**12), 10**13),
            "string": lambda: random_value(rng, "String"),
            "boolean": lambda: random_value(rng, "Boolean"),
            "int": lambda: random_value(rng, "Int"),
            "long": lambda: random_value(rng, "bigint"),
            "float": lambda: float(random_value(rng, "Float")),
            "double": lambda: float(random_value(rng, "float8")),
        }[kind.get("logicalType", kind["type"])]()

    for branch in graph.avro.entries:
        for _ in range(rows * ("__" not in branch["name"])):
            graph.put(branch["name"], value(branch), origin=rng.choice("abc"))
    # A row that was replaced may have left a phantom that nothing refers to.
    while orphans := {i for i, node in graph.nodes.items() if node.origin is None} - {
        target.id for node in graph.nodes.values() for target in graph.targets(node)
    }:
        graph.nodes = {i: node for i, node in graph.nodes.items() if i not in orphans}
    return graph
