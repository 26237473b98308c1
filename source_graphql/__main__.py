"""The `source-graphql` executable."""

from graph_core.airbyte import executable


def main() -> None:
    executable.collect_garbage_seldom()  # First, since it also takes an eighth off the imports.
    from source_graphql.command_line import run_command

    executable.run(run_command)


if __name__ == "__main__":
    main()
