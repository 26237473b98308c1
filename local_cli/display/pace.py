"""Works out from a run's reports how fast it goes, how long is left and what it waits for."""

import logging
import time
from collections import Counter, deque
from typing import NamedTuple

from graphferry import Activity
from local_cli.display.tables import counted

_SECONDS_FOR_RATE = 30
_SECONDS_TO_JUDGE_BY = 3
_MOSTLY = 0.9
_SIDES = {"SRC": " at the source", "DST": " at the destination"}


class _Sample(NamedTuple):
    seconds: float
    activity: Activity


class Pace(logging.Handler):
    """Keeps the latest samples of a step. As a handler, it hears of retries and throttling."""

    def __init__(self) -> None:
        super().__init__()
        self._samples = deque[_Sample]()
        self._moved_at = 0.0
        self._pause = "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        match getattr(record, "pause", None):
            case {"reason": str(reason), "seconds": seconds}:
                until = time.monotonic() + float(seconds)
                if until > self._pause[1]:
                    self._pause = reason + _SIDES.get(getattr(record, "tag", ""), ""), until

    def add(self, seconds: float, activity: Activity) -> None:
        samples = self._samples
        if not samples or samples[-1].activity.step != activity.step:
            samples = deque()
        if not samples or samples[-1].activity.done != activity.done:
            self._moved_at = seconds
        samples.append(_Sample(seconds, activity))
        while seconds - samples[0].seconds > _SECONDS_FOR_RATE:
            samples.popleft()
        self._samples = samples

    def status(self) -> str:
        """Such as `Copying: 4,000 of 10,000 rows (40%), 2,000 a second, 3 s left`."""
        samples = list(self._samples)
        seconds, now = samples[-1]
        if now.step in ("finishing", "watching") or not (now.done or now.total):
            return now.step.capitalize()
        parts = [counted(now.done, "row")]
        if now.total:
            parts = [
                f"{now.done:,} of {counted(now.total, 'row')} ({100 * now.done // now.total}%)"
            ]
        # From the first rows on, since starting up says nothing of the pace.
        first = next((sample for sample in samples if sample.activity.done), samples[-1])
        if (rows := now.done - first.activity.done) and seconds - first.seconds >= 1:
            rate = rows / (seconds - first.seconds)
            parts.append(f"{rate:,.{0 if rate >= 10 else 1}f} a second")
            if now.total and now.total > now.done:
                parts.append(f"{roughly((now.total - now.done) / rate)} left")
        return f"{now.step.capitalize()}: {', '.join(parts)}"

    def waiting(self) -> str:
        """Says what holds the run up, or nothing."""
        reason, until = self._pause
        if (left := until - time.monotonic()) > 0:
            return f"Waiting {roughly(left)} for {reason}"
        samples = list(self._samples)
        since = samples[-1].seconds - _SECONDS_TO_JUDGE_BY
        if samples[0].seconds > since or samples[-1].activity.step == "watching":
            return ""
        latest = Counter(it.activity.waits_for for it in samples if it.seconds >= since)
        [(side, times)] = latest.most_common(1)
        side = side if times >= _MOSTLY * latest.total() else None
        if self._moved_at > since:
            return f"Waiting mostly for the {side}" if side else ""
        still = roughly(samples[-1].seconds - self._moved_at)
        return f"Waiting for the {side}, {still} so far" if side else f"No row read for {still}"


def roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
