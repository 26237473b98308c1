"""An API with the user's mutations for it. Making one validates the settings."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from itertools import product
from typing import cast

from destination_graph.config import DestinationConfig
from destination_graph.mutate.derived import is_derived, real_columns
from destination_graph.mutate.models import sent_models, unpacked_models
from destination_graph.mutate.mutation_file import Mutation, MutationFile
from destination_graph.pipeline import Converter
from destination_graph.privacy.mask_functions import keep
from destination_graph.privacy.mask_wildcards import NAMED
from destination_graph.records.entries import Entry
from destination_graph.records.streams import transformed_streams
from destination_graph.write.origins import Origins
from graph_core.dialects.interface import Graph, Mutable
from graph_core.errors import ConfigError, GraphferryError, suggestion
from graph_core.model.schema import Model


class _KnownOrigins(Origins):
    """Gives no origin to the rows of a model that is not known to have one."""

    def _assign(self, entry: Entry) -> None:
        if entry.model in self._schema.models:
            super()._assign(entry)


class MutationTarget:
    """Pairs each model with its mutation, and has the converter for their rows."""

    def __init__(self, config: DestinationConfig, streams: Collection[str], graph: Graph) -> None:
        assert config.mutation is not None
        self.graph, self.api = graph, cast(Mutable, graph)
        self.source = unpacked_models(config.source_models)
        self._file = file = MutationFile(config.mutation, self.api.graphql_schema())
        is_transformed = bool(transformed_streams(config, streams))
        self.schema = sent_models(self.source, file, is_transformed=is_transformed)
        if config.hides_values and not self.schema.models:
            raise ConfigError(
                "Masks and field rules go by model, and this source has no schema. Name the "
                "mutation after the model that it sends, as in `mutation User($row: …)`."
            )
        self.converter = Converter(config, streams, self.schema)
        self.converter.origins = _KnownOrigins(config, streams, self.schema)
        self.is_lone = len(file.by_name) == 1 and file.by_name.keys().isdisjoint(self.source.models)
        """There is one mutation, and it is not named after one of the source's models."""
        self._lone_model = config.mutation_model
        self.is_guessing = False
        """Whether its model is merely the first to have come. Another would show it wrong."""
        self.mutation_for = cache(self._mutation_for)
        self.check_masked_names = cache(self._check_masked_names)

    def _mutation_for(self, model: str) -> Mutation:
        named = self._file.by_name
        if self.is_lone and not self._lone_model:
            self._lone_model, self.is_guessing = model, model not in named
        if self.is_lone and model == self._lone_model:
            return next(iter(named.values()))
        if model in named and not self.is_lone:
            return named[model]
        served = self._lone_model if self.is_lone else ", ".join(named)
        raise ConfigError(
            f"There are rows of {model}, and a mutation only for {served}."
            f"{suggestion(model, named.keys() - {model})} Choose the rows with --models, or give "
            f"each model a mutation of its name in the file: `mutation {model}($row: …) {{ … }}`."
        )

    def lacking(self, model: Model) -> list[str]:
        """The fields of a source's model that its mutation has no place for."""
        fields = self.mutation_for(model.name).fields
        names = model.data_names() if fields else []
        return [n for n in names if not (n in fields or is_derived(n, model, model.fields))]

    def check_masked_links(self, model: Model) -> None:
        """Refuses a mask that covers a key, but not a column that seems to hold that key.

        An API does not say which field a column refers to, so the mask cannot follow it.
        """
        if not (mask := self.converter.mask):
            return
        for link in model.foreign_keys:
            masked = [
                name
                for name, rules in mask.rules[link.model].items()
                if name not in link.target_columns and any(r.mask is not keep for r in rules)
            ]
            for column, name in product(real_columns(link.columns[0], model.fields), masked):
                # PostGraphile 5 shows a column `id` as `rowId`.
                is_alike = column.lower().endswith(name.lower().removeprefix("row"))
                if is_alike and column not in mask.rules[model.name]:
                    raise ConfigError(
                        f"{link.model}.{name} is masked, and {model.name}.{column} seems to hold "
                        "its values. Give that field the same mask, or `keep`."
                    )

    def _check_masked_names(self, read: str, made: str) -> None:
        """Refuses a mask that names a field as it is read, if a transform sends it otherwise."""
        if not (mask := self.converter.mask) or not self.converter.transformer.streams:
            return
        sent = self.mutation_for(made).fields.keys() & mask.rules[made].keys()
        for (model, name), paths in mask.listing.items():
            for listed in paths.values() if model in (read, made) and name not in sent else ():
                if listed.rank == NAMED and listed.kind != "keep":
                    raise listed.node.error(
                        f"{model}.{name} is not sent under that name, so its mask would do "
                        f"nothing. Masks apply after the transform: name the field of {made} that "
                        "has its values, or take it out."
                    )

    def shows_rows(self, model: str) -> bool | None:
        """Whether the API lists any row of the model. None if it cannot be asked."""
        with suppress(GraphferryError):
            if model in self.graph.schema.models:
                return self.graph.exists([(model, {})])[0]
        return None
