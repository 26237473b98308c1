"""The speed that graphferry aims for on the reference graph, as ratios of one case to another."""

from typing import NamedTuple

Medians = dict[tuple[str, int], dict[str, float]]
"""The figures of each case, by its name and its latency in milliseconds."""


class Target(NamedTuple):
    case: str
    figure: str
    most: float
    of: str
    latency_ms: int = 0


TARGETS = [
    Target("copy", "wall s", 1 / 4.5, of="peer"),
    Target("copy", "wall s", 1 / 5.5, of="peer", latency_ms=50),
    Target("copy", "CPU s", 0.27, of="peer"),
    Target("masked", "wall s", 1.2, of="copy"),
    Target("mirror", "wall s", 1, of="copy"),
    Target("changes", "wall s", 0.25, of="copy"),
    Target("changes", "traffic MB", 0.25, of="copy"),
]
NEEDED = list(dict.fromkeys((case, t.latency_ms) for t in TARGETS for case in (t.of, t.case)))


def print_targets(medians: Medians) -> None:
    print("| Case | Latency, ms | Figure | Ratio to | Measured | Target | |\n" + "|---" * 7 + "|")
    for case, figure, most, of, latency in TARGETS:
        ratio = medians[case, latency][figure] / medians[of, latency][figure]
        cells = case, latency, figure, of, f"{ratio:.3f}", f"{most:.3f}"
        print("|", " | ".join(map(str, cells)), "|", "met" if ratio <= most else "missed", "|")
