"""Tells a source's data from the fields that only repeat it, which a mutation may lack.

An API's link is read as a column such as `cityByCityId_nodeId`, often beside a real `cityId`.
"""

import re
from collections.abc import Collection

from graph_core.model.schema import IS_PHANTOM, ORIGIN, REFRESHED_AT, ForeignKey, Model

_BOOKKEEPING = ("id", ORIGIN, IS_PHANTOM, REFRESHED_AT, "metadata")


def is_derived(name: str, model: Model | None, fields: Collection[str]) -> bool:
    """Whether one of a row's fields is the source's own id or bookkeeping, or repeats a link."""
    if name in ("__typename", "nodeId") or (name == "id" and "rowId" in fields):
        return True
    if model is None:
        is_link = name.endswith(("_id", "_nodeId")) and real_columns(name, fields)
        return bool(is_link) or (IS_PHANTOM in fields and name in _BOOKKEEPING)
    for link in model.foreign_keys:
        if name in link.columns and name.endswith(tuple(f"_{c}" for c in link.target_columns)):
            return bool(real_columns(name, fields)) or is_reverse(link, model)
    field = model.fields.get(name)
    if field and (field.generated or (field.is_derived and name in model.key)):
        return True
    columns = (reference.column for reference in model.references.values())
    return not model.is_plain and name in (*_BOOKKEEPING, *model.reverse_fields, *columns)


def real_columns(link_column: str, fields: Collection[str]) -> list[str]:
    """The other fields that hold a link: `cityId` for `city_id`, or for `cityByCityId_id`."""
    by_word = {name.lower().replace("_", ""): name for name in fields if name != link_column}
    link = link_column.rpartition("_")[0]
    *before, after = re.split("By(?=[A-Z])", link)
    for words in (re.split("And(?=[A-Z])", after) * bool(before), [f"{link}Id"]):
        found = [by_word.get(word.lower().replace("_", ""), "") for word in words]
        if found and all(found):
            return found
    return []


def is_reverse(link: ForeignKey, model: Model) -> bool:
    """Whether PostGraphile has named the link after columns that the other model has."""
    is_named_so = link.columns[0].lower().startswith(f"{link.model.lower()}by")
    return is_named_so and not real_columns(link.columns[0], model.fields)
