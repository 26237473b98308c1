"""Real containers, on the engine of tests/support/engine.py."""

import gzip
import hashlib
import io
import json
import os
import shutil
import signal
import tarfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
import yaml

from tests.support import toy_connector
from tests.support.blog_api import POSTS, BlogApi, posts
from tests.support.engine import CLI_IMAGE, DESTINATION_IMAGE, IMAGES, SOURCE_IMAGE, until
from tests.support.gateway import Gateway
from tests.support.installed import locked, shell
from tests.support.programs import ROOT, catalog, dst_flags, graphferry, src_flags, start
from tests.support.toys import TOY, Done

pytestmark = [pytest.mark.outside, pytest.mark.timeout(900)]

TOY_IMAGE = f"{IMAGES}/toy:1"
FLAT = ("--src.result_model", "Flat")


@pytest.fixture(scope="session")
def toy(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    Path(shutil.copy(toy_connector.__file__, folder)).chmod(0o644)
    (folder / "Dockerfile").write_text(
        f"FROM {SOURCE_IMAGE}\nLABEL io.airbyte.name=toy\nCOPY toy_connector.py /\n"
        'USER 4321\nENTRYPOINT ["python", "-IS", "/toy_connector.py"]\n'
    )
    with locked("images"):
        engine.cli("build", "--tag", TOY_IMAGE, folder)
    return TOY_IMAGE


@pytest.fixture
def ferry(engine):
    """Also checks that no container is left."""

    def run(*arguments, **options):
        done = graphferry(*arguments, env=engine.env, **options)
        assert engine.containers() == []
        return Done(done.stdout, done.stderr)

    return run


def populate(graph, users=3):
    organization = {"source": "GitHub", "uid": "acme"}
    graph.insert("vcs_Repository", {"name": "é✓𝄞", "organization": organization, "size": 2**62 + 1})
    graph.insert("org_Team", {"uid": "core"})
    graph.insert_many("vcs_User", [{"source": "GitHub", "uid": f"u{n}"} for n in range(users)])


def test_two_containers_copy_a_graph_after_a_check_and_then_only_its_news(ferry, src, dst):
    populate(src, 3000)
    flags = (*src_flags(src, SOURCE_IMAGE), *FLAT, *dst_flags(dst, DESTINATION_IMAGE))
    done = ferry(*flags, "--state", "state.json", "--check-connection")
    assert "[check] Check succeeded" in done.stderr
    assert dst.dump() == src.dump()

    assert "no rows to copy" in ferry(*flags, "--state", "state.json").stderr
    src.insert("org_Team", {"uid": "new"})
    assert "vcs_User" not in ferry(*flags, "--state", "state.json").stderr
    assert dst.dump() == src.dump()


def test_a_check_runs_inside_the_container(ferry, src):
    offline = ("--src-docker-options", "--network none", "--src.max_retries", 0)
    done = ferry(
        *src_flags(src, SOURCE_IMAGE), *offline, "--src-only", "--check-connection", expect=1
    )
    assert f"The connection check of {SOURCE_IMAGE} failed" in done.stderr


@pytest.mark.parametrize(("side", "name"), [("src", "source"), ("dst", "destination")])
def test_a_failing_container_fails_the_run(ferry, toy, side, name):
    failing = (f"--{side}.exit", 7, f"--{side}.mutter", "last words ✓")
    done = ferry("--src", toy, "--dst", toy, *failing, expect=1)
    assert f"The {name} exited with code 7" in done.stderr
    assert f"[{side.upper()}] last words ✓" in done.stderr


def test_our_destination_failing_amid_its_input_gives_its_reason(ferry, src, dst):
    populate(src, 5000)
    Path("rule").write_text("$error('no thanks')")
    done = ferry("copy", src.address, dst.address, "--containers", "--transform", "rule", expect=1)
    assert "no thanks" in done.stderr.splitlines()[-1]
    assert dst.dump() == {}


def test_containers_get_the_headers_and_the_ca_of_their_end(ferry, stack, src, dst):
    populate(src)
    one, other = Gateway(stack, src.address), Gateway(stack, dst.address)
    ferry(
        "copy", one.address, other.address, "--containers", *one.flags("src"), *other.flags("dst")
    )
    assert dst.dump() == src.dump()


def test_containers_read_any_api_with_a_query_and_its_variables(ferry, stack):
    api = stack.enter_context(closing(BlogApi(POSTS, {"posts": posts(5)})))
    Path("q").write_text("query($n: Int) { posts(first: $n) { nodes { title } } }")
    flags = ("--containers", "--query", "q", "--variables", '{"n": 2}', "--verify")
    assert "equal: 5 rows" in ferry("copy", api.address, "api.db", *flags).stdout


def test_copy_in_containers_reaches_local_graphs_and_hands_over_rejected_rows(ferry, src):
    populate(src)
    Path("rule").write_text("data.org_Team ? $error('no teams') : data")
    flags = ("--containers", "--transform", "rule", "--skip-invalid", "--report", "report.json")
    done = ferry("copy", src.path, "new.db", *flags, expect=3)
    report = json.loads(Path("report.json").read_text())
    assert (report["totals"]["written"], report["totals"]["rejected"]) == (5, 1)
    [rejects] = Path.cwd().glob("rejects-*.jsonl")
    assert report["rejects_file"] == str(rejects)
    assert str(rejects) in done.stderr
    assert json.loads(rejects.read_text())["record"]["data"]["org_Team"]["uid"] == "core"
    assert (rejects.stat().st_uid, rejects.stat().st_mode & 0o777) == (os.getuid(), 0o600)


def test_a_slow_destination_gets_every_character_of_a_flood(ferry, toy):
    done = ferry("--src", toy, "--src.flood", 4000, "--dst", toy, "--dst.pause", 4)
    assert done.told["digest"] == toy_connector.digest(toy_connector.flood(4000))
    assert (done.source_told["uid"], done.told["uid"]) == (4321, 4321)


def test_each_end_gets_its_own_options_and_a_kept_container_holds_no_key(engine, toy):
    source = {"maxMemory": 300, "maxCpus": 0.5, "additionalOptions": {"Env": ["TOY=one"]}}
    ends = {
        "src": {"image": toy, "config": {"login": {"pin": "pin-8642"}}, "dockerOptions": source},
        "dst": {"image": toy, "dockerOptions": {"maxMemory": 200}},
    }
    Path("run.json").write_text(json.dumps(ends))
    flags = ("--dst-docker-options", "-e TOY=two --read-only", "--dst-use-host-network")
    try:
        ran = graphferry("-c", "run.json", *flags, "--keep-containers", env=engine.env)
        done = Done(ran.stdout, ran.stderr)
        assert (done.source_told["TOY"], done.told["TOY"]) == ("one", "two")
        kept = {c["Config"]["Cmd"][0]: c for c in engine.containers()}
        read, write = kept["read"]["HostConfig"], kept["write"]["HostConfig"]
        assert (read["Memory"], read["NanoCpus"]) == (300 << 20, 500_000_000)
        assert (write["Memory"], write["NanoCpus"], write["NetworkMode"]) == (200 << 20, 0, "host")
        assert "pin-8642" not in json.dumps(kept)
        engine.cli("cp", f"{kept['read']['Id']}:/graphferry/config.json", "left.json")
        assert Path("left.json").read_text() == "{}"
    finally:
        for container in engine.containers():
            engine.cli("rm", "--force", "--volumes", container["Id"])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_containers_do_not_outlive_the_runner(engine, toy, stop):
    Path("tmp").mkdir()
    flags = ("--src", toy, "--src.linger", 600, "--dst", toy, "--dst.pause", 600)
    with start(*flags, env=engine.env | {"TMPDIR": str(Path("tmp").resolve())}) as runner:
        try:
            until(lambda: sum(c["State"]["Running"] for c in engine.containers()) == 2)
            assert [path for path in Path("tmp").rglob("*") if path.is_file()] == []
        finally:
            runner.send_signal(stop)
            runner.communicate()
    assert runner.returncode == (130 if stop == signal.SIGINT else -stop)
    until(lambda: not engine.containers() and not list(Path("tmp").iterdir()))


@pytest.fixture
def registry(stack):
    """Serves one empty image on loopback, as `empty`. Gives its address and the paths asked for."""
    archive = io.BytesIO()
    tarfile.open(fileobj=archive, mode="w").close()
    files, asked, kind = {"/v2/": b"{}"}, [], "application/vnd.oci.image."

    def digest(data):
        return f"sha256:{hashlib.sha256(data).hexdigest()}"

    def blob(media, data):
        files[f"/v2/empty/blobs/{digest(data)}"] = data
        return {"mediaType": kind + media, "digest": digest(data), "size": len(data)}

    layers = {"type": "layers", "diff_ids": [digest(archive.getvalue())]}
    config = {"os": "linux", "config": {"Entrypoint": ["/absent"]}, "rootfs": layers}
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(archive.getvalue()))],
    }
    text = json.dumps(manifest).encode()
    files |= {f"/v2/empty/manifests/{reference}": text for reference in ("1", digest(text))}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in files else 404)
            self.send_header("content-type", f"{kind}manifest.v1+json")
            self.end_headers()
            self.wfile.write(files.get(self.path, b"{}"))

    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}", asked


