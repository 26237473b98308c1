"""The JSONata engine by itself. test_transforms.py follows its results into a graph."""

import random
import time
from decimal import Decimal

import pytest

from destination_graph.expression import Expression
from graph_core.errors import ConfigError, RowError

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
        ("($e := empty; $e{'a': 1}; {'empty': empty})", {"empty": []}),
        (r"'\ud83d\ude00'", "😀"),
        ("$replace('Ab c', /(a)b/i, '$1x')", "Ax c"),
    ],
)
def test_results_are_exact(text, result):
    assert evaluate(text) == result


def test_variables_do_not_outlive_their_record():
    expression = Expression("$seen := $exists($seen) ? $seen + 1 : 1", seconds=60)
    assert [expression.apply({}), expression.apply({})] == [1, 1]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{\n  'a': b c\n}", r"at line 2, column 10 \(position 12\)"),
        ("/* nothing */", "it is incomplete"),
        ("$contains(a, /[b-a]/)", "invalid"),
        (r"'\ud83d'", "invalid"),
        ("(" * 20_000, "invalid"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_error_is_found_on_compiling(text, reason):
    with pytest.raises(ConfigError, match=reason):
        Expression(text, seconds=60)


@pytest.mark.parametrize(
    "text", ["($f := function() {$f()}; $f())", f"$contains('{'a' * 80}b', /(a|aa)+$/)"]
)
def test_an_endless_expression_is_stopped(text):
    with pytest.raises(RowError, match=r"took over 0\.05 s \(jsonata_timeout_seconds\)"):
        evaluate(text, seconds=0.05)


def test_the_time_limit_starts_anew_for_each_record(monkeypatch):
    expression, hour_later = Expression("big", seconds=5), time.monotonic() + 3600
    assert expression.apply(DATA) == BIG
    monkeypatch.setattr(time, "monotonic", lambda: hour_later)
    assert expression.apply(DATA) == BIG


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("($f := function($n) {1 + $f($n)}; $f(1))", "recurses too deeply"),
        ("$reduce([1..300], function($a, $n) {{'a': $a}})", "nested more than 200 levels"),
        ("[1..2000000]", "maximum sequence length"),
        ("$uppercase(none)", r"column 11 .* wrong type, such as null"),
        ("$string", "holds a function"),
        ("1 / 0", "division by zero"),
    ],
)
def test_a_failure_is_the_fault_of_one_record(text, reason):
    with pytest.raises(RowError, match=reason):
        evaluate(text)


def test_a_failure_with_no_words_is_named_by_its_kind():
    with pytest.raises(RowError, match="failed: error MemoryError"):
        evaluate('$pad("a", 1e18)')
