from pathlib import Path

import pytest

from graph_core.errors import ConfigError
from graphferry.imports import ImportFailedError, load_job
from tests.support.pet_service import ADD, DELETE, UPLOAD, save, save_pets, task

WRAPPED = "mutation addPets($in: PetList!) {\n  addList(input: $in) { count }\n}"
INLINE = "mutation { add(pets: ${resource_list}, key: ${apiKey}) { count } } # ${other}"


def test_a_gql_bot_job_runs_unchanged_and_batches_never_span_files(pets):
    save_pets("seed/data/a.yaml", "a", "b", "c")
    save_pets("seed/data/b.yaml", "d")
    keys = {"operation": "sync", "src": "/data", "prefix": "x", "metaData": {"a": 1}}
    summary = pets.load(
        task(mutation=WRAPPED, queryVariables="items", batchSize=2, **keys),
        job={"base": "seed", "options": {"concurrency": 1, "processor": None, "base": "other"}},
    )
    assert [r.variables for r in pets.mutations] == [
        {"in": {"items": [{"name": name} for name in names]}} for names in ("ab", "c", "d")
    ]
    assert pets.mutations[0].headers["origin"] == pets.url
    assert pets.events.values == [0, 0, 50, 100, 100]
    assert "options.base is ignored" in pets.events.warnings[0]
    assert pets.events.summaries == [summary]
    assert (summary.sent_records, summary.sent_batches) == (4, 3)


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({}, "1234"),
        ({"filter": "add*.yaml"}, "134"),
        ({"filter": "add*.yaml", "depth": 1}, "13"),
        ({"filter": ["*.{yaml,yml}", "!add1*"]}, "234"),
    ],
)
def test_filter_and_depth_choose_the_files(pets, keys, names):
    for number, path in enumerate(["add1.yaml", "b.yml", "x/add.yaml", "x/y/add.yaml"], 1):
        save_pets(f"data/{path}", number)
    save("data/.DS_Store", b"\0")
    Path("data/x/loop").symlink_to("..")
    pets.load(task(**keys))
    assert pets.names == list(names)


@pytest.mark.parametrize(("advised", "names"), [("B.YAML", "ba"), ("!B.YAML", "a")])
def test_a_file_that_differs_in_letter_case_must_be_chosen_or_left_out(pets, advised, names):
    save_pets("data/a.yaml", "a")
    save_pets("data/B.YAML", "b")
    with pytest.raises(ConfigError, match=f'another letter case.*add "{advised}"'):
        pets.load(task(filter="*.yaml"))
    pets.load(task(filter=["*.yaml", advised]))
    assert pets.names == list(names)


@pytest.mark.parametrize(
    ("descriptor", "said"),
    [
        ("resource_list: [{name: a}]\nyaml_file_paths: [b.yaml]", "line 2: yaml_file_paths would"),
        ("resource_list: []\nupload_file_paths: b.yaml", "line 2: upload_file_paths would"),
        ("resource_list: [{name: a}]\nresources: [{name: b}]", "line 2: resources would"),
        ("yaml_file_paths: [b.yaml]", "b.yaml, line 2: more would"),
        ("yaml_file_paths: [c.yaml]", "c.yaml, line 2: one would"),
    ],
)
def test_records_that_a_descriptor_would_pass_over_stop_the_job(pets, descriptor, said):
    save("data/a.yaml", descriptor)
    save("b.yaml", "pets: [{name: b}]\nmore: [{name: c}]")
    save("c.yaml", "pets: [{name: b}]\none: {name: c}")
    with pytest.raises(ImportFailedError, match=f"{said} not be sent"):
        pets.load()
    assert pets.mutations == []


def test_a_descriptor_may_hold_notes_anchors_and_empty_keys(pets):
    extras = "note: hi\nusual: &usual {age: 2}\nyaml_file_paths: []\nupload_file_paths:\n"
    save("data/a.yaml", extras + "resource_list: [{name: a, <<: *usual}]")
    pets.load()
    assert pets.pets == [{"name": "a", "age": 2}]


@pytest.mark.parametrize("call", ["add(pets: [])", "addPresets", "addDropdown"])
def test_a_mutation_with_no_place_for_the_records_is_refused(pets, call):
    save_pets("data/a.yaml", "a")
    with pytest.raises(ConfigError, match=r"no variable for the records of data/a\.yaml"):
        pets.load(task(mutation=f"mutation {{ {call} {{ count }} }}"), check=False)
    assert pets.mutations == []


def test_a_delete_may_name_a_file_and_any_mutation_an_empty_list(pets):
    save_pets("data/a.yaml", "a")
    save("none/a.yaml", "resource_list: []")
    fixed = 'mutation { add(pets: {name: "fixed"}) { count } }'
    pets.load(task(), task(mutation=DELETE), task(src="none", mutation=fixed))
    assert pets.names == ["fixed"]


def test_an_ignored_base_that_leads_to_other_files_is_refused(pets):
    save_pets("data/a.yaml", "read")
    save_pets("seed/data/a.yaml", "meant")
    with pytest.raises(ConfigError, match="the files in seed/data/ would not be sent"):
        pets.load(job={"options": {"base": "seed"}})


