import pytest

from graph_core.errors import GraphferryError, ServerError
from tests.support.programs import read, write
from tests.support.proxy import Reply

ACME, OTHER = ({"source": "Git", "uid": uid} for uid in ("acme", "other"))
FULL = {"organization": ACME, "description": "d", "private": True, "size": 1, "topics": ["t"]}
ODD_ONES = {
    "null": {"description": None},
    "empty": {"description": ""},
    "false": {"private": False},
    "zero": {"size": 0},
    "no topics": {"topics": []},
    "elsewhere": {"organization": OTHER},
    "nowhere": {"organization": None},
}


def deletion(model, where):
    return {f"{model}__Deletion": {"where": where}}


def deleted(output):
    counts = (message.get("counts", {}).get("deleted", {}) for message in output.messages)
    return sum(n for by_model in counts for n in by_model.values())


def through(expression, src, dst, query):
    messages = read(src, query=query, result_model="Nested").messages
    return write(dst, *messages, jsonata_expression=expression, jsonata_mode="OVERRIDE")


@pytest.fixture
def repositories(dst):
    dst.insert("vcs_Repository", *(FULL | odd | {"name": name} for name, odd in ODD_ONES.items()))
    return dst


def test_every_condition_counts(repositories):
    dst, left = repositories, {*ODD_ONES, "plain"}
    dst.insert("vcs_Repository", FULL | {"name": "plain"})
    for name, where in ODD_ONES.items():
        output = write(dst, deletion("vcs_Repository", where | {"origin": "feed"}), max_delete=99)
        left.remove(name)
        assert (set(dst.column("vcs_Repository", "name")), deleted(output)) == (left, 1)


def test_ids_and_generated_fields_are_conditions_too(dst):
    dst.insert("vcs_Organization", ACME, OTHER, OTHER | {"uid": "x", "type": {"category": "Old"}})
    ids = {row["uid"]: row["id"] for row in dst.rows("vcs_Organization", "uid id")}
    wheres = [{"id": ids["other"]}, {"typeCategory": "Old"}, {"id": "no such id"}]
    write(dst, *(deletion("vcs_Organization", where) for where in wheres), max_delete=99)
    assert dst.column("vcs_Organization", "uid") == ["acme"]


def test_a_condition_that_is_not_understood_deletes_nothing(repositories):
    before = repositories.dump()
    for where, reason in [
        ({}, "every row would match"),
        (None, "every row would match"),
        ("feed", "every row would match"),
        ({"name": "zero", "organization": {}}, r"`where\.organization` must be an object with"),
        ({"name": "zero", "sise": 0}, "tests sise, which .* Did you mean size"),
        ({"organization": {"login": "acme"}}, "which vcs_Organization does not have"),
        ({"name": {"_neq": "zero"}}, "expected text, found an object"),
    ]:
        with pytest.raises(GraphferryError, match=reason):
            write(repositories, deletion("vcs_Repository", where), max_delete=99)
    assert repositories.dump() == before


def test_a_deletion_of_several_rows_needs_max_delete(repositories):
    record = deletion("vcs_Repository", {"organization": {"uid": "acme"}})
    for settings in ({}, {"max_delete": 4}):
        with pytest.raises(GraphferryError, match=r"matches more than .*--max-delete"):
            write(repositories, record, **settings)
    assert len(repositories.rows("vcs_Repository")) == 7
    assert deleted(write(repositories, record, max_delete=5)) == 5
    assert repositories.column("vcs_Repository", "name") == ["elsewhere", "nowhere"]


def test_a_row_that_others_refer_to_stays_and_they_are_named(dst):
    dst.insert("org_Team", {"uid": "t", "lead": {"uid": "boss"}})
    dst.insert("org_Employee", {"uid": "ann", "manager": {"uid": "boss"}})
    before = dst.dump()
    with pytest.raises(GraphferryError, match="Rows of org_Employee, org_Team refer to it"):
        write(dst, deletion("org_Employee", {"uid": "boss"}))
    assert dst.dump() == before


def test_many_rows_that_refer_to_one_another_go_in_pages(dst, proxy_to):
    staff = [{"uid": f"e{n}", "level": 1, "manager": {"uid": f"e{n // 30}"}} for n in range(1100)]
    write(dst, *({"org_Employee": row} for row in [*staff, {"uid": "kept", "level": 2}]))
    proxy = proxy_to(dst)
    output = write(proxy.graph, deletion("org_Employee", {"level": 1}), max_delete=1100)
    assert (dst.column("org_Employee", "uid"), deleted(output)) == (["kept"], 1100)
    sizes = [len(r.variables["where"]["_and"][0]["id"]["_in"]) for r in proxy.sent("delete_")]
    assert max(sizes) <= 500


