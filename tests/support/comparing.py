"""Commands that compare, run in this process, which spares a test the start of another."""

import signal
from functools import partial

from click.testing import CliRunner

from local_cli.commands import diff as diff_module
from tests.support.graphs import decode


def invoke(command, source, target, *flags, expect=None):
    """Gives what was printed, and asserts the exit code if one is expected."""
    addresses = [getattr(end, "address", end) for end in (source, target)]
    keys = {"SRC_API_KEY": _key(source), "DST_API_KEY": _key(target)}
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}
    try:
        done = CliRunner(env=keys).invoke(command, [*map(str, (*addresses, *flags))])
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
    assert expect in (None, done.exit_code), done.output
    return done


diff = partial(invoke, diff_module.command)


def _key(end):
    settings = getattr(end, "endpoint", {})
    return settings.get("api_key") or settings.get("hasura_admin_secret")


def compared(source, target, *flags):
    """The result as JSON, with an exit code that agrees."""
    done = diff(source, target, *flags, "--json")
    assert done.exit_code != 2, done.output
    result = decode(done.stdout)
    assert done.exit_code == (0 if result["equal"] else 1)
    return result


def totals(source, target, *flags):
    """Missing, extra, different."""
    result = compared(source, target, *flags)
    return result["missing"], result["extra"], result["different"]
