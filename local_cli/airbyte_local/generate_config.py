"""`graphferry generate-config`, which writes a template for `--config-file`."""

import re
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.table import Column, Table
from rich.text import Text

from graphferry import ConfigError, JsonObject, runner, to_json
from graphferry.runner import ContainerOptions, Images, Side, Workspace
from local_cli import shared_flags, terminal
from local_cli.airbyte_local.wizard import properties_of

# Optional in a spec, but their defaults would send a copy to a graph that nobody chose.
_WORTH_SEEING = ("api_url", "api_key", "graph")


@click.command("generate-config")
@click.argument("src")
@click.argument("dst", required=False)
@click.option("--image", is_flag=True, help="SRC and DST are whole image names.")
@click.option("-s", "--silent", is_flag=True, help="Do not list each connector's keys.")
@click.option(
    "-o",
    "--output",
    type=shared_flags.FILE,
    default="faros_airbyte_cli_config.json",
    show_default=True,
    help="The file to write.",
)
@terminal.debug_option
def command(
    src: str, dst: str | None, image: bool, silent: bool, output: Path, debug: bool
) -> None:
    """Write a template for --config-file, with the keys that the connectors require.

    SRC and DST are what --src and --dst take, or short names of Faros's connectors, such as
    faros-graphql or github. DST is faros by default.
    """
    with terminal.guarded(debug=debug) as outcome, Workspace() as workspace:
        if output.exists():
            raise ConfigError(f"{output} exists. Remove it, or choose another file with --output.")
        images, content = Images(workspace), {}
        src = src if image else _full_name(src, "source")
        dst = dst if image and dst else _full_name(dst or "faros", "destination")
        for short, name in (("src", src), ("dst", dst)):
            side: Side = "source" if short == "src" else "destination"
            connector = images.connector_named(name, side, ContainerOptions())
            spec = runner.connector_spec(connector, workspace, side)
            content[short] = {"image": name, "config": _template(spec, short)}
            if not silent:
                terminal.console.print(_table(spec, name), soft_wrap=False)
        _write(output, content)
        terminal.say(f"Fill in {output}, then run: graphferry --config-file {output}")
    terminal.finish(outcome)


def _full_name(name: str, side: Side) -> str:
    is_short = re.fullmatch(r"[A-Za-z0-9-]+", name)
    return f"farosai/airbyte-{name.lower()}-{side}" if is_short else name


def _template(schema: JsonObject, side: str) -> JsonObject:
    schema = (schema.get("oneOf") or [schema])[0]
    wanted = (*schema.get("required", ()), *_WORTH_SEEING)
    return {
        name: _example(name, member, side)
        for name, member in properties_of(schema).items()
        if name in wanted or "const" in member
    }


def _example(name: str, schema: JsonObject, side: str) -> Any:
    if "const" in schema:
        return schema["const"]
    if schema.get("properties") or schema.get("oneOf"):
        return _template(schema, side)
    variable = re.sub(r"\W", "_", name, flags=re.ASCII).upper()
    if runner.is_secret(name, schema):
        return f"${{{side.upper()}_{variable}}}"
    if "default" in schema:
        return schema["default"]
    return [] if runner.types_of(schema) == {"array"} else f"<{variable}>"


def _table(spec: JsonObject, title: str) -> Table:
    key = Column("key", no_wrap=True)
    table = Table(key, "meaning", title=Text(title), box=box.SIMPLE_HEAD)

    def add(schema: JsonObject, path: str) -> None:
        for choice in schema.get("oneOf", ()):
            add(choice, path)
        for name, member in properties_of(schema).items():
            meaning = [member.get("description") or member.get("title") or ""]
            if (default := member.get("const", member.get("default"))) is not None:
                meaning.append(f"Default: {to_json(default)}")
            elif name in schema.get("required", ()):
                meaning.append("Required.")
            cells = (path + name, " ".join(meaning).strip())
            table.add_row(*(Text(terminal.printable(cell)) for cell in cells))
            add(member, f"{path}{name}.")

    add(spec, "")
    return table


def _write(path: Path, content: JsonObject) -> None:
    try:
        path.touch(0o600, exist_ok=False)  # Someone may put a key in it.
        path.write_text(to_json(content, indent=True) + "\n", "utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
