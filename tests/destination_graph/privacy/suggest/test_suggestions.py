import random
import string
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

import graphferry
from graph_core.model.schema import Field, Model
from tests.support.programs import graphferry as command
from tests.support.programs import write
from tests.support.schema import model, schema_of

SECRET = "a-long-random-mask-key"
ANN = {"source": "Git", "uid": "annlee", "name": "Ann Lee", "email": "a.lee@corp.test"}


def suggested(graph, **options):
    text = graphferry.suggest_mask(graph.address, api_key=graph.key, **options)
    return text, yaml.safe_load(text)


def plain(new_graph, rows, **types):
    fields = {name: Field(name, kind) for name, kind in ({"id": "Int"} | types).items()}
    graph = new_graph(schema_of(Model("t", ("id",), fields, is_plain=True)))
    write(graph, *({"t": {"id": n} | row} for n, row in enumerate(rows)))
    return graph


@pytest.mark.slow
def test_the_demo_is_copied_strictly_with_no_person_left():
    graphferry.create_sample("production.db")
    Path("mask.yaml").write_text(command("suggest-mask", "production.db").stdout)
    assert "number" not in yaml.safe_load(Path("mask.yaml").read_text())["vcs_PullRequest"]
    options = {"mask": "mask.yaml", "mask_strict": True, "mask_key": SECRET, "verify": True}
    assert graphferry.copy("production.db", "masked.db", **options).totals.written == 2545
    before, after = (Path(name).read_bytes() for name in ("production.db", "masked.db"))
    personal = [b"Developer", b"@example.com", *(b"dev%d" % n for n in range(41))]
    assert [word for word in personal if word in before] == personal
    assert [word for word in personal if word in after + Path("mask.yaml").read_bytes()] == []


def test_a_login_is_found_inside_a_url_a_key_and_a_category(src):
    src.insert("vcs_User", ANN | {"htmlUrl": "https://git.test/AnnLee"})
    src.insert(
        "vcs_Repository", {"name": "annleedotfiles", "organization": None, "topics": ["api"]}
    )
    pulls = ({"number": n, "repository": None, "labels": ["bug", "ask-annlee"]} for n in range(9))
    write(src, *({"vcs_PullRequest": pull} for pull in pulls))
    text, mask = suggested(src)
    assert mask == {
        "vcs_PullRequest": {"labels": "hash"},
        "vcs_Repository": {"name": "hash", "topics": "keep"},
        "vcs_User": {
            "source": "keep",
            "uid": "hash",
            "name": "name",
            "email": "email",
            "htmlUrl": "hash",
        },
    }
    assert text.count("# holds values of vcs_User.") == 3
    assert "annlee" not in text.lower()


def test_what_only_rows_past_the_sample_hold_is_masked(new_graph):
    rows = [{"status": "open", "kind": "bug", "late": None, "empty": None}] * 30
    rows.append(
        {"status": "ann@corp.test", "kind": "chore", "late": "+1 415 555 0134", "empty": None}
    )
    graph = plain(new_graph, rows, **dict.fromkeys(rows[0], "String"))
    assert suggested(graph, rows=5)[1] == {"t": {"status": "hash", "kind": "keep", "late": "phone"}}


def test_the_names_of_a_maps_members_are_neither_shown_nor_copied(new_graph):
    rng = random.Random(1)
    logins = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(5)]
    names = [*logins, "ann@corp.test", "Mark", "4155550134", "山田", "a: b\n#"]
    row = {f"j{n}": {"count": 1, "votes": [{name: True}]} for n, name in enumerate(names)}
    source = plain(new_graph, [row] * 3, **dict.fromkeys(row, "jsonb"))
    target = plain(new_graph, [], **dict.fromkeys(row, "jsonb"))
    text, _ = suggested(source)
    write(target, {"t": row | {"id": 1}}, mask=text, mask_key=SECRET, mask_strict=True)
    assert [name for name in names if name in text + str(target.rows("t", " ".join(row)))] == []
    assert target.column("t", "j0")[0]["count"] == 1


