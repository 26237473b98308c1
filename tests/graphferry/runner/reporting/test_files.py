import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

import graphferry
from tests.support.graphs import KEY
from tests.support.pages import Page

KEYS = {"src_api_key": KEY, "dst_api_key": KEY}
MASK_KEY = "a-long-enough-key-for-a-test-of-masks"
PAGES = [Path("report.html"), Path("report.md")]
ANN = {"source": "Git", "uid": "ann", "email": "ann@real.example"}


@pytest.fixture
def filled(src):
    src.insert("vcs_User", ANN, ANN | {"uid": "bob", "email": "bob@real.example"})
    return src


@pytest.mark.parametrize(
    "path", [pytest.param(PAGES[0], marks=pytest.mark.slow), PAGES[1], Path("report.txt")], ids=str
)
def test_a_report_has_the_run_and_no_secret_or_value(filled, dst, path):
    Path("mask.yaml").write_text("vcs_User: {email: email, name: {constant: Hidden Name}}")
    Path("ann.yaml").write_text("vcs_User: {email: {_eq: ann@real.example}}")
    options = {"mask": "mask.yaml", "mask_key": MASK_KEY, "subset": "ann.yaml", "verify": True}
    config = {"page_size": 7, "headers": {"x-team": "blue-team"}}
    began = datetime.now(UTC).replace(microsecond=0)

    graphferry.copy(filled.address, dst.address, report=path, src_config=config, **options, **KEYS)

    text, digest = path.read_text(), hashlib.sha256(Path("ann.yaml").read_bytes()).hexdigest()
    assert [it for it in (KEY, MASK_KEY, "real.example", "Hidden", "blue-team") if it in text] == []
    if path not in PAGES:
        report = json.loads(text)
        assert began <= datetime.fromisoformat(report["started_at"]) <= datetime.now(UTC)
        assert report["masks"] == {"vcs_User.email": "email", "vcs_User.name": "constant"}
        assert (report["options"]["subset"], report["sha256"]["ann.yaml"]) == (["ann.yaml"], digest)
        return
    page = Page.of_file(path)
    assert page.texts[0].endswith("Copy succeeded")
    assert page.after("Source", 3) == [filled.address, "Destination", dst.address]
    assert page.after("vcs_User", 2) == ["1", "1"]
    assert page.after("vcs_User.email", 2) == ["email", "1"]
    assert page.after("--src.page_size") + page.after("--mask-key") == ["7", "(withheld)"]
    assert digest in page.texts
    assert "1 matching, 0 missing, 0 extra, 0 different" in text


@pytest.mark.parametrize("path", PAGES, ids=str)
def test_a_page_shows_where_graphs_differ_but_not_their_values(filled, dst, path):
    dst.insert("vcs_User", ANN | {"email": "old@real.example"})
    graphferry.diff(filled.address, dst.address, report=path, **KEYS)
    page = Page.of_file(path)
    assert page.texts[0].endswith("Diff found differences")
    assert page.after("vcs_User", 4) == ["0", "1", "0", "1"]
    assert page.after("vcs_User.email") == page.after("Exit code") == ["1"]
    assert "real.example" not in path.read_text()


def test_the_json_of_a_diff_has_all_that_it_prints(filled, cli, monkeypatch):
    monkeypatch.setenv("FAROS_API_KEY", KEY)
    printed = json.loads(cli("diff", *[filled.address] * 2, "--json", "--report", "r").stdout)
    saved = json.loads(Path("r").read_text())
    assert saved | printed == saved
    assert (saved["status"], saved["exit_code"], saved["source"]) == ("equal", 0, filled.address)


@pytest.mark.parametrize(("call", "code"), [(graphferry.copy, "1"), (graphferry.diff, "2")])
def test_a_run_that_cannot_connect_still_names_its_graphs(src, dst, call, code):
    with pytest.raises(graphferry.ConfigError, match="refused") as failure:
        call(src.address, dst.address, report="r.md", src_api_key="wrong-key", dst_api_key=KEY)
    page = Page.of_file(Path("r.md"))
    assert page.texts[0].endswith(" failed")
    assert page.texts[1].strip() == str(failure.value)
    assert page.after("Source") + page.after("Exit code") == [src.address, code]


@pytest.mark.parametrize("call", [graphferry.copy, graphferry.diff])
@pytest.mark.parametrize(
    "url", ["http://ann:hunter2@127.0.0.1:9/graphs/g", "http://127.0.0.1:9/graphs/g?key=hunter2"]
)
def test_a_run_that_cannot_be_planned_has_its_request_and_no_secret(call, url):
    with pytest.raises(graphferry.ConfigError, match="takes no user"):
        call(url, "new.db", report="r", models="vcs_User", src_config={"api_key": "hunter2"})
    report = json.loads(text := Path("r").read_text())
    assert report["source"] == "(withheld)"
    assert (report["destination"], report["options"]["models"]) == ("new.db", ["vcs_User"])
    assert "hunter2" not in text


@pytest.mark.parametrize("call", [graphferry.copy, graphferry.diff])
def test_the_page_of_an_earlier_success_is_replaced_before_the_first_request(src, proxy_to, call):
    proxy, seen = proxy_to(src), []
    Path("r.html").write_text("succeeded")
    proxy.on("", lambda _: seen.append(Page.of_file(Path("r.html"))))
    with pytest.raises(graphferry.ServerError):
        call(proxy.graph.address, "new.db", report="r.html", src_config={"max_retries": 0}, **KEYS)
    assert seen[0].texts[0].endswith(" has not finished")
    assert seen[0].after("Source") == [proxy.graph.address]
    assert not {"Ended", "Exit code"} & set(seen[0].texts)


def test_a_diff_spares_the_report_of_a_copy_and_the_files_that_it_reads(src):
    graphferry.diff(src.address, src.address, graphferry.CopyOptions(report="copy.json", **KEYS))
    assert not Path("copy.json").exists()
    with pytest.raises(graphferry.OptionError, match="would overwrite the file of DST"):
        graphferry.diff(src.address, "staging.db", report="./staging.db", **KEYS)
