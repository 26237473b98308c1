"""The JSONata engine by itself. test_transforms.py follows its results into a graph."""

import random
import sys
import time
from decimal import Decimal

import pytest

from destination_graph.transform.expression import Expression
from graph_core.errors import ConfigError, RowError
from tests.support.programs import run

BIG, FINE = 384622082018771969, Decimal("123456789012345678.123456")
DATA = {"big": BIG, "fine": FINE, "none": None, "empty": [], "holes": [1, None], "yes": True}


def evaluate(text, data=DATA, seconds=60):
    return Expression(text, seconds=seconds).apply(data)


def any_json(rng, depth=3):
    digits = rng.randrange(-(10**30), 10**30) // 10 ** rng.randrange(30)
    leaves = [None, True, False, "", "text", digits, Decimal(f"{digits}e{rng.randint(-400, 250)}")]
    if depth == 0 or rng.random() < 0.5:
        return rng.choice(leaves)
    members = [any_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice([members, {f"k{n}": member for n, member in enumerate(members)}])


@pytest.mark.parametrize(
    "text",
    [
        "row",
        "row.{'a': a, 'b': b}",
        "$merge([row, {}])",
        "row ~> |$|{}|",
        "$sift(row, function($v) {true})",
        "$merge($each(row, function($v, $k) {{$k: $v}}))",
        "{'a': $lookup(row, 'a'), 'b': $lookup(row, 'b')}",
    ],
)
def test_any_json_passes_through_unchanged(text):
    rng, expression = random.Random(3), Expression(text, seconds=60)
    for _ in range(300):
        row = {"a": any_json(rng), "b": any_json(rng, 0)}
        assert expression.apply({"row": row}) == row


@pytest.mark.parametrize(
    ("text", "result"),
    [
        (f"[{BIG}, -{BIG}, {FINE}, -{FINE}]", [BIG, -BIG, FINE, -FINE]),
        ("[-big, -fine, -holes[0], -missing]", [-BIG, -FINE, -1]),
        ("[big + 1, big * 2, big % 10, -7 % 2, 5.5 % 2]", [BIG + 1, BIG * 2, 9, -1, 1.5]),
        (f"[big = {BIG}, big = {BIG - 1}, big > {BIG - 1}]", [True, False, True]),
        (f"[fine in [{FINE}], fine in [{FINE}1], yes in [1]]", [True, False, False]),
        ("[$string(fine), '' & big, $string([big])]", [str(FINE), str(BIG), f"[{BIG}]"]),
        (f"[$number('{FINE}'), $number('12')]", [FINE, 12]),
        ("[none = null, missing = null, $exists(none)]", [True, False, True]),
        ("$map(holes, function($v) {$v})", [1, None]),
        ("[empty{k: v}, empty{k: w}, $exists(empty)]", [{}, {}, True]),
        ("[$count(empty) ? empty{k: v} : {}, $count(empty)]", [{}, 0]),
        ("[($v := 1; $v), function() {$v := 2}(), $substringAfter('a', missing)]", [1, 2, "a"]),
        (r"'\ud83d\ude00'", "😀"),
        ("$replace('Ab c', /(a)b/i, '$1x')", "Ax c"),
    ],
)
def test_results_are_exact(text, result):
    assert evaluate(text) == result


@pytest.mark.parametrize(
    ("text", "result"),
    [
        (
            f"[$sum([big, 1]), $max([fine, {FINE}1]), $abs(-fine)]",
            [BIG + 1, Decimal(f"{FINE}1"), FINE],
        ),
        ("[$floor(big), $ceil(fine), $round(fine, 2)]", [BIG, int(FINE) + 1, round(FINE, 2)]),
        (f"$sort([{FINE}2, {FINE}1])[0] = {FINE}1", True),
        (f"[{FINE}2, {FINE}1]^($)[0] = {FINE}1", True),
        (f"[$count($distinct([fine, {FINE}1])), [fine] = [{FINE}1]]", [2, False]),
        ("$formatNumber(fine, '#,##0.00')", "123,456,789,012,345,678.12"),
        ("[$formatInteger(big, '0'), $formatBase(big, 16)]", [str(BIG), f"{BIG:x}"]),
        ("$string(0.1234567890123456)", "0.1234567890123456"),
    ],
)
def test_functions_keep_the_digits_that_javascript_would_lose(text, result):
    assert evaluate(text) == result


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("$toMillis('07.5', '[s01].[f1]') % 60000", 7500),
        ("$sort([21, 12, 22, 11], function($a, $b) {$a % 10 > $b % 10})", [21, 11, 12, 22]),
        (
            r"$replace('Doe, Jane', /(\w+), (\w+)/, function($m) {$m.groups[1]&' '&$m.groups[0]})",
            "Jane Doe",
        ),
        (r"$replace('7kg', /(\d)kg/, '$1000g')", "7000g"),
        ("[$string(1e15), $string(1e21), $string(1e-7)]", ["1000000000000000", "1e+21", "1e-7"]),
        ("$string({'sum': 0.1 + 0.2, '7': 1.50})", '{"7":1.5,"sum":0.3}'),
        ("$lowercase('Straße')", "straße"),
        (r"[$replace('é1', /\w/, '_'), $contains('1\n', /1$/)]", ["é_", False]),
        ("$count($distinct([1..50000]))", 50000),
        ("$split('a1b', /([0-9])/)", ["a", "b"]),
        ("$match('😀ab', /(?:(a)|b)+/)", {"match": "ab", "index": 2, "groups": [None]}),
        ("$fromMillis(0, '[FNn,3] [H01]:[m01]', '+0530')", "Thursday 05:30"),
        ("$toMillis('20240131', '[Y0001][M01][D01]')", 1706659200000),
        ("$formatNumber(0.125, '0.00')", "0.12"),
        ("$reverse([1..3]) /* the end */", [3, 2, 1]),
        ("($x := 1; function($x) {$exists($x)}())", False),
    ],
)
def test_results_are_those_of_jsonata_js(text, result):
    assert evaluate(text) == result


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("$toMillis('2023-02-29')", "does not exist"),
        ("$fromMillis(0, '[H]', '-0330')", "west of UTC"),
        ("$base64encode('€')", "up to U.00FF"),
        ("$split('😀', '')", "half of a character"),
        ("none ~> /ul/", "word for null"),
        ("($e := empty; $e{'a': 1}; {'empty': empty})", "an empty list is grouped"),
        ("{'n': $count(empty), 'groups': empty{k: v}}", "an empty list is grouped"),
        ("$substringBefore('is undefined', missing)", "no text to look for"),
        ("$substringAfter('undefined yet', missing)", "no text to look for"),
    ],
)
def test_a_call_that_jsonata_js_gets_wrong_is_refused(text, reason):
    with pytest.raises(RowError, match=reason):
        Expression(text, seconds=60, may_quote_values=False).apply(DATA)