def test_the_inline_style_takes_enums_and_the_key(pets):
    save("data/a.yaml", "{name: Tom, kind: CAT, notes: {odd key: 1}}")
    pets.load(task(mutation=INLINE), connection={"api_key": 'se"cret'})
    assert pets.pets == [{"name": "Tom", "kind": "CAT", "notes": {"odd key": 1}}]
    assert pets.keys == ['se"cret']
    assert "cret" not in str(pets.mutations[0].headers)


def test_without_a_schema_the_inline_style_sends_literals(pets):
    pets.tells_schema = False
    save("data/a.yaml", "{name: Tom, weight: 1.50, tame: true, tags: [a], friend: ~}")
    assert not pets.load(task(mutation=INLINE)).is_checked
    assert pets.pets == [
        {"name": "Tom", "weight": 1.5, "tame": True, "tags": ["a"], "friend": None}
    ]
    assert "does not allow introspection" in pets.events.warnings[0]
    save("data/a.yaml", "{name: Tom, notes: {'a: 1}) #': 1}}")
    with pytest.raises(ImportFailedError, match=r"line 1: the key .* cannot be written inline"):
        pets.load(task(mutation=INLINE))


def test_a_placeholder_inside_a_custom_scalar_is_a_literal(pets):
    save_pets("data/a.yaml", "a")
    mutation = 'mutation { add(pets: {name: "x", notes: {all: ${resource_list}}}) { count } }'
    pets.load(task(mutation=mutation))
    assert pets.pets == [{"name": "x", "notes": {"all": [{"name": "a"}]}}]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"filter": "pet.yaml"}, "No file in data/ matches pet.yaml. Did you mean pets.yaml?"),
        ({"src": "absent"}, "There is no folder absent"),
        ({"src": None}, "names no files"),
        ({"filters": "x"}, "job.json: tasks.1: there is no key filters. Did you mean filter?"),
        ({"batchsize": 1}, "Did you mean batchSize?"),
        ({"operation": "async"}, "tasks.1.operation"),
        ({"after": "wipes"}, "no task above it has that name. Did you mean wipe?"),
        ({"mutation": None}, "Neither the task nor data/pets.yaml has a mutation"),
        ({"mutation": "mutation {\n nope }"}, "line 2, column 2: Cannot query field 'nope'"),
        ({"mutation": "mutation {"}, "Syntax Error"),
        ({"mutation": WRAPPED, "queryVariables": "item"}, "Did you mean items?"),
        ({"mutation": INLINE.replace("_list", "List")}, "no placeholder ${resourceList}"),
        ({"mutation": INLINE.replace("${apiKey}", '"${apiKey}"')}, "is inside a string"),
        ({"mutation": ADD.replace("!)", "!, $key: String!)")}, "$key needs a default"),
    ],
)
def test_a_fault_in_a_later_task_stops_the_delete_before_it(pets, keys, said):
    save_pets("data/pets.yaml", "a")
    with pytest.raises(ConfigError) as raised:
        pets.load({"name": "wipe", "mutation": DELETE}, task(**keys), ignore_errors=True)
    assert said in str(raised.value)
    assert pets.mutations == []


def test_a_dry_run_counts_and_sends_nothing(pets):
    save_pets("data/a.yaml", *"abc")
    summary = pets.load(task(batchSize=2), dry_run=True, resume=Path("resume"))
    assert (summary.records, summary.batches, summary.is_checked) == (3, 2, True)
    assert pets.mutations == []
    assert not Path("resume").exists()


def test_a_yaml_job_equals_its_json(pets):
    save(
        "job.yml", f"tasks:\r\n- name: pets\r\n  src: data\r\n  mutation: '{ADD}'".encode("utf-16")
    )
    assert load_job("job.yml") == load_job(pets.job())


def test_descriptors_hold_records_or_name_files(pets):
    own = f"mutation: '{WRAPPED}'\nqueryVariables: items\n".replace("\n ", " ").replace("\n}", "}")
    save("data/1.yaml", own + "resource_list: [{name: a}]")
    save("data/2.yaml", own + "yaml_file_paths: [b.yaml, c.yaml]")
    save("b.yaml", "pets: [{name: b}]\nowners: []\nversion: 2")
    save("c.yaml", "more:\n- name: c\n- name: d")
    pets.load(task(mutation=None))
    assert pets.names == list("abcd")


def test_the_tasks_mutation_wins_over_a_descriptors(pets):
    save("data/1.yaml", f"mutation: '{DELETE}'\nresource_list: [{{name: a}}]")
    pets.load()
    assert pets.names == ["a"]


def test_uploads_arrive_whole_and_their_status_is_checked(pets):
    files = {"é 1.bin": bytes(range(256)) * 9, "empty.txt": b""}
    for name, content in files.items():
        save(name, content)
    save("data/a.json", '{"upload_file_paths": ["é 1.bin", "empty.txt"]}')
    with pytest.raises(ImportFailedError, match=r"empty\.txt.*upload has code 400 \(empty file\)"):
        pets.load(task(mutation=UPLOAD))
    assert pets.files == files
