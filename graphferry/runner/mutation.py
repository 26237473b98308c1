"""The checks and settings of a copy whose destination is written through the user's mutation."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import compress
from pathlib import Path

from destination_graph import DestinationConfig, MutationTarget, forget_last_run, packed_models
from graph_core.config import headers
from graph_core.dialects.interface import Graph
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Model
from graphferry.calls import local_path
from graphferry.runner.plan import Run
from graphferry.runner.schema_fit import has_value


def check_options(run: Run, config: DestinationConfig) -> None:
    """Refuses what cannot be done through a mutation. Makes no request."""
    refused = {
        "--full-refresh, because a mutation removes no rows": run.full_refresh,
        "--create, because the API must be there already": run.create,
        "--engine spark, because its tasks would send children before their parents": run.spark,
        "--containers unless it is --idempotent, because the list of sent rows would be lost with "
        "the container": run.containers and not (config.idempotent or config.dry_run),
    }
    for what in compress(refused, refused.values()):
        raise ConfigError(f"--mutation cannot be used with {what}.")


def journal_of(run: Run, source: str, destination: str) -> str:
    """By default, a file that the next run finds from any folder. Other models' copies share it."""
    assert run.destination
    if given := run.destination.config.get("journal_file"):
        return str(given)
    if run.state:
        return str(Path(f"{run.state}.sent").absolute())
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        raise ConfigError(
            "This is CI, where a rerun would not know which rows were sent, and would send them "
            "again. If the mutation is safe to repeat, add --idempotent. If not, set "
            "--dst.journal_file to a file that is kept between runs, even failed ones."
        )
    folder = local_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "graphferry"
    with suppress(OSError):  # To open the journal then fails, and says what to set.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    name = hashlib.sha256(repr((source, destination)).encode()).hexdigest()[:16]
    own = folder.absolute() / f"{name}-{_account(run.destination.endpoint)}.sent"
    for other in () if own.exists() else own.parent.glob(f"{name}-*.sent"):
        raise ConfigError(
            "A copy between these addresses has not finished, and it had another key or other "
            f"headers. If they lead to the same account, rename {other} to {own.name}, to leave "
            "out the rows that it sent. If not, finish that copy first, or delete the file."
        )
    return str(own)


def _account(endpoint: JsonObject) -> str:
    """A short digest of the key and headers, since many accounts may share one address."""
    given = {"api-key": endpoint.get("api_key") or ""} | (endpoint.get("headers") or {})
    return (headers.fingerprint(given, with_keys=True) or "open")[:6]


def finish(run: Run, settings: JsonObject) -> None:
    """After a copy that has ended, the same command is a new one, and sends all again."""
    is_default = run.destination and "journal_file" not in run.destination.config
    if is_default and not run.is_incremental and (name := settings.get("journal_file")):
        forget_last_run(name)


def source_settings(source: Graph, sent: list[Model]) -> JsonObject:
    """Tells the destination the source's models, and which is `sent` if there is only one."""
    lone = {"mutation_model": sent[0].name} if len(sent) == 1 else {}
    return {"source_models": packed_models(source.schema), **lone}


def check_models(models: list[Model], target: MutationTarget, *, verifies: bool) -> None:
    """Refuses a model that has no mutation, would leak a key, or could not be verified."""
    if target.is_lone and len(models) > 1:
        raise ConfigError(
            f"The source has rows of {_listed([model.name for model in models])}, and there is "
            "one mutation. Choose its model with --models, or give each model a mutation of its "
            f"name in the file: `mutation {models[0].name}($row: …) {{ … }}`."
        )
    if verifies and not (models or target.graph.schema.models):
        raise ConfigError("--verify cannot read anything back: the API has no lists. Leave it out.")
    for model in models:
        target.mutation_for(model.name)
        target.check_masked_links(model)
        found = target.graph.schema.models.get(model.name) if verifies else None
        if verifies and not (found and found.key and set(found.key) <= set(model.key)):
            raise ConfigError(
                f"--verify cannot read {model.name} back: the API lists no type of that name with "
                f"the source's key, {', '.join(model.key)}. Leave --verify out."
            )


def check_fields(
    source: Graph, models: list[Model], target: MutationTarget, config: DestinationConfig
) -> None:
    """Raises one error that lists every populated field that the mutations have no place for."""
    excluded = config.excluded_fields(source.schema)
    probes = {
        f"{model.name}.{name}": (model.name, has_value(model, name))
        for model in models
        for name in target.lacking(model)
        if name not in excluded[model.name] and config.unknown_fields == "fail"
    }
    if found := sorted(compress(probes, source.exists(list(probes.values())))):
        raise ConfigError(
            f"The source has data that the mutation has no place for: {_listed(found)}. To copy "
            "the rest, add --drop-unknown. To rename a field, use --transform."
        )


def _listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:30]) + ", …" * (len(names) > 30)
