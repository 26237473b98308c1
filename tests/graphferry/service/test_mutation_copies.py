from contextlib import closing

import pytest

from tests.support.pet_service import ADD_ONE, PetService, save
from tests.support.proxy import Reply


@pytest.mark.slow
def test_a_later_run_does_not_repeat_a_row_in_doubt(start, stack, src):
    src.insert_many("org_Team", [{"uid": name, "name": name} for name in "abc"])
    pets, service = stack.enter_context(closing(PetService())), start(is_real=True)
    pets.on("^mutation", lambda request: pets.execute(request) and Reply(502), after=1, times=1)
    save("pet.graphql", ADD_ONE)
    copy = {"pipelinename": "pets", "src": str(src.path), "dst": f"graphql+{pets.url}"}
    copy |= {"mutation": "pet.graphql", "drop_unknown": True}

    assert "may or may not have been written" in service.run(copy, "copies")["report"]["error"]
    assert service.run(copy | {"unknown": "skip"}, "copies")["status"] == "succeeded"
    assert sorted(pets.names) == [*"abc"]
