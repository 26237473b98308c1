"""The `destination-graph` executable."""

from graph_core.airbyte import executable


def main() -> None:
    executable.collect_garbage_seldom()  # First, since it also takes an eighth off the imports.
    from destination_graph.command_line import run_command

    executable.run(run_command)


if __name__ == "__main__":
    main()
