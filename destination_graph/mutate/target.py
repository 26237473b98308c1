"""An API with the user's mutations for it. Making one validates the settings."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import cast

from destination_graph.config import DestinationConfig
from destination_graph.mutate.derived import is_derived, real_columns
from destination_graph.mutate.models import sent_models, unpacked_models
from destination_graph.mutate.mutation_file import Mutation, MutationFile
from destination_graph.pipeline import Converter
from destination_graph.privacy.mask_functions import keep
from destination_graph.records.entries import Entry
from destination_graph.records.streams import transformed_streams
from destination_graph.write.origins import Origins
from graph_core.dialects.interface import Graph, Mutable
from graph_core.errors import ConfigError, GraphferryError, suggestion
from graph_core.model.schema import Model


class _KnownOrigins(Origins):
    """Gives no origin to the rows of a model that is not known to have one."""

    def assign(self, entry: Entry, *, is_replay: bool) -> None:
        if entry.model in self._schema.models:
            super().assign(entry, is_replay=is_replay)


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
            masked = mask.rules[link.model].keys() - link.target_columns
            for column in (
                set(real_columns(link.columns[0], model.fields)) - mask.rules[model.name].keys()
            ):
                for name in masked:
                    is_kept = all(rule.mask is keep for rule in mask.rules[link.model][name])
                    if column.lower().endswith(name.lower().removeprefix("row")) and not is_kept:
                        raise ConfigError(
                            f"{link.model}.{name} is masked, and {model.name}.{column} seems to "
                            "hold its values. Give that field the same mask, or `keep`."
                        )

    def shows_rows(self, model: str) -> bool | None:
        """Whether the API lists any row of the model. None if it cannot be asked."""
        with suppress(GraphferryError):
            if model in self.graph.schema.models:
                return self.graph.exists([(model, {})])[0]
        return None
