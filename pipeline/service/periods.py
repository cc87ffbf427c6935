"""Reads the period that a user asks about."""

import math
from datetime import tzinfo

from pipeline.settings.values import iso_moment
from stages.errors import InputError


def period(since: str | None, until: str | None, zone: tzinfo | None = None) -> tuple[float, float]:
    """Two ISO 8601 times as seconds since 1970. Either may be left open, or have no zone but `zone`."""
    first, last = _seconds(since, zone, -math.inf), _seconds(until, zone, math.inf)
    if first > last:
        raise InputError("The time to search from is later than the time to search until.")
    return first, last


def _seconds(text: str | None, zone: tzinfo | None, usual: float) -> float:
    try:
        return (
            (moment := iso_moment(text)).replace(tzinfo=moment.tzinfo or zone).timestamp() if text else usual
        )
    except (ValueError, OverflowError) as error:
        raise InputError(f"'{text}' is no time to search by: {error}.") from None