def test_each_record_has_its_own_time(monkeypatch):
    first, _ = Expression("$millis()", seconds=60), Expression("1", seconds=60)
    monkeypatch.setattr(time, "time", lambda: 12.5)
    assert first.apply({}) == 12500


def test_variables_do_not_outlive_their_record():
    expression = Expression("$seen := $exists($seen) ? $seen + 1 : 1", seconds=60)
    assert [expression.apply({}), expression.apply({})] == [1, 1]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{\n  'a': b c\n}", r"at line 2, column 10 \(position 12\)"),
        ("data[a ! 2]", r"at line 1, column 8 .*Unknown operator: !"),
        (r"'a\d'", r"column 3 .*Unsupported escape"),
        (r"$contains(a, /\p{L}/)", r"column 14 .*\\p is not an escape in JavaScript"),
        ("$contains(a, /((a{1000}){1000}){1000}/)", "over 100,000 parts"),
        ("$match(a, /b/).match ?? 'none'", "column 13 .*to the left of"),
        ("$contains(a, /b/) ?: 'none'", "to the left of"),
        ("[$v := 1, $v]", "column 6 .*a member of"),
        ("a{'b': $string($v := 1), 'c': $v}", "a member of"),
        ("/* nothing */", "Unexpected end"),
        ("a /", "Unexpected end|incomplete"),
        ("$contains(a, /[b-a]/)", "invalid"),
        (r"'\ud83d'", "invalid"),
        ("(" * 20_000, "too deeply nested"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_error_is_found_on_compiling(text, reason):
    with pytest.raises(ConfigError, match=reason):
        Expression(text, seconds=60)


# 2**40 empty lists, in a few kilobytes.
NESTED_LISTS = "$reduce([1..40], function($a, $i) {$map([1, 2], function() {$a})}, [])"
NESTED_OBJECTS = "$reduce([1..40], function($a, $i) {{'l': $a, 'r': $a}}, 1)"


@pytest.mark.parametrize(
    "text",
    [
        "($f := function() {$f()}; $f())",
        "true and $eval('($f := function() {$f()}; $f())')",
        f"$contains('{'a' * 80}b', /(a|aa)+$/)",
        "$count($distinct([1..900000]))",
        "$sort([1..900000], $append)",
        "$replace($pad('', 9000000), / /, 'x')",
        f"{NESTED_OBJECTS} = {NESTED_OBJECTS}",
        *(f"{NESTED_LISTS} ~> ${name}()" for name in ("boolean", "keys", "spread", "distinct")),
        f"$lookup({NESTED_LISTS}, 'a')",
        f"{{'a': {NESTED_LISTS}}}.*",
        f"{{'a': {NESTED_LISTS}}}.**",
    ],
    ids=lambda text: text[:20] + text[-15:],
)
def test_an_endless_expression_is_stopped(text):
    with pytest.raises(RowError, match=r"took over 0\.05 s \(jsonata_timeout_seconds\)"):
        evaluate(text, seconds=0.05)


def test_the_time_limit_starts_anew_for_each_record(monkeypatch):
    expression, hour_later = Expression("big", seconds=5), time.monotonic() + 3600
    assert expression.apply(DATA) == BIG
    monkeypatch.setattr(time, "monotonic", lambda: hour_later)
    assert expression.apply(DATA) == BIG


TOO_LONG = [
    NESTED_OBJECTS,
    f"$string({NESTED_OBJECTS})",
    f"{NESTED_OBJECTS} ~> |$|{{}}|",
    "($s := $pad('', 1e6); [1..100].$s)",
    "$reduce([1..40], function($a, $i) {$a & $a}, 'x')",
    "$pad('a', 1e18)",
    "$encodeUrl($pad('', 3e7))",
    "$join([1..1000].(''), $pad('', 1e6))",
    "$replace($pad('', 1e6), ' ', $pad('', 1e6))",
    "$replace($pad('', 1000), / /, $pad('', 1e6))",
]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("($f := function($n) {1 + $f($n)}; $f(1))", "recurses too deeply"),
        ("$reduce([1..300], function($a, $n) {{'a': $a}})", "nested more than 200 levels"),
        ("[1..2000000]", "a list of over 1,000,000 items"),
        ("$split($pad('', 2000000), '')", "a list of over 1,000,000 items"),
        *((text, "a value of over 67,108,864 characters") for text in TOO_LONG),
        ("$uppercase(none)", r"column 11 .* wrong type, such as null"),
        ("$string", "holds a function"),
        ("1 / 0", "division by zero"),
    ],
)
def test_a_failure_is_the_fault_of_one_record(text, reason):
    with pytest.raises(RowError, match=reason):
        evaluate(text)


def test_many_values_that_each_fit_cannot_fill_the_memory():
    """In a process of its own, since the bound is on the rise of the process's peak."""
    script = """if True:
        from destination_graph.transform.jsonata_patches import limits
        from destination_graph.transform.expression import Expression
        limits.MAX_MEMORY_BYTES = 32 << 20
        Expression("$count([1..600].$pad('', 1e6))", seconds=60).apply({})"""
    # A process starts with the peak of the one that it was forked from, so a small one forks it.
    said = run("sh", "-c", '"$@"; exit', "-", sys.executable, "-c", script, expect=1).stderr
    assert "GraphferryError: The expression took over 32 MiB of memory" in said
