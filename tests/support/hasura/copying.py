"""Copies between stand-ins."""

from tests.support.hasura.server import SECRET
from tests.support.programs import graphferry, read, write

MASK_KEY = "a-long-enough-key-for-a-test-of-masks"


def copy(source, target, *, page_size=1000, batch=1000, reading=None, **settings):
    """Runs both connectors in this process, and gives the destination's output."""
    messages = read(source, page_size=page_size, **reading or {}).messages
    sizes = {"community_graphql_batch_size": batch, "cloud_graphql_upsert_batch_size": batch}
    return write(target, *messages, endpoint=sizes, **settings)


def counted(output, what):
    """The sum of one kind of count that a connector has reported."""
    found = (message.get("counts", {}).get(what, {}) for message in output.messages)
    return sum(count for by_model in found for count in by_model.values())


def command(*arguments, expect=0):
    """Runs graphferry as a user would. An end may be a stand-in."""
    words = (getattr(argument, "address", argument) for argument in arguments)
    env = {"HASURA_ADMIN_SECRET": SECRET, "GRAPHFERRY_MASK_KEY": MASK_KEY}
    done = graphferry(*words, env=env, expect=expect)
    return " ".join((done.stdout + done.stderr).split())


def mirror(source, target, reading=None, **settings):
    reading = {"overwrite": True} | (reading or {})
    return copy(source, target, reading=reading, overwrite=True, mirror=True, **settings)
