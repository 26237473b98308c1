import json
from pathlib import Path

import pytest

from tests.support.programs import FAROS_DESTINATION, FAROS_SOURCE, catalog
from tests.support.toys import TOY, modes

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: ("\ufeff" + text + "\n").replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}


def save(name, value, encode=str.encode):
    Path(name).write_bytes(encode(json.dumps(value, indent=2, ensure_ascii=False)))
    return name


def test_a_config_file_sets_both_ends_their_catalogs_and_variables(cli, monkeypatch):
    monkeypatch.setenv("PIN", "8642")
    overwrite = {"stream": {"name": "a", "json_schema": {}}, "destination_sync_mode": "overwrite"}
    content = {
        "connectionName": "nightly",
        "src": {
            "image": TOY,
            "config": {"login": {"pin": "pin-${PIN}"}, "say": [{"type": "STATE", "state": {}}]},
            "catalog": {"streams": [{"stream": {"name": "b"}, "disabled": True}]},
        },
        "dst": {"image": TOY, "config": {"name": "d"}, "catalog": {"streams": [overwrite]}},
    }
    done = cli("-c", save("run.json", content), "--dst.name", "other", "--debug")
    assert done.source_told["config"]["login"] == {"pin": "pin-8642"}
    assert modes(done.source_told["catalog"]) == {"a": ("incremental", "append")}
    assert modes(done.told["catalog"]) == {"a": ("incremental", "overwrite")}
    assert done.told["config"] == {"name": "d"}
    assert "--dst.name is ignored" in done.stderr
    assert "8642" not in done.stderr
    assert [path.name[:9] for path in sorted(Path().iterdir())] == ["nightly__", "run.json"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"src": {"image": TOY, "configs": {}}}, "unknown field `configs` - at `$.src`"),
        ({"src": {"image": TOY}, "connectionName": " "}, "not blank - at `$.connectionName`"),
        ({"src": {"image": TOY, "config": {"key": "${NOT_SET_HERE}"}}}, "${NOT_SET_HERE}"),
        ({"src": {"image": TOY, "dockerOptions": {"maxMemory": "lots"}}}, "maxMemory"),
        ({"src": {"image": TOY, "config": {"name": "<NAME>"}}}, "still has <NAME>"),
        ({"src": {"image": TOY, "config": {"count": float("nan")}}}, "NaN is not a number"),
        ({}, "src.image in run.json is required"),
        (None, "run.json is invalid"),
    ],
)
def test_a_bad_config_file_is_refused_with_the_place(cli, content, cause):
    assert cause in cli("-c", save("run.json", content), "--src-only", expect=1).stderr


@pytest.mark.parametrize("encode", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_windows_and_editors_save_them_give_the_same_run(cli, encode):
    config, state = {"name": "Zoë ✓\nline"}, {"a": {"cursor": "é"}}
    flags = (
        *("--src-catalog-file", save("catalog.json", catalog("ä"), encode)),
        *("--state", save("state.json", state, encode), "--src-only"),
    )
    whole = save("run.json", {"src": {"image": TOY, "config": config}}, encode)
    alone = save("src.json", config, encode)
    for way in (["-c", whole], ["--src", TOY, "--src-config-file", alone]):
        told = cli(*way, *flags).told
        assert (told["config"], told["state"], told["catalog"]) == (config, state, catalog("ä"))


def test_a_generated_config_copies_once_filled_in_and_resumes_from_resaved_state(
    cli, src, dst, monkeypatch
):
    done = cli("generate-config", "Faros-GraphQL")
    assert "edition_configs.api_key" in done.stderr
    path = Path("faros_airbyte_cli_config.json")
    content = json.loads(path.read_text())
    assert (content["src"]["image"], content["dst"]["image"]) == (FAROS_SOURCE, FAROS_DESTINATION)
    content["src"]["config"] |= {"api_url": src.url, "graph": src.name, "result_model": "Flat"}
    content["dst"]["config"]["edition_configs"] |= {"api_url": dst.url, "graph": dst.name}
    monkeypatch.setenv("SRC_API_KEY", src.key)
    monkeypatch.setenv("DST_API_KEY", dst.key)
    src.insert("vcs_User", {"source": "GitHub", "uid": "ada"})

    flags = ("-c", save(path, content, SAVED_AS["powershell"]), "--state", "state.json")
    assert "1 written" in cli(*flags).stderr
    assert dst.dump() == src.dump()
    save("state.json", json.loads(Path("state.json").read_text()), SAVED_AS["powershell"])
    assert "no rows to copy" in cli(*flags).stderr


def test_generate_config_lists_required_keys_and_overwrites_nothing(cli):
    flags = ("generate-config", "--image", "-s", TOY, TOY, "-o", "run.json")
    assert "What to call it" not in cli(*flags).stderr
    expected = {"image": TOY, "config": {"name": "<NAME>", "login": {"kind": "none"}}}
    assert json.loads(Path("run.json").read_text()) == {"src": expected, "dst": expected}
    assert "run.json exists" in cli(*flags, expect=1).stderr
