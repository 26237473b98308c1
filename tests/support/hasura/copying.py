"""Copies between stand-ins, in this process."""

from tests.support.programs import read, write


def copy(source, target, *, page_size=1000, batch=1000, reading=None, **settings):
    """Gives the destination's output."""
    messages = read(source, page_size=page_size, **reading or {}).messages
    sizes = {"community_graphql_batch_size": batch, "cloud_graphql_upsert_batch_size": batch}
    return write(target, *messages, endpoint=sizes, **settings)


def counted(output, what):
    """The sum of one kind of count that a connector has reported."""
    found = (message.get("counts", {}).get(what, {}) for message in output.messages)
    return sum(count for by_model in found for count in by_model.values())
