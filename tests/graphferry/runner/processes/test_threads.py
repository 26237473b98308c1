from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

from graphferry.runner.transfer import Pipe
from tests.support.faults import PAGE, add_old_users
from tests.support.mirroring import mirror  # noqa: F401
from tests.support.pet_service import PetService


def test_an_interrupt_leaves_no_row_in_doubt_that_was_never_sent(
    mirror,  # noqa: F811
    src,
    proxy_to,
    stack,
    monkeypatch,
):
    def interrupt(*_):
        is_hanging.wait(60)
        raise KeyboardInterrupt

    api, uids = stack.enter_context(closing(PetService())), add_old_users(src, 12)
    Path("m.graphql").write_text("mutation Pet($pets: [Pet!]!) { add(pets: $pets) { count } }")
    Path("t.jsonata").write_text('{"Pet": {"name": data.vcs_User.uid}}')
    options = {"mutation": "m.graphql", "transform": "t.jsonata", "src_config": {"page_size": 1}}
    reads, is_hanging = proxy_to(src), Event()
    reads.on(
        PAGE, lambda _: is_hanging.set() or (reads.closing.wait(60) and None), after=8, times=1
    )
    with monkeypatch.context() as patch:
        patch.setattr(Pipe, "_listen", interrupt)
        with pytest.raises(KeyboardInterrupt):
            mirror(reads.graph, f"graphql+{api.url}", mirror=False, watch="1s", **options)
    assert not api.names

    mirror(reads.graph, f"graphql+{api.url}", mirror=False, **options)

    assert sorted(api.names) == uids
