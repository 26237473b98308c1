OLD = "2020-01-01T00:00:00+00:00"


def violation(error):
    code, message = error
    assert code == "constraint-violation"
    return message.partition(" violation. ")[0]


def test_an_upsert_changes_only_the_columns_that_it_names(api):
    api.insert("Org", [{"uid": "a", "name": "old", "origin": "o", "refreshedAt": OLD}])
    api.insert("Org", [{"uid": "a", "name": "new"}], update=["name"])
    assert api.rows("Org", "name origin refreshedAt") == [
        {"name": "new", "origin": "o", "refreshedAt": OLD}
    ]
    api.insert("Org", [{"uid": "a"}], update=["origin", "refreshedAt"])
    fresh = {"refreshedAt": {"_gt": OLD}}
    assert api.rows("Org", "name isPhantom", fresh) == [{"name": "new", "isPhantom": True}]


def test_no_update_columns_returns_only_new_rows(api):
    api.insert("Org", [{"uid": "a"}])
    rows = [{"uid": "a", "name": "x"}, {"uid": "b", "name": "first"}, {"uid": "b", "name": "x"}]
    assert api.insert("Org", rows, update=[], returning="uid") == [{"uid": "b"}]
    assert api.column("Org", "name") == ["first", None]


def test_a_conflict_condition_spares_other_rows(api):
    api.insert("Org", [{"uid": "a", "origin": "x"}, {"uid": "b", "origin": "y"}, {"uid": "c"}])
    rows = [{"uid": uid, "name": "new"} for uid in "abcd"]
    where = {"origin": {"_eq": "x"}}
    written = api.insert("Org", rows, update=["name"], where=where, returning="uid")
    assert written == [{"uid": "a"}, {"uid": "d"}]
    assert api.column("Org", "uid", {"name": {"_eq": "new"}}) == ["a", "d"]


def test_more_values_than_one_statement_takes(api):
    api.insert("Org", [{"uid": str(i), "name": "n"} for i in range(8000)])
    assert len(api.rows("Org", "id")) == 8000


def test_nested_inserts(api):
    query = """mutation($columns: [Org_update_column!]!, $name: String) {
        r: insert_Repo(objects: {name: $name, org: {
            data: {uid: "acme"}, on_conflict: {constraint: Org_pkey, update_columns: $columns}
        }}) { affected_rows returning { org { uid } } } }"""
    for name in "ab":
        assert api.data(query, columns=["uid"], name=name)["r"] == {
            "affected_rows": 2,
            "returning": [{"org": {"uid": "acme"}}],
        }
    assert api.error(query, columns=[], name="c")[0] == "not-supported"
    both = {"name": "d", "orgId": None, "org": {"data": {}}}
    assert api.refusal("Repo", [both])[0] == "validation-failed"
    assert api.column("Repo", "name") == ["a", "b"]


def test_insert_one_gives_null_when_it_does_nothing(api):
    query = """mutation { r: insert_Org_one(
        object: {uid: "a"}, on_conflict: {constraint: Org_pkey, update_columns: []}) { uid } }"""
    assert [api.data(query), api.data(query)] == [{"r": {"uid": "a"}}, {"r": None}]


def test_constraints(api):
    [org] = api.insert("Org", [{"uid": "a"}])
    api.insert("Repo", [{"name": "r", "orgId": org["id"]}])
    assert violation(api.refusal("Org", [{"uid": "a"}])) == "Uniqueness"
    assert violation(api.refusal("Org", [{"uid": "b"}] * 2, update=["name"])) == "Uniqueness"
    assert violation(api.refusal("Repo", [{"name": "s", "orgId": "gone"}])) == "Foreign key"
    assert violation(api.refusal("Repo", [{}])) == "Not-NULL"
    assert violation(api.refusal("Org", [{"refreshedAt": None}])) == "Not-NULL"
    for field, kind in [
        ("delete_Org(where: {})", "Foreign key"),
        ('update_Org(where: {}, _set: {uid: "b"})', "Foreign key"),
        ("update_Repo(where: {}, _set: {name: null})", "Not-NULL"),
    ]:
        assert violation(api.error(f"mutation {{ {field} {{ affected_rows }} }}")) == kind
    assert api.rows("Org", "uid repos { name }") == [{"uid": "a", "repos": [{"name": "r"}]}]


def test_a_request_is_one_transaction(api):
    api.error("""mutation {
        insert_Org_one(object: {uid: "a"}) { id }
        insert_Repo_one(object: {name: "r", orgId: "gone"}) { id } }""")
    assert api.rows("Org", "id") == []


def test_update(api):
    api.insert("Org", [{"uid": "a", "refreshedAt": OLD}, {"uid": "b"}])
    assert api.data("""mutation { r: update_Org(where: {uid: {_eq: "a"}}, _set: {name: "A"}) {
        affected_rows returning { name refreshedAt } } }""")["r"] == {
        "affected_rows": 1,
        "returning": [{"name": "A", "refreshedAt": OLD}],
    }
    assert api.column("Org", "name") == ["A", None]


def test_updating_a_key_gives_the_row_that_key_s_id(api):
    api.insert("Org", [{"uid": "a"}, {"uid": "b"}])
    moved = api.data(
        'mutation { r: update_Org(where: {}, _set: {source: "s"}) { returning { id } } }'
    )
    again = api.insert("Org", [{"uid": uid, "source": "s"} for uid in "ab"], update=["uid"])
    assert api.column("Org", "id") == sorted(row["id"] for row in again)
    assert api.column("Org", "id") == sorted(row["id"] for row in moved["r"]["returning"])


def test_delete_returns_the_rows_and_takes_those_that_refer_to_each_other(api):
    api.insert("Org", [{"uid": "child", "parent": {"data": {"uid": "parent"}}}, {"uid": "kept"}])
    deleted = api.data("""mutation { r: delete_Org(where: {uid: {_neq: "kept"}}) {
        affected_rows returning { uid } } }""")["r"]
    assert deleted["affected_rows"] == 2
    assert sorted(row["uid"] for row in deleted["returning"]) == ["child", "parent"]
    assert api.column("Org", "uid") == ["kept"]
