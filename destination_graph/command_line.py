"""Parses the arguments of `destination-graph`, and runs its command."""

import argparse
import sys

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte import executable, messages
from graph_core.config import files


def run_command(output: messages.Output) -> int:
    # Records must stay off the CDK's parser, so `write` is spared the second it takes to import.
    if sys.argv[1:2] != ["write"]:
        from destination_graph.cdk import launch

        return launch(sys.argv[1:])

    parser = argparse.ArgumentParser(prog="destination-graph write")
    parser.add_argument("--config", required=True)
    parser.add_argument("--catalog", required=True)
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--debug", action="store_true")
    args = parser.parse_args(sys.argv[2:])
    config = DestinationConfig.parse(files.read_json(args.config))
    if args.dry_run:
        config = config.model_copy(update={"dry_run": True})
    if args.debug:
        executable.show_debug_logs()
    lines = messages.lines(sys.stdin.buffer, "the input")
    return destination.write_messages(config, files.read_json(args.catalog), lines, output)