@pytest.mark.parametrize(
    ("name", "kind", "value", "mask"),
    [
        ("Telefonnummer", "String", "x", "phone"),
        ("phone_type", "String", "mobile", "keep"),
        ("phone", "bigint", 4155550134, "scramble"),
        ("phone_count", "Int", 2, None),
        ("sizeInBytes", "bigint", 4155550134, None),
        ("latitude", "float8", 52, {"constant": 1}),
        ("gender", "String", "other", "hash"),
        ("date_of_birth", "String", "1984-05-06", "shift"),
        ("date_of_birth", "String", "6 May 1984", "hash"),
        ("c1", "String", "8cb2237d0679ca88db6464eac60da96345513964", "hash"),
        ("sha", "String", "8cb2237d0679ca88db6464eac60da96345513964", "keep"),
        ("c1", "String", "Young", "word"),
        ("c1", "String", "10.0.0.1", "hash"),
        ("owner", "String", "admin", "hash"),
        ("provider", "String", "Dr. Smith", "hash"),
        ("order_id", "String", "0b7e6f0a-3c1d-4e5f-8a9b-0c1d2e3f4a5b", "keep"),
        ("reset_token", "String", "0b7e6f0a-3c1d-4e5f-8a9b-0c1d2e3f4a5b", "hash"),
        ("birth_year", "Int", 1984, {"constant": 1970}),
        ("channel", "String", "Иван Петров", "hash"),
        ("no", "String", "pending", "keep"),
        ("category", "String", "jdoe", "hash"),
        ("category", "String", "user123", "hash"),
        ("category", "String", "mark.brown", "hash"),
        ("category", "String", "Documentary", "keep"),
        ("locale", "String", "en-US", "keep"),
        ("tag", "String", "Ask JDoe", "hash"),
        ("personalnummer", "Int", 48213, "scramble"),
        ("insurance", "bigint", 123456789, "scramble"),
        ("c1", "Int", 55501345, "scramble"),
        ("c1", "Int", 12, None),
        ("c1", "float8", Decimal("52.520008"), {"constant": 1}),
        ("Milliseconds", "Int", 343719, None),
    ],
)
def test_a_field_is_judged_by_its_name_and_its_values(new_graph, name, kind, value, mask):
    graph = plain(new_graph, [{name: value, "status": "open"}] * 6, status="String", **{name: kind})
    assert suggested(graph)[1]["t"].get(name) == mask


def test_one_login_in_a_table_of_tags_masks_them_all(new_graph):
    graph = new_graph(schema_of(*(model(it, "name", name="String") for it in ("tag", "topic"))))
    graph.insert("tag", *({"name": name} for name in ("bug", "help wanted", "docs", "jdoe")))
    graph.insert("topic", *({"name": name} for name in ("open question", "chore")))
    assert suggested(graph)[1] == {"tag": {"name": "hash"}, "topic": {"name": "keep"}}


def test_lists_that_were_not_all_read_are_masked(src):
    pulls = ({"number": n, "repository": None, "labels": ["bug"]} for n in range(9))
    write(src, *({"vcs_PullRequest": pull} for pull in pulls))
    masks = [suggested(src, rows=rows)[1]["vcs_PullRequest"]["labels"] for rows in (10, 8)]
    assert masks == ["keep", "hash"]


def test_a_key_that_may_be_a_phone_number_is_masked_and_a_serial_one_is_not(new_graph):
    fields = {"nr": Field("nr", "bigint")}
    graph = new_graph(schema_of(*(Model(name, ("nr",), fields, is_plain=True) for name in "ab")))
    write(graph, {"a": {"nr": 4155550134}}, {"b": {"nr": 48213}})
    assert suggested(graph)[1] == {"a": {"nr": "scramble"}}


def test_a_persons_sex_is_no_harmless_category(new_graph):
    graph = plain(
        new_graph, [{"c1": "M", "c2": "Y"}, {"c1": "F", "c2": "N"}] * 5, c1="String", c2="String"
    )
    assert suggested(graph)[1] == {"t": {"c1": "hash", "c2": "keep"}}


def test_what_no_mask_can_hide_is_said(new_graph, caplog):
    graph = new_graph(schema_of(model("visit", "birthday", birthday="timestamptz", email="String")))
    graph.insert(
        "visit",
        {"birthday": "1984-05-06T00:00:00Z", "email": "annlee@corp.test"},
        origin="annlee-laptop",
    )
    text, _ = suggested(graph)
    assert "birthday: keep  # NOT MASKED" in text
    assert "visit.birthday is not masked" in caplog.text
    assert "The origins of visit hold a name or a login" in caplog.text


def test_an_empty_graph_has_nothing_to_mask(src):
    with pytest.raises(graphferry.GraphferryError, match="nothing to mask"):
        suggested(src)
