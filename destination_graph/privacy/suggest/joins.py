"""Groups the fields that repeat one another's values, which must all get the same mask."""

from collections.abc import Iterator, Mapping

from destination_graph.privacy.linked_columns import Column, foreign_key_columns, inherited_columns
from destination_graph.privacy.mask_rules import takes_text
from destination_graph.privacy.suggest.findings import Finding
from destination_graph.privacy.suggest.sample import Sample
from graph_core.model.schema import Schema

_ENOUGH_IN_COMMON = 20


def groups_of(
    schema: Schema, samples: Mapping[Column, Sample], findings: Mapping[Column, Finding]
) -> dict[Column, list[Column]]:
    """Each field's group. The field that the others refer to comes first."""
    groups = {column: [column] for column in samples}
    ties = [*foreign_key_columns(schema), *inherited_columns(schema)]
    for own, far in (*ties, *_undeclared(schema, samples, findings)):
        child, parent = groups.setdefault(own, [own]), groups.setdefault(far, [far])
        if child is not parent:
            parent += child
            groups |= dict.fromkeys(child, parent)
    return groups


def shared_finding(found: list[Finding]) -> Finding:
    """A group is kept only if one of its fields looks harmless, and none looks otherwise."""
    doubts = [it for it in found if it.kind not in ("keep", "label")]
    ranked = [it for it in doubts if it.is_personal] or doubts
    return (ranked or [it for it in found if it.kind == "keep"] or found)[0]


def key_columns(schema: Schema) -> set[Column]:
    """The fields that identify a row, or that a foreign key holds or refers to."""
    keys = {(model.name, name) for model in schema.models.values() for name in model.key}
    return keys.union(*foreign_key_columns(schema))


def distinct_columns(schema: Schema) -> set[Column]:
    """The fields whose mask must not make two values one."""
    found = {parent for _, parent in foreign_key_columns(schema)}
    for model in schema.models.values():
        found.update((model.name, name) for names in (model.key, *model.unique) for name in names)
    return found


def _undeclared(
    schema: Schema, samples: Mapping[Column, Sample], findings: Mapping[Column, Finding]
) -> Iterator[tuple[Column, Column]]:
    """Pairs each text field with the masked keys that have many of its values."""
    texts = {
        (model, name): samples[model, name].texts.keys() - {""}
        for model, name in findings
        if takes_text(schema.models[model].fields[name])
    }
    for key in sorted(distinct_columns(schema) & texts.keys()):
        for column, values in texts.items() if findings[key].kind != "keep" else ():
            common = len(values & texts[key])
            if column != key and common >= min(_ENOUGH_IN_COMMON, len(values) // 2 + 1):
                yield column, key
