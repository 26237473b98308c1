"""Reports how far a replica is behind, from its state file alone."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from graphferry.json_text import to_json
from graphferry.runner.state.file import Freshness, read_saved


@dataclass(frozen=True)
class ModelStatus:
    """One model of a replica. Both are None until a run has copied all of it."""

    current_as_of: str | None
    """All that the source held at this time has arrived."""
    lag_seconds: float | None


@dataclass(frozen=True, kw_only=True)
class StatusReport:
    """What a state file says of its copy."""

    version: int = 1
    exit_code: int
    """1 if the lag is unknown or over `max_lag`, where that was given."""
    source: str | None
    destination: str | None
    last_success: str | None
    """When the last run or round that succeeded ended."""
    lag_seconds: float | None
    """The largest lag of any model. None if that of one is unknown."""
    max_lag_seconds: float | None
    models: dict[str, ModelStatus]

    def to_json(self) -> str:
        return to_json(asdict(self), indent=True)


def status_of(path: Path, max_lag: float | None = None) -> StatusReport:
    """Takes no lock: a run replaces the file whole."""
    saved, now = read_saved(path), datetime.now(UTC)
    known = (saved and saved.freshness) or Freshness()

    def since(time: datetime | None) -> float | None:
        return round(max((now - time).total_seconds(), 0), 3) if time else None

    times = list(known.models.values()) or [known.succeeded]
    lag = since(min(filter(None, times))) if all(times) else None
    return StatusReport(
        exit_code=int(max_lag is not None and (lag is None or lag > max_lag)),
        source=saved.source.address if saved else None,
        destination=saved.destination.address if saved and saved.destination else None,
        last_success=_text(known.succeeded),
        lag_seconds=lag,
        max_lag_seconds=max_lag,
        models={n: ModelStatus(_text(t), since(t)) for n, t in sorted(known.models.items())},
    )


def _text(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds") if time else None
