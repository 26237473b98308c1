import json
import random
from decimal import Decimal

import pytest

from graphferry.imports import ImportFailedError
from tests.support.pet_service import ADD_ANY, save, save_pets, task

CLEAN = "name: Zoë\nnotes: |\n  one\n  two\n---\nname: Rex\ntags: [a, b]\n"


def test_plain_scalars_follow_yaml_1_2_and_keep_every_digit(pets):
    save(
        "data/a.yaml",
        "[no, NO, on, 12:30, 2024-01-31, 2024-01-31T09:30:00.123456789+02:00, 007, 1_000, '1',"
        " !!str 1, True, ~, 0x1F, 0o17, +1, .5, 1e3, 0.12345678901234567890123,"
        " 12345678901234567890123]",
    )
    pets.load(task(mutation=ADD_ANY))
    texts = ["no", "NO", "on", "12:30", "2024-01-31", "2024-01-31T09:30:00.123456789+02:00"]
    numbers = [31, 15, 1, Decimal("0.5"), 1000, Decimal("0.12345678901234567890123")]
    assert pets.mutations[0].variables["values"] == [
        [*texts, "007", "1_000", "1", "1", True, None, *numbers, 12345678901234567890123]
    ]


def test_the_field_decides_what_a_plain_scalar_is(pets):
    save("data/a.yaml", "{name: 1.10, age: 007, weight: 2, tame: FALSE, tags: [true, 1e5]}")
    pets.load()
    assert pets.pets == [
        {"name": "1.10", "age": 7, "weight": 2, "tame": False, "tags": ["true", "1e5"]}
    ]


def test_anchors_and_merges_are_worked_out(pets):
    save("data/a.yaml", "friend: &f {name: Rex, age: 2}\n<<: *f\nname: Tom\n")
    pets.load()
    assert pets.pets == [{"name": "Tom", "age": 2, "friend": {"name": "Rex", "age": 2}}]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        f"%YAML 1.2\n---\n{CLEAN}...\n",
        f"# pets\n\n---\n---\n{CLEAN}---\n# none\n---\n\n",
        b"---\n".join(part.encode("utf-8-sig") for part in CLEAN.split("---\n")),
    ],
)
def test_files_as_people_save_them_give_the_same_request(pets, saved):
    for text in (CLEAN, saved):
        save("data/a.yaml", text)
        pets.load()
    clean, other = pets.mutations
    assert other.body == clean.body


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name: a\nagee: 1", "line 4: Pet has no field agee. Did you mean age?"),
        ("age: 1", "line 3: the record lacks name"),
        ("name:", "line 3: name cannot be null"),
        ("name: a\nfriend:\n  name: b\n  age: 1.5", "line 6: age must be a whole number"),
        ("name: a\nage: 2147483648", "line 4: age must be a whole number of 32 bits"),
        ("name: a\nage: '1'", "not in quotes"),
        ("name: a\ntame: yes", "line 4: tame must be true or false"),
        ("name: a\nkind: cat", "line 4: kind must be one of CAT, DOG"),
        ("name: a\nname: b", "line 4: name is given twice. Is a `---` missing"),
        ("- name: a", "Make each item a document"),
        ("name: a\nnotes: .inf", "line 4: JSON has no .inf"),
        ("name: !env A", "line 3: !env is a YAML tag"),
        ("name: a\nfriend:\n\tname: b", "Indent with spaces"),
        ("name: 'a", "not valid YAML"),
        ("name: a\x07", "line 3: YAML takes this character only as an escape"),
        ("name: a\nnotes: &a [*a]", "nested more than 100 levels"),
        ("notes: " + "[" * 200 + "]" * 200, "nested more than 100 levels"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_record_in_the_last_file_stops_the_first_request(pets, text, said):
    save_pets("data/a.yaml", "Tom")
    save("data/b.yaml", f"name: Rex\n---\n{text}\n")
    with pytest.raises(ImportFailedError, match=r"data/b\.yaml") as raised:
        pets.load(task(batchSize=1))
    assert said in str(raised.value)
    assert pets.mutations == []


@pytest.mark.parametrize(
    ("content", "said"), [(b"# none\n---\n", "no documents"), (b"name: Zo\xeb\n", "as UTF-8")]
)
def test_an_unreadable_file_is_named(pets, content, said):
    save("data/a.yaml", content)
    with pytest.raises(ImportFailedError, match=rf"data/a\.yaml.*{said}"):
        pets.load()


def test_aliases_cannot_multiply_without_end(pets, monkeypatch):
    monkeypatch.setattr("graphferry.imports.read.typed_values.MAX_VALUES", 1000)
    levels = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(40)]
    save("data/a.yaml", "\n".join(["a0: &a0 [x]", *levels]))
    with pytest.raises(ImportFailedError, match="with its aliases, it holds more than"):
        pets.load(task(mutation=ADD_ANY))


@pytest.mark.parametrize("seed", range(6))
def test_any_text_arrives_as_it_is_in_either_style(pets, seed):
    chance = random.Random(seed)
    pieces = [*'"\\\n\t #:{}é😀\x85\u2028', '"a":', "${apiKey}", '"""', "\\ud83d", "---"]
    records = [{"name": "".join(chance.choices(pieces, k=8))} for _ in range(30)]
    save("data/a.json", json.dumps({"resource_list": records}, ensure_ascii=seed < 3, indent="\t"))
    pets.tells_schema = seed % 2
    inline = "mutation { add(pets: ${resource_list}) { count } }"
    pets.load(task(mutation=inline, batchSize=chance.randint(5, 31)))
    assert pets.pets == records
