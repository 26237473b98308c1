import os
import random
from contextlib import suppress

import pytest

from tests.support.comparing import compared
from tests.support.mirroring import effects
from tests.support.random_graphs import random_row, random_schema

SEEDS = int(os.environ.get("GRAPHFERRY_MIRROR_SEEDS", 4))


def edit(rng, graph, known, edits, origins):
    """Writes and deletes random rows. The graph refuses to delete one that others refer to."""
    for name in rng.choices(list(graph.schema.models), k=edits):
        if rng.random() < 0.6:
            row = random_row(rng, graph.schema, name, known)
            graph.insert(name, row, origin=rng.choice(origins))
        elif ids := graph.column(name, "id"):
            with suppress(AssertionError):
                graph.delete(name, {"id": {"_in": rng.sample(ids, min(len(ids), 2))}})


def stamps(graph):
    return {name: graph.rows(name, "id refreshedAt") for name in graph.schema.models}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, SEEDS))]
)
def test_after_edits_on_both_sides_a_mirror_makes_the_graphs_equal(new_graph, mirror, seed):
    rng, known = random.Random(seed), {}
    schema = random_schema(rng)
    src, dst = new_graph(schema), new_graph(schema)
    edit(rng, src, known, 20, ["a", "b"])
    for state in ("state.json", "state.json", "state.json", None):
        edit(rng, src, known, rng.randrange(8), ["a", "b"])
        edit(rng, dst, known, rng.choice([0, 0, 4]), ["a", "c", None])
        before = compared(src, dst, "--mirror")

        _, _, deleted, _ = effects(mirror(src, dst, state=state, max_delete=1000))

        after = compared(src, dst, "--mirror")
        assert after["equal"], after
        assert deleted == before["extra"]
        # Only a row that a phantom could not overwrite is not as the source has it.
        assert after["filled"] or dst.dump() == src.dump()

    untouched = stamps(dst)
    assert effects(mirror(src, dst, state=None))[:3] == (0, 0, 0)
    assert stamps(dst) == untouched
