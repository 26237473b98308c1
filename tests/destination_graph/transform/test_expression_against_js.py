"""Our results beside those of jsonata-js: its own test suite, and generated expressions.

GRAPHFERRY_JSONATA_SEED chooses other expressions, and GRAPHFERRY_JSONATA_SCALE multiplies them.
"""

import json
import os
import random
import re
import tarfile
from decimal import Decimal
from pathlib import Path, PurePosixPath

import pytest

from destination_graph.transform import expression
from destination_graph.transform.expression import Expression
from destination_graph.transform.jsonata_patches.engine import FUNCTIONS
from graph_core import exact_json
from graph_core.errors import ConfigError, RowError
from tests.support.installed import from_npm
from tests.support.programs import run
from tests.support.random_jsonata import DATA, PARAMETERS, UNSTABLE, RandomJsonata
from tests.support.reference import shared_file

pytestmark = pytest.mark.outside

SEED = os.environ.get("GRAPHFERRY_JSONATA_SEED", "1")
SCALE = int(os.environ.get("GRAPHFERRY_JSONATA_SCALE", "1"))

# What jsonata-js answers and we refuse. docs/reference/transforms.md lists the same.
REFUSALS = {
    "": "division by zero|a number is too large|applied to a list or an object"
    "|to the left of|an empty list is grouped",
    "base64decode": "cannot take",
    "base64encode": r"up to U\+00FF",
    "contains match replace split": "in a regular expression|in the place of text",
    "each filter map reduce single sift sort": "wrong type|must be an array|whole number of places"
    r"|\$match cannot take|word for null",
    "eval": r"cannot take \(TypeError|word for null",
    "formatInteger": "uneven groups",
    "formatNumber": "uneven groups|takes a picture such as|with an exponent|picture's fraction",
    "fromMillis": "time zone is written|zone west|unknown component|cannot take",
    "parseInteger": "uneven groups|cannot take",
    "round": "whole number of places",
    "substringAfter substringBefore": "no text to look for",
    "toMillis": "time zone is written|zone west|does not exist|ISO 8601|missing specifiers"
    "|cannot take",
}


def outcome(text, data):
    try:
        return {"value": as_floats(Expression(text, seconds=120).apply(data))}
    except (ConfigError, RowError) as error:
        return {"error": str(error)}


def as_floats(value):
    """JavaScript's numbers are doubles. In a tuple, 1 is not equal to true."""
    if type(value) is dict:
        return {name: as_floats(member) for name, member in value.items()}
    if type(value) is list:
        return [as_floats(item) for item in value]
    return (float(value),) if type(value) in (int, float, Decimal) else value


def suite_cases():
    with tarfile.open(shared_file("data/jsonata/test-suite.tar.gz")) as archive:
        files = {
            PurePosixPath(member.name.partition("test-suite/")[2]): archive.extractfile(
                member
            ).read()
            for member in archive
            if member.isfile()
        }

    def read(path):
        return json.loads(files[PurePosixPath(path)], parse_float=Decimal)

    for path in (path for path in files if path.match("groups/*/*.json")):
        held = read(path)
        for case in held if type(held) is list else [held]:
            if "expr-file" in case:
                case["expr"] = files[path.with_name(case["expr-file"])].decode()
            if case.get("dataset"):
                case["data"] = read(f"datasets/{case['dataset']}.json")
            yield f"{path.parent.name}/{path.stem}", case


def test_the_suite_of_jsonata_js_passes_within_our_limits(monkeypatch):
    undefined, to_engine = object(), expression.to_engine  # No record is undefined.
    monkeypatch.setattr(expression, "to_engine", lambda v: None if v is undefined else to_engine(v))
    cases, failures = list(suite_cases()), {}
    for name, case in cases:
        text, bindings = case["expr"], case.get("bindings") or {}
        for variable, value in bindings.items():
            text = f"(${variable} := {exact_json.encode(value).decode()}; {text})"
        is_bad = "code" in case or "error" in case
        if is_bad and "timelimit" in case:
            continue  # It is to fail on a limit of time or depth that the case itself sets.
        found = outcome(text, case.get("data", undefined))
        if "error" not in found if is_bad else found != {"value": as_floats(case.get("result"))}:
            failures[name] = found
    too_long = {"error": "The expression failed: it makes a list of over 1,000,000 items."}
    assert len(cases) == 1686
    assert failures == {"range-operator/case021": too_long, "range-operator/case024": too_long}


def compared(texts):
    """Each expression with our outcome and that of jsonata-js."""
    # The wrapping tells no result from null.
    wrapped = [f"($r := ({text}); $exists($r) ? {{'r': $r}})" for text in texts]
    job = json.dumps({"data": DATA, "expressions": wrapped}).encode()
    env = {"NODE_PATH": str(from_npm("jsonata@2.2.2")), "TZ": "UTC"}
    said = run("node", Path(__file__).with_name("evaluate_in_js.js"), stdin=job, env=env).stdout
    data = exact_json.decode(json.dumps(DATA))
    for text, whole, line in zip(texts, wrapped, said.split("\n")[:-1], strict=True):
        theirs = json.loads(line)
        is_error = "error" in theirs
        yield (
            text,
            outcome(whole, data),
            theirs if is_error else {"value": as_floats(theirs.get("value"))},
        )


def agrees(name, ours, theirs):
    if "error" in ours:
        allowed = [words for names, words in REFUSALS.items() if name in names.split() or not names]
        return "error" in theirs or re.search("|".join(allowed), ours["error"])
    if name == "power" and ours["value"] and theirs.get("value"):
        # ECMAScript leaves the last digit of a power to each engine.
        return ours["value"]["r"] == pytest.approx(theirs["value"]["r"], rel=1e-15, abs=0)
    return ours == theirs


def test_generated_calls_of_every_function_agree_with_jsonata_js():
    assert PARAMETERS.keys() | UNSTABLE.keys() == FUNCTIONS.keys()
    make = RandomJsonata(random.Random(SEED))
    names = (
        [*PARAMETERS, *["match", "replace", "split", "toMillis", "fromMillis"] * 3] * 100 * SCALE
    )
    names += UNSTABLE
    results = list(zip(names, compared([make.call(name) for name in names]), strict=True))
    assert [found for name, found in results if not agrees(name, *found[1:])] == []
    answered = {name for name, (_, ours, _) in results if "value" in ours}
    assert answered == FUNCTIONS.keys() - {"error"}
    refused = sum("error" in ours and "value" in theirs for _, (_, ours, theirs) in results)
    assert refused < len(results) * 0.06


def test_generated_paths_and_operators_agree_with_jsonata_js():
    make = RandomJsonata(random.Random(SEED))
    texts = [make.expression(depth) for depth in (1, 2, 2, 3) for _ in range(1000 * SCALE)]
    results = list(compared(texts))
    assert [found for found in results if not agrees("eval", *found[1:])] == []
    assert sum(bool(ours.get("value")) for _, ours, _ in results) > len(texts) / 3
