"""Parses a `cronexpression`: five fields, in UTC. Sunday is 0 or 7."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_FORM = "minute (0-59), hour (0-23), day-of-month (1-31), month (1-12) and day-of-week (0-7)"


def check(text: str) -> None:
    """Raises ValueError if the expression is invalid."""
    next_after(text, datetime.now(UTC))


def next_after(text: str, moment: datetime) -> datetime:
    fields = ["*" if field == "?" else field for field in text.split()]
    if len(fields) != 5:
        raise ValueError(f"expected five fields, and found {len(fields)}. They are {_FORM}")
    if not (fields[2].startswith("*") or fields[4].startswith("*")):
        raise ValueError(
            "it gives a day-of-month and a day-of-week. Cron runs when either fits, and DataPull "
            "when both do, so make one of them *. The first Monday of a month is MON#1"
        )
    try:
        return next(CronSim(" ".join(fields), moment.astimezone(UTC)))
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}. The fields are {_FORM}") from None
    except StopIteration:
        raise ValueError("there is no such day, so it would never run") from None
