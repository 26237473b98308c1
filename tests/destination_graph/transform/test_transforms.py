import io
from decimal import Decimal

import pytest

from destination_graph import destination
from destination_graph.config import DestinationConfig
from graph_core.airbyte.messages import Output
from graph_core.errors import ConfigError, GraphferryError
from source_graphql import source
from source_graphql.config import SourceConfig
from tests.support.graphs import encode
from tests.support.programs import catalog, read, write

ANN = {"source": "Git", "uid": "ann", "name": "Ann"}


def override(expression):
    return {"jsonata_expression": expression, "jsonata_mode": "OVERRIDE"}


def test_an_expression_makes_any_number_of_rows_from_a_record(dst):
    expression = (
        "data.vcs_User[name != null].[{'org_Employee': {'uid': uid}}, {'org_Team': {'uid': name}}]"
    )
    nameless = ANN | {"uid": "bob", "name": None}
    write(dst, {"vcs_User": ANN}, {"vcs_User": nameless}, **override(expression))
    assert {model: [row["uid"] for row in rows] for model, rows in dst.dump().items()} == {
        "org_Employee": ["ann"],
        "org_Team": ["Ann"],
    }


def test_every_digit_and_null_passes_through(src, dst):
    fine = Decimal("123456789012345678.123456")
    key = {"takenAt": "2024-01-01T00:00:00.000001Z", "probe": None, "lat": Decimal("0.1")}
    values = {"serial": 384622082018771969, "amount": fine, "raw": {"a": [fine, None, [], {}]}}
    src.insert("lab_Reading", key | values)
    write(dst, *read(src).messages, **override("data ~> |lab_Reading|{'amount': amount}|"))
    assert dst.dump() == src.dump()
    assert dst.column("lab_Reading", "amount") == [fine]


def test_nothing_null_false_and_an_empty_list_leave_the_record_out(dst):
    for nothing in ("missing", "null", "false", "[]"):
        expression = f"data.vcs_User.uid = 'ann' ? data : {nothing}"
        write(dst, {"vcs_User": ANN}, {"vcs_User": ANN | {"uid": "bob"}}, **override(expression))
    assert dst.column("vcs_User", "uid") == ["ann"]


def test_a_result_that_is_no_row_stops_the_run(dst):
    for expression, reason in {
        "{'vcs_User': data.vcs_user}": "its keys are none",
        "data.vcs_User": "its keys are source, uid, name",
        "data.vcs_User.name": "found text",
        "{'vcs_User': 1}": "must hold an object",
        "{'vcs_User__Delete': {}}": "is not an operation",
        "{'vcs_Usr': data.vcs_User}": "Did you mean vcs_User",
        "$error('Not ' & data.vcs_User.name)": '"uid":"ann".* Not Ann',
    }.items():
        with pytest.raises(GraphferryError, match=reason):
            write(dst, {"vcs_User": ANN}, **override(expression))
    assert dst.dump() == {}


def test_no_source_is_invented(dst):
    with pytest.raises(GraphferryError, match="Field source: it is missing"):
        write(dst, {"vcs_User": ANN}, **override("{'vcs_User': {'uid': 'ann'}}"))
    write(dst, {"vcs_User": ANN}, **override("{'vcs_User': {'uid': 'ann', 'source': null}}"))
    write(dst, {"vcs_User": ANN | {"source": ""}})
    assert dst.column("vcs_User", "source") == ["", None]


def test_fallback_converts_other_streams(dst):
    expression = "{'org_Team': {'uid': data.code, 'name': stream}}"
    write(dst, {"code": "t1"}, stream="hr__sheets__teams", jsonata_expression=expression)
    assert dst.rows("org_Team", "uid name origin") == [
        {"uid": "t1", "name": "hr__sheets__teams", "origin": "hr"}
    ]


def test_settings_that_could_not_work_are_refused_before_any_write(dst):
    for settings, reason in [
        ({"jsonata_expression": "data"}, "would never apply"),
        ({"stream": "teams"}, "does not hold graph rows"),
        (override(" "), "is empty"),
        (override("data.("), "line 1, column 6"),
        (override("data") | {"jsonata_destination_models": ["vcs_Usr"]}, "Did you mean vcs_User"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            write(dst, {"vcs_User": ANN}, **settings)
    assert dst.dump() == {}


@pytest.mark.parametrize("models", [["*"], ["org_Team"]])
def test_destination_models_do_not_restrict_the_output(dst, models):
    write(dst, {"vcs_User": ANN}, jsonata_destination_models=models, **override("data"))
    assert dst.column("vcs_User", "name") == ["Ann"]


def test_in_one_graph_each_row_is_transformed_once(src):
    src.insert_many("org_Team", [{"uid": f"t{n}"} for n in range(8)])
    reading = SourceConfig.parse(src.endpoint | {"result_model": "Flat", "page_size": 1})
    # The source is a generator, so it would see each row that was written before its next page.
    messages = (message for page in source.read(reading, catalog(), None) for message in page)
    edition = src.endpoint | {"cloud_graphql_upsert_batch_size": 1}
    expression = override("{'org_Team': {'uid': data.org_Team.uid & '+'}}")
    writing = DestinationConfig.parse({"edition_configs": edition, "jobs": 1} | expression)
    destination.write_messages(
        writing, catalog(), enumerate(map(encode, messages)), Output(io.BytesIO())
    )
    assert src.column("org_Team", "uid") == [f"t{n}{end}" for n in range(8) for end in ("", "+")]
