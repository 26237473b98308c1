"""An API goes through the whole pipeline, as any other source does."""

import base64
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import graphferry
from graphferry.runner.state.file import read_saved
from tests.support import programs
from tests.support.blog_api import NODE, POSTS, posts, row

pytestmark = pytest.mark.slow
AUTHORS = "authors(first: Int, after: String): AuthorConnection"
PRICE = "0.12345678901234567890123456789"


@pytest.fixture
def api(blog):
    ann, bob, unlisted = (row("Author", n, name=f"Name {n}") for n in range(3))
    ann["mentor"], bob["mentor"] = {"id": bob["id"]}, {"id": ann["id"]}
    rows = posts(3, comments=3)
    rows[0] |= {"author": ann, "price": Decimal(PRICE)}
    rows[1] |= {"author": unlisted}
    return blog(
        f"{POSTS} {AUTHORS} {NODE} places: [Address]",
        {"posts": rows, "authors": [ann, bob], "places": []},
    )


def column(model, name):
    with closing(sqlite3.connect("api.db")) as db:
        return [value for (value,) in db.execute(f'select {name} from "{model}" order by "id~2"')]


def written(name, text):
    Path(name).write_text(text)
    return name


def test_a_whole_api_is_copied_in_buckets_compared_and_mirrored(api):
    for bucket in (1, 2):
        graphferry.copy(api.address, "api.db", src_config={"bucket_id": bucket, "bucket_total": 2})
    assert column("Post", "price") == [PRICE, None, None]
    assert column("Post", "author_id") == ["Author:0000", "Author:0002", None]
    assert column("Author", "mentor_id") == ["Author:0001", "Author:0000"]
    api.data["posts"].pop()
    api.data["posts"][0]["comments"].pop()
    found = graphferry.diff(api.address, "api.db")
    assert (found.missing, found.different, found.extra) == (0, 1, 1)
    graphferry.copy(api.address, "api.db", mirror=True, verify=True, state="state.json")
    assert column("Post", "title") == ["t0", "t1"]


@pytest.mark.parametrize("mirror", [False, True])
def test_after_a_failure_a_mirror_reads_all_and_a_copy_knows_that_it_skipped(api, mirror):
    options = {"state": "state.json", "mirror": mirror, "src_config": {"page_size": 2}}
    api.before = lambda request: "after:" in request["query"] and {"errors": [{"message": "No"}]}
    with pytest.raises(graphferry.GraphferryError, match="Could not read Post"):
        graphferry.copy(api.address, "api.db", **options)
    api.before, between = lambda _: None, datetime.now(UTC)
    api.data["authors"][0]["name"] = "New"
    graphferry.copy(api.address, "api.db", **options)
    assert column("Post", "title") == ["t0", "t1", "t2"]
    assert column("Author", "name") == ["New" if mirror else "Name 0", "Name 1"]
    assert (read_saved(Path("state.json")).freshness.models["Author"] > between) == mirror


def test_two_queries_share_a_file_and_keep_their_lists_whole(api):
    query = "query($n: Int) { posts { nodes { title comments(first: $n) { nodes { text } } } } }"
    flags = "--query", written("a.graphql", query), "--variables", '{"n": 2}', "--verify"
    programs.graphferry("copy", api.address, "api.db", *flags, env={"SRC_API_KEY": "a-token"})
    assert api.headers["authorization"] == "Bearer a-token"
    other = written("b.graphql", "{ authors { nodes { name } } }")
    programs.graphferry("copy", api.address, "api.db", "--query", other, "--verify")
    assert "authorization" not in api.headers  # Though FAROS_API_KEY is set.
    assert [*map(json.loads, column("Post", "comments"))] == [{"nodes": [{"text": "c"}] * 3}] * 3
    assert column("Author", "name") == ["Name 0", "Name 1"]


def test_masks_and_transforms_apply(api):
    mask = written("mask.yaml", "Author: {name: hash, id: hash}\nPost: {title: keep}")
    graphferry.copy(api.address, "api.db", mask=mask, mask_key="k" * 32, verify=True)
    assert not {"Name 0", "Name 1"} & set(column("Author", "name"))
    assert column("Post", "author_id")[0] in set(column("Author", '"id~2"')) - {"Author:0000"}
    Path("api.db").unlink()
    transform = written(
        "t.jsonata", '{"Post": {"id": data.Post.id, "title": $uppercase(data.Post.title)}}'
    )
    graphferry.copy(api.address, "api.db", models="Post", transform=transform, verify=True)
    assert column("Post", "title") == ["T0", "T1", "T2"]


def test_inspect_and_suggest_mask_see_the_models_that_a_copy_would(api):
    api.data["places"] = [{"city": "Oslo"}]
    keyed = {"model_keys": {"Address": "city"}}
    assert graphferry.inspect(api.address, src_config=keyed).models["Address"].key == ["city"]
    query = {"query": "{ authors { nodes { fullName: name } } }"}
    assert "fullName" in graphferry.suggest_mask(api.address, src_config=query)
    with pytest.raises(graphferry.ConfigError, match="Source config: there is no key subset"):
        graphferry.inspect(api.address, src_config=keyed | {"subset": "Post: {}"})


def test_rows_without_a_key_are_refused_before_a_file_is_made(api):
    query = written("q.graphql", "{ places { city } }")
    with pytest.raises(graphferry.ConfigError, match=r"--src\.model_keys\.Address"):
        graphferry.copy(api.address, "api.db", query=query)
    assert not Path("api.db").exists()


@pytest.mark.parametrize("form", ['["authors","{}"]', "Author:{}"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_node_id_never_spells_a_masked_key(blog, form, dry_run):
    node_id = base64.b64encode(form.format("ann.lee").encode()).decode()
    ann = row("Author", 1, id=node_id, name="ann.lee")
    api = blog(
        f"{POSTS} {AUTHORS} {NODE}", {"authors": [ann], "posts": [row("Post", 1, author=ann)]}
    )
    options = {"mask": written("mask.yaml", "Author: {name: hash}"), "mask_key": "k" * 32}
    with pytest.raises(
        graphferry.GraphferryError, match=r"Author\.id holds the value of Author\.name"
    ):
        graphferry.copy(api.address, "api.db", dry_run=dry_run, **options)
    if not dry_run:
        written("mask.yaml", "Author: {name: hash, id: hash}")
        graphferry.copy(api.address, "api.db", **options)
        assert column("Post", "author_id") == column("Author", '"id~2"')
        assert not any(node_id.encode() in path.read_bytes() for path in Path().glob("api*"))
