"""jsonata-python, corrected to give the results of jsonata-js 2.2, with numbers kept whole.

Importing this package corrects the engine's parser and evaluator, and fills `engine.FUNCTIONS`.
Where jsonata-js itself gives nonsense, such as a date in another month, the call is refused.
"""

from destination_graph.transform.jsonata_patches import (  # noqa: F401
    collections,
    evaluation,
    number_pictures,
    numbers,
    syntax,
    text,
    times,
)
