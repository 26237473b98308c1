"""Shows what a dry run would make of a record."""

from graphferry import JsonObject, printable, to_json


def described(example: JsonObject) -> str:
    """A line for each field that changes, or both forms in full if the record changes its shape."""
    if "key" not in example:
        results = [to_json(entry, indent=True) for entry in example["after"]]
        after = (f"after: {result}" for result in results or ["nothing; the record is left out"])
        return printable("\n".join([f"before: {to_json(example['before'], indent=True)}", *after]))
    [(name, old)] = example["before"].items()
    new = example["after"][0][name]
    changes = (f"  {field}: {_value(old, field)} -> {_value(new, field)}" for field in old | new)
    return printable("\n".join([f"{name} {to_json(example['key'])}", *changes]))


def _value(row: JsonObject, field: str) -> str:
    return to_json(row[field]) if field in row else "(absent)"
