"""Runs the command for `python -m local_cli`."""

from local_cli.main import main

main()
