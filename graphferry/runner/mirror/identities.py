"""Gives a row the same digest in both graphs, and says for which models that cannot be done."""

from hashlib import blake2b

from destination_graph import Anonymizer, DestinationConfig, Entry, KeyTokens
from graph_core import exact_json
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model, Schema

# A plain table's id is the text of its key, so that text must not change while the key stays.
_MANY_SPELLINGS = ("numeric", "Float", "float8", "json", "jsonb")


class Identities:
    """Makes digests of keys, as the destination has them."""

    def __init__(self, config: DestinationConfig, schema: Schema) -> None:
        self._tokens, self._masker = KeyTokens(schema), Anonymizer(config, schema).masker

    def may_mask_cursor(self, model: Model) -> bool:
        return bool(self._masker) and model.is_plain

    def stored(self, model: str, key: JsonObject) -> tuple[bytes, bool]:
        """For a row of the destination."""
        try:
            token = self._tokens.of(model, key)
        except (ValueError, TypeError):  # No copy can write such a key, so it matches no other.
            token = exact_json.encode(key)
        return blake2b(token, digest_size=16).digest(), False

    def masked(self, model: str, key: JsonObject) -> tuple[bytes, bool]:
        """For a row of the source. If the mask changes its key, its id would give that away."""
        if not self._masker:
            return self.stored(model, key)
        self._masker.apply(entry := Entry(model, "", key))
        return self.stored(model, entry.body)[0], entry.body != key


def describe_key(schema: Schema, name: str, within: tuple[str, ...] = ()) -> str:
    """A model's key with its types, and with the keys of the rows that it names."""
    model, parts = schema.models[name], []
    for part in model.key if name not in within else ():
        if reference := model.references.get(part):
            parts.append(f"{part} {{{describe_key(schema, reference.model, (*within, name))}}}")
        else:
            parts.append(f"{part}: {model.fields[part].type}{'[]' * model.fields[part].is_list}")
    return " ".join(parts)


def why_not_followed(
    model: Model, source: Schema, target: Schema, config: DestinationConfig
) -> str | None:
    """Why a model's deletions cannot be told from its keys, as a clause. None if they can."""
    copy = target.models.get(model.name)
    if not (model.key and copy) or describe_key(source, model.name) != describe_key(
        target, model.name
    ):
        return "the two graphs do not have the same keys for them"
    if not model.cursor:
        return "they have no cursor field (--src.cursor_field)"
    fields = [m.fields[name] for m in (model, copy) if m.is_plain for name in m.key]
    if any(field.folding or field.is_list or field.type in _MANY_SPELLINGS for field in fields):
        return "their keys can be spelt in several ways"
    if config.redact_fields_map and _has_redacted_key(copy, target, config):
        return "redaction changes their keys"
    return None


def _has_redacted_key(model: Model, schema: Schema, config: DestinationConfig) -> bool:
    redacted, named = config.redacted_fields(schema), [model.name]
    for name in named:
        holder = schema.models[name]
        if not redacted[name].isdisjoint(holder.key):
            return True
        named += {r.model for r in holder.references.values() if r.name in holder.key} - {*named}
    return False
