import random

import pytest

from destination_graph.write.cycles import ordered_groups


@pytest.mark.parametrize("seed", range(20))
def test_cycles_hold_what_reaches_one_another_and_follow_what_they_need(seed):
    rng = random.Random(seed)
    needs = {node: rng.sample(range(25), rng.randrange(3)) for node in range(25)}
    reach = {node: {node, *needed} for node, needed in needs.items()}
    for middle in needs:
        for reached in reach.values():
            reached |= reach[middle] if middle in reached else set()

    placed = []
    for group in ordered_groups(needs, needs.__getitem__):
        assert set(group) == {node for node in reach[group[0]] if group[0] in reach[node]}
        placed += group
        assert reach[group[0]] <= set(placed)
    assert sorted(placed) == list(needs)


def test_a_chain_may_be_longer_than_the_stack_is_deep():
    found = ordered_groups([0], lambda node: [node + 1] * (node < 50_000))
    assert list(found) == [[node] for node in range(50_000, -1, -1)]
