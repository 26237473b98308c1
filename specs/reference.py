"""docs/reference.md, from the commands' help and the connectors' specs."""

import json
from collections.abc import Iterator

import click

from destination_graph import destination
from graph_core.exact_json import JsonObject
from local_cli.airbyte_local import command as airbyte_local
from local_cli.main import graphferry
from source_graphql import source


def page() -> str:
    parts = ["# Reference", "`make specs` writes this page from the help and the config models."]
    root = click.Context(graphferry, info_name="graphferry", terminal_width=96)
    for name in graphferry.list_commands(root):
        command = graphferry.get_command(root, name)
        assert command
        parts += [f"## graphferry {name}", _help(click.Context(command, root, name))]
    parts += [
        "## graphferry --src … --dst …",
        _help(click.Context(airbyte_local.command, info_name="graphferry", terminal_width=96)),
    ]
    for title, connector in (("Source", source), ("Destination", destination)):
        rows = dict(_keys(connector.spec()["connectionSpecification"], ""))
        table = ["| Key | Default | Meaning |", "|---|---|---|", *rows.values()]
        parts += [f"## {title} config", "\n".join(table)]
    return "\n\n".join(parts) + "\n"


def _help(context: click.Context) -> str:
    return f"```text\n{context.get_help()}\n```"


def _keys(schema: JsonObject, prefix: str) -> Iterator[tuple[str, str]]:
    for choice in schema.get("oneOf", ()):
        yield from _keys(choice, prefix)
    for name, member in schema.get("properties", {}).items():
        if "oneOf" in member or "properties" in member:
            yield from _keys(member, f"{prefix}{name}.")
            continue
        default = f"`{json.dumps(member['default'])}`" if "default" in member else ""
        default = "required" if name in schema.get("required", ()) else default
        choices = " or ".join(f"`{choice}`" for choice in member.get("enum", ()))
        meaning = member.get("description", "") + (f" One of {choices}." if choices else "")
        yield prefix + name, f"| `{prefix}{name}` | {default} | {meaning.strip()} |"