def test_a_deleted_row_is_made_again_when_it_is_referred_to(dst):
    member = {"org_Employee": {"uid": "ann", "team": {"uid": "t"}}}
    write(
        dst, {"org_Team": {"uid": "t", "name": "Old"}}, deletion("org_Team", {"uid": "t"}), member
    )
    assert dst.rows("org_Employee", "team { uid name }") == [{"team": {"uid": "t", "name": None}}]


def test_a_deletion_sees_a_row_that_a_replica_still_lacks(dst, proxy_to):
    def stale(request):
        is_primary = request.variables.get("noStaleReads")
        return request.forward() if is_primary else Reply(body={"data": {"org_Team": []}})

    proxy = proxy_to(dst)
    proxy.on(r"\sorg_Team\(", stale)
    write(proxy.graph, {"org_Team": {"uid": "t"}}, deletion("org_Team", {"uid": "t"}))
    assert dst.dump() == {}


def test_a_row_that_the_server_keeps_is_not_reported_deleted(dst, proxy_to, waits):
    dst.insert("org_Team", {"uid": "t"})
    proxy, record = proxy_to(dst), deletion("org_Team", {"uid": "t"})
    proxy.on("delete_", Reply(body={"data": {"delete_org_Team": {"affected_rows": 0}}}), times=1)
    with pytest.raises(ServerError, match="kept rows of org_Team"):
        write(proxy.graph, record)
    proxy.on("delete_", lambda request: request.forward() and None, times=1)  # The reply is lost.
    assert (deleted(write(proxy.graph, record)), dst.dump()) == (1, {})


BY_ID = "data.vcs_Repository[name = 'zero'].{'vcs_Repository__Deletion': {'where': %s}}"


@pytest.mark.parametrize(
    "where",
    [
        "{'id': id}",
        "{'name': name, 'organization': {'id': organization.id}}",
        "{'name': name, 'organizationId': organizationId}",
    ],
)
def test_an_id_of_the_source_graph_is_replaced_by_its_key(src, repositories, where):
    src.insert("vcs_Repository", {"name": "zero", "organization": ACME})
    repositories.insert("vcs_Repository", {"name": "zero", "organization": OTHER})
    query = "{ vcs_Repository { id name organizationId organization { id source uid } } }"
    assert deleted(through(BY_ID % where, src, repositories, query)) == 1
    left = repositories.rows("vcs_Repository", "name organization { uid }")
    assert [row["organization"] for row in left if row["name"] == "zero"] == [{"uid": "other"}]


def test_the_key_does_not_displace_other_conditions(src, repositories):
    src.insert("vcs_Repository", {"name": "zero", "organization": ACME})
    query = "{ vcs_Repository { id name organization { source uid } } }"
    through(BY_ID % "{'id': id, 'size': 5}", src, repositories, query)
    with pytest.raises(GraphferryError, match="No row matches"):
        through(BY_ID % "{'id': id, 'name': 'null'}", src, repositories, query)
    assert len(repositories.rows("vcs_Repository")) == 7


def test_an_id_with_no_key_works_only_in_its_own_graph(src, repositories):
    src.insert("vcs_Repository", {"name": "zero", "organization": ACME})
    query = "{ vcs_Repository { id name organizationId } }"
    for where, needed in {
        "{'id': id}": "`id name organization { source uid }` of vcs_Repository",
        "{'organizationId': organizationId}": "`id source uid` of vcs_Organization",
        "{'id': misspelt}": "every row would match",
    }.items():
        with pytest.raises(GraphferryError, match=needed):
            through(BY_ID % where, src, repositories, query)
    assert len(repositories.rows("vcs_Repository")) == 7
    through(BY_ID % "{'id': id}", src, src, query)
    assert src.rows("vcs_Repository") == []


def test_an_update_by_id_finds_its_row_in_another_graph(src, dst):
    for graph in (src, dst):
        graph.insert("org_Team", {"uid": "t", "name": "Old"})
    expression = """data.org_Team.{'org_Team__Update':
        {'where': {'id': id}, 'mask': ['name'], 'patch': {'name': null}}}"""
    through(expression, src, dst, "{ org_Team { id uid } }")
    assert dst.rows("org_Team", "uid name") == [{"uid": "t", "name": None}]
