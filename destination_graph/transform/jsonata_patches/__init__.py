"""jsonata-python, patched to give the results of jsonata-js 2.2 and to keep every digit.

Importing this package patches the engine's parser and evaluator, and fills `engine.FUNCTIONS`.
The patches act only between `limits.start` and `limits.stop`, and only in that thread.
Where jsonata-js itself gives nonsense, such as a date in another month, the call is refused.
"""

# ruff: noqa: E402, F401 (the modules are imported for their effects, after the limit is read)

import sys

_earlier_limit = sys.getrecursionlimit()

from . import collections, evaluation, number_pictures, numbers, syntax, text, times

# Importing jsonata-python sets the whole process's limit, even if that lowers it.
sys.setrecursionlimit(max(_earlier_limit, sys.getrecursionlimit()))