def test_pull_policy(engine, ferry, toy, registry, stack):
    host, asked = registry
    copy, empty = f"{host}/toy:1", f"{host}/empty:1"
    assert "has no image" in ferry("--src", copy, "--src-only", "--no-src-pull", expect=1).stderr
    assert asked == []
    assert f"Cannot pull {copy}" in ferry("--src", copy, "--src-only", expect=1).stderr

    assert f"Cannot start {empty}" in ferry("--src", empty, "--src-only", expect=1).stderr
    engine.cli("rmi", empty)  # Fails unless it was pulled.

    engine.cli("tag", toy, copy)
    stack.callback(engine.cli, "rmi", copy)
    assert "Using the copy that the engine has" in ferry("--src", TOY, "--dst", copy).stderr


def test_missing_images_of_ours_are_not_looked_for_elsewhere(engine, src):
    env = engine.env | {"GRAPHFERRY_IMAGES": "localhost/none"}
    assert (
        "make images"
        in graphferry("copy", src.path, "a.db", "--containers", env=env, expect=1).stderr
    )


def in_shell(engine, script, **variables):
    """Runs a script that calls `docker`."""
    alias = "" if engine.program == "docker" else f'docker() {{ {engine.program} "$@"; }}\n'
    shell("bash", "-euo", "pipefail", "-c", alias + script, env=os.environ | engine.env | variables)


