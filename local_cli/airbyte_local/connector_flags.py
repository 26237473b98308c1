"""Reads airbyte-local's flags for one connector: its name, its container and its config."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from graphferry import ConfigError, JsonObject, from_json, read_json, runner, to_json
from graphferry.runner import ConnectorSetup, ContainerOptions, Images, Program, Side, Workspace
from local_cli.airbyte_local import config_file, docker_flags, wizard

log = logging.getLogger(__name__)

# What generate-config leaves to be filled in: a key's own name, in capitals.
_BLANK = re.compile(r'(?i)"(?P<key>\w+)":"<(?P=key)>"')
_SAFEGUARD = re.compile(r"--(dst\.(mask|redact_|exclude_fields_map|dry_run)|src\.subset)")


@dataclass(frozen=True, repr=False)
class ConnectorFlags:
    """The flags and the section of the config file that describe the source or the destination."""

    flags: JsonObject
    side: Side
    in_file: config_file.ConnectorSection

    @property
    def _short(self) -> str:
        return "src" if self.side == "source" else "dst"

    def _flag(self, name: str) -> Any:
        """The value of `--src-NAME` or of `--dst-NAME`."""
        return self.flags[f"{self._short}_{name}"]

    @property
    def name(self) -> str:
        return str(self.flags[self._short] or self.in_file.image or "").strip()

    @property
    def name_flag(self) -> str:
        path = self.flags["config_file"]
        return f"{self._short}.image in {path}" if path else f"--{self._short}"

    @cached_property
    def variables(self) -> frozenset[str]:
        """The environment variables that this connector names. The other must never get them."""
        given = [self.name, self._dotted, self.in_file.config]
        names = runner.variables_in([*given, self.in_file.docker_options.additional_options])
        with suppress(ConfigError):  # `setup` raises it, if this connector is used.
            names |= runner.variables_in(self._whole)
            names |= {pair.partition("=")[0] for pair in self._options.more.get("Env") or ()}
            configs = runner.with_environment([self.in_file.config, self._whole])
            runner.without_secrets([*configs, runner.from_dotted(self._dotted, {})], {})
        return frozenset(names)

    @cached_property
    def _dotted(self) -> list[tuple[str, str]]:
        return list(runner.with_files_read(self._flag("values")))

    @cached_property
    def _whole(self) -> JsonObject | None:
        return self.json_of("config")

    def setup(self, images: Images, workspace: Workspace) -> ConnectorSetup:
        connector = images.connector_named(
            self.name, self.side, self._options, contained=self.flags["containers"]
        )
        if isinstance(connector, Program):
            connector = replace(connector, variables=self.variables)
        spec = runner.connector_spec(connector, workspace, self.side)
        config = self._config(spec)
        # This hides them from here on, even from the other connector's logs.
        runner.without_secrets(config, spec)
        setup = ConnectorSetup(self.side, connector, config)
        return setup.with_keys_from_environment() if connector.is_ours else setup

    def json_of(self, what: str) -> JsonObject | None:
        """The object of `--SIDE-WHAT-file`, or else of `--SIDE-WHAT-json`."""
        path, text = self._flag(f"{what}_file"), self._flag(f"{what}_json")
        name = f"--{self._short}-{what}-json"
        if path:
            if what == "catalog" and text is not None:
                log.warning("%s gives the catalog, so %s is ignored.", path, name)
            name, value = str(path), read_json(path)
        elif text is not None:
            value = parsed_json(text, name)
        else:
            return None
        if type(value) is not dict:
            raise ConfigError(f"{name} must hold a JSON object, the {self.side}'s {what}.")
        return value

    def _config(self, spec: JsonObject) -> JsonObject:
        short = self._short
        ways = {
            "--config-file": self.flags["config_file"],
            f"--{short}-config-file": self._flag("config_file"),
            f"--{short}-config-json": self._flag("config_json") is not None,
            f"--{short}-wizard": self._flag("wizard"),
        } | {f"--{short}.{key}": True for key, _ in self._flag("values")}
        first, *others = [way for way, is_used in ways.items() if is_used] or ["."]
        if "." in first:
            return runner.from_dotted(self._dotted, spec)
        for flag in filter(_SAFEGUARD.match, others):
            raise ConfigError(
                f"{first} gives the whole config, so {flag} would be ignored. Put it in there."
            )
        if others:
            log.warning("%s gives the whole config, so %s is ignored.", first, ", ".join(others))
        if first.endswith("wizard"):
            return wizard.ask(spec, self.side)
        given = self.in_file.config if first == "--config-file" else self._whole
        if blank := _BLANK.search(to_json(given)):
            raise ConfigError(
                f"The {self.side}'s config still has <{blank[1].upper()}>. Fill it in."
            )
        return dict(runner.with_environment(given))

    @cached_property
    def _options(self) -> ContainerOptions:
        stored = self.in_file.docker_options
        more = docker_flags.parse(self._flag("docker_options") or "", self._short)
        memory = f"{stored.max_memory}m" if stored.max_memory else None
        return ContainerOptions(
            pull=not self.flags[f"no_{self._short}_pull"],
            host_network=self.side == "destination" and self.flags["dst_use_host_network"],
            max_memory=self.flags["max_mem"] or memory,
            max_cpus=self.flags["max_cpus"] or str(stored.max_cpus or ""),
            max_log_size=self.flags["max_log_size"] or stored.max_log_size,
            more=runner.combined(runner.with_environment(stored.additional_options), more),
        )


def parsed_json(text: str, flag: str) -> Any:
    try:
        return from_json(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise ConfigError(f"{flag} is not valid JSON: {error}. Put it in single quotes.") from None
