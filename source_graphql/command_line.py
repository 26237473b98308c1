"""Parses the arguments of `source-graphql`, and runs its command."""

import argparse
import sys

from graph_core.airbyte import executable, messages
from graph_core.config import files
from source_graphql import source
from source_graphql.config import SourceConfig


def run_command(output: messages.Output) -> int:
    # Records must stay off the CDK's serializer, so `read` is spared the second it takes to import.
    if sys.argv[1:2] != ["read"]:
        from source_graphql.cdk import launch

        return launch(sys.argv[1:])

    parser = argparse.ArgumentParser(prog="source-graphql read")
    parser.add_argument("--config", required=True)
    parser.add_argument("--catalog", required=True)
    parser.add_argument("--state")
    parser.add_argument("--debug", action="store_true")
    args = parser.parse_args(sys.argv[2:])
    config = SourceConfig.parse(files.read_json(args.config))
    if args.debug or config.debug:
        executable.show_debug_logs()
    state = files.read_json(args.state) if args.state else None
    for page in source.read(config, files.read_json(args.catalog), state):
        output.send(*page)
    return 0