def test_a_bare_pipe_of_docker_runs_copies_a_graph(engine, src, dst):
    populate(src)
    files = {
        "source": src.endpoint | {"result_model": "Flat"},
        "destination": {"edition_configs": dst.endpoint},
        "catalog": catalog(),
    }
    Path("settings").mkdir(0o755)
    for name, content in files.items():
        Path(f"settings/{name}.json").write_text(json.dumps(content))
    run = 'docker run --rm --network host --volume "$PWD/settings:/data:ro"'
    in_shell(
        engine,
        f"{run} {SOURCE_IMAGE} discover --config source.json | grep faros_graph\n"
        f"{run} {SOURCE_IMAGE} read --config source.json --catalog catalog.json |"
        f" {run} -i {DESTINATION_IMAGE} write --config destination.json --catalog catalog.json",
    )
    assert dst.dump() == src.dump()


@pytest.mark.parametrize(
    ("image", "absent"),
    [(SOURCE_IMAGE, "destination_graph jsonata"), (DESTINATION_IMAGE, "source_graphql")],
)
def test_an_image_holds_its_connector_alone_and_starts_as_airbyte_starts_it(engine, image, absent):
    script = (
        f'for name in {absent} graphferry docker; do python -c "import $name" && exit 1; done;'
        ' test "$(id -u)" = 1000 && eval "$AIRBYTE_ENTRYPOINT spec"'
    )
    said = engine.cli("run", "--rm", "--network=none", "--entrypoint=sh", image, "-c", script)
    assert json.loads(said)["type"] == "SPEC"


def test_the_ci_example_copies_a_graph(engine, src, dst):
    populate(src)
    workflow = yaml.safe_load((ROOT / "examples/github-actions.yml").read_text())
    keys = {"SRC_API_KEY": src.key, "DST_API_KEY": dst.key}
    in_shell(
        engine,
        workflow["jobs"]["copy"]["steps"][0]["run"],
        SRC=src.address,
        DST=dst.address,
        **keys,
    )
    assert dst.dump() == src.dump()
    assert json.loads(Path("report.json").read_text())["status"] == "succeeded"


def test_the_pods_of_the_kubernetes_example_copy_a_graph_between_them(engine, src, dst):
    populate(src)
    job = yaml.safe_load((ROOT / "examples/kubernetes-buckets.yaml").read_text())["spec"]
    [pod] = job["template"]["spec"]["containers"]
    assert pod["image"].endswith(CLI_IMAGE.removeprefix(IMAGES))
    variables = {entry["name"]: entry["value"] for entry in pod["env"]}
    assert variables["BUCKETS"] == str(job["completions"])
    variables |= {"SRC": src.address, "DST": dst.address, "FAROS_API_KEY": src.key}
    for index in range(job["completions"]):
        engine.cli(
            *("run", "--rm", "--network=host", "--read-only", "--cap-drop=ALL"),
            *(f"--tmpfs={mount['mountPath']}:mode=1777" for mount in pod["volumeMounts"]),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--env=JOB_COMPLETION_INDEX={index}", f"--entrypoint={pod['command'][0]}"),
            *(CLI_IMAGE, *pod["command"][1:]),
        )
    assert dst.dump() == src.dump()
