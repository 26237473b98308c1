"""Turns airbyte-local's flags, and its config file, into a run."""

import logging
from pathlib import Path

from graphferry import ConfigError, JsonObject, runner
from graphferry.runner import CatalogChoice, ConnectorSetup, Images, Run, StreamOverride, Workspace
from local_cli.airbyte_local import config_file
from local_cli.airbyte_local.config_file import ConfigFile, checked
from local_cli.airbyte_local.connector_flags import ConnectorFlags, parsed_json

log = logging.getLogger(__name__)

_EXCLUSIONS = (
    ("config_file", "src"),
    ("config_file", "dst"),
    ("src_only", "dst_only"),
    ("src_only", "src_output_file"),
    ("dst_only", "src_output_file"),
)


def build_run(flags: JsonObject, workspace: Workspace) -> Run:
    for pair in _EXCLUSIONS:
        if all(flags[name] for name in pair):
            one, other = (name.replace("_", "-") for name in pair)
            raise ConfigError(f"--{one} and --{other} exclude each other.")
    file = config_file.load(flags["config_file"]) if flags["config_file"] else ConfigFile()
    src = ConnectorFlags(flags, "source", file.src)
    dst = ConnectorFlags(flags, "destination", file.dst)
    if not (src.name or flags["dst_only"]):
        raise ConfigError(f"{src.name_flag} is required, except with --dst-only.")
    if not (dst.name or flags["src_only"] or flags["src_output_file"]):
        raise ConfigError(
            f"{dst.name_flag} is required, except with --src-only or --src-output-file."
        )
    connection = flags["connection_name"]
    if connection is not None and not connection.strip():
        raise ConfigError("--connection-name is empty. If it was a variable, that is not set.")
    source_catalog, destination_catalog = _catalog(src), _catalog(dst)

    images = Images(workspace, keep_containers=flags["keep_containers"])
    workspace.reserved = {*src.variables, *dst.variables}
    source: ConnectorSetup | Path = flags["dst_only"] or src.setup(images, workspace)
    destination = dst.setup(images, workspace) if dst.name and not flags["src_only"] else None

    connection, prefix = connection or file.connection_name, flags["dst_stream_prefix"]
    if prefix is None:
        connection, prefix = runner.stream_prefix(
            runner.FAROS_SOURCE if _is_ours(source) else src.name,
            runner.FAROS_DESTINATION if _is_ours(destination) else dst.name,
            connection,
        )
        is_faros = destination and runner.is_faros_destination(dst.name)
        if is_faros and not (prefix or flags["dst_only"] or _is_ours(destination)):
            raise ConfigError(
                f"{dst.name} needs a prefix on this source's streams. "
                "Give --dst-stream-prefix ORIGIN__SOURCE__, or --connection-name."
            )
    return Run(
        source=source,
        destination=destination,
        connection_name=connection,
        stream_prefix=prefix,
        source_catalog=CatalogChoice() if flags["dst_only"] else source_catalog,
        destination_catalog=destination_catalog if destination else CatalogChoice(),
        capture=flags["src_output_file"],
        state=flags["state"],
        is_incremental=True,
        full_refresh=flags["full_refresh"],
        create=flags["create"],
        check_connection=flags["check_connection"],
    )


def _is_ours(setup: ConnectorSetup | Path | None) -> bool:
    return isinstance(setup, ConnectorSetup) and setup.connector.is_ours


def _catalog(given: ConnectorFlags) -> CatalogChoice:
    overrides = given.in_file.overrides
    if given.side == "source" and (text := given.flags["src_catalog_overrides"]) is not None:
        parsed = parsed_json(text, "--src-catalog-overrides")
        overrides |= checked(parsed, dict[str, StreamOverride], "--src-catalog-overrides")
    if (whole := given.json_of("catalog")) is None:
        return CatalogChoice(overrides=overrides)
    if overrides:
        log.warning("The %s's catalog is given whole, so its overrides are ignored.", given.side)
    return CatalogChoice(whole=whole)
