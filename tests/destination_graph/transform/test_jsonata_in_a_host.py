"""`diff` and `--verify` run expressions inside someone else's process."""

import decimal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonata.jsonata import Jsonata

from destination_graph.transform.expression import Expression

PRELUDE = """if True:
    import mmap, sys, threading, time
    sys.setrecursionlimit(1_000_000)
    from destination_graph.transform.expression import Expression
    from destination_graph.transform.jsonata_patches import limits
    limits.MAX_MEMORY_BYTES = 32 << 20

    def fill():
        with mmap.mmap(-1, 128 << 20) as memory:
            memory[::4096] = bytes(len(memory) // 4096)
"""


def output_of(script):
    # A process starts with the peak of the one that it was forked from, so a small one forks it.
    command = ["sh", "-c", '"$@"; exit', "-", sys.executable, "-c", PRELUDE + script]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux counts memory by thread.")
def test_memory_that_another_thread_takes_or_an_earlier_peak_does_not_fail_a_record():
    script = """
    limits.start(60)
    (other := threading.Thread(target=fill)).start()
    other.join()
    time.sleep(0.02)
    limits.check()
    print(Expression("$sum([1..20000].($ * 2))", seconds=60).apply({}))"""
    assert output_of(script) == "400020000\n"


def test_a_high_recursion_limit_is_kept_and_endless_recursion_is_still_refused():
    script = """
    def work():
        try:
            Expression("($f := function($n) {1 + $f($n)}; $f(1))", seconds=60).apply({})
        except Exception as error:
            print(sys.getrecursionlimit(), error)
    threading.Thread(target=work).start()"""
    assert output_of(script) == "1000000 The expression recurses too deeply.\n"


def test_the_hosts_own_expressions_run_unpatched():
    def theirs():
        return Jsonata("[$a := 1, n + 1]").evaluate({"n": 1})

    Expression("1", seconds=60).apply({})
    with ThreadPoolExecutor() as other:
        assert theirs() == other.submit(theirs).result() == [1, 2]


def test_the_hosts_decimal_context_changes_no_result():
    text = "[$string(1 / 3), $round(123456.785, 2), -1234.5678, $formatNumber(12345.678, '0.00')]"
    with decimal.localcontext(prec=3, traps=[decimal.FloatOperation, decimal.Inexact]):
        result = Expression(text, seconds=60).apply({})
    assert list(map(str, result)) == ["0.333333333333333", "123456.78", "-1234.5678", "12345.68"]
