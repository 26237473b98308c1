import pytest

from graphferry.imports import Fate, ImportFailedError
from tests.support.pet_service import save, save_pets, task
from tests.support.proxy import Reply


def load_with_reply(pets, result, selection="count", **options):
    pets.on("^mutation", Reply(body={"data": {"add": result}}))
    mutation = f"mutation ($pets: [Pet!]!) {{ add(pets: $pets) {{ {selection} }} }}"
    return pets.load(task(mutation=mutation), check=False, **options)


@pytest.mark.parametrize(
    ("result", "said"),
    [
        ({"error": {"code": 403, "message": "no"}}, 'add.error is {"code":403,"message":"no"}'),
        ({"error": {"code": ["403"], "message": []}}, "add.error is"),
        ({"error": {"__typename": "Denied"}}, "add.error is"),
        ({"error": "denied"}, 'add.error is "denied"'),
        ({"errors": [{"message": "no"}]}, "add.errors is"),
        ({"errors": 2}, "add.errors is 2"),
        ({"userErrors": [{"field": None}]}, "add.userErrors is"),
        ({"items": [{}, {"user_errors": ["no"]}]}, "add.items.1.user_errors is"),
        ({"problems": ["no"]}, "add.problems is"),
        ({"success": False}, "add.success is false"),
    ],
)
def test_a_failure_inside_the_data_fails_the_batch(pets, result, said):
    save_pets("data/a.yaml", "a")
    with pytest.raises(ImportFailedError) as raised:
        load_with_reply(pets, result, "problems: userErrors")
    assert said in str(raised.value)
    assert pets.events.failures[0].fate == Fate.UNKNOWN


@pytest.mark.parametrize(
    "result",
    [
        {"error": None, "errors": [], "userErrors": [None], "ok": True, "success": None},
        {"error": {"__typename": "Error", "code": [], "message": None}},
        {"error": {"code": 200, "message": "success"}},
        {"error": "", "errors": 0},
        {"returning": [{"notes": {"ok": False, "errors": [{"line": 1}]}, "error": "disk full"}]},
    ],
)
def test_an_empty_report_or_a_records_own_value_is_no_failure(pets, result):
    save("data/a.yaml", "name: a\nerror: disk full\nnotes: {errors: [{line: 1}], ok: false}")
    assert load_with_reply(pets, result).sent_records == 1


def test_a_record_with_a_field_of_that_name_does_not_hide_a_failure(pets):
    save("data/a.yaml", "name: a\nerror: disk full")
    with pytest.raises(ImportFailedError, match="denied"):
        load_with_reply(pets, {"error": "denied"})


def test_the_job_can_name_the_fields(pets):
    save_pets("data/a.yaml", "a")
    job = {"options": {"failureFields": ["rejected*"]}}
    assert load_with_reply(pets, {"error": "NONE"}, job=job).sent_records == 1
    pets.clear()
    with pytest.raises(ImportFailedError, match=r"add\.rejectedRows is 1"):
        load_with_reply(pets, {"rejectedRows": 1}, job=job)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("register(pets: $pets) { count }", "register.userErrors is .*a bad name"),
        ("adopt(pets: $pets) { ... on Added { count } }", "adopt is a NameTakenError"),
    ],
)
def test_a_failure_that_the_mutation_does_not_select_is_asked_for(pets, call, said):
    save_pets("data/a.yaml", "a", "bad")
    with pytest.raises(ImportFailedError, match=f"document 2 .*{said}"):
        pets.load(task(mutation=f"mutation ($pets: [Pet!]!) {{ {call} }}", batchSize=1))
    assert pets.names == ["a"]
