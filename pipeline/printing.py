"""People and sightings as lines of text."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any


def clock(iso: str | None) -> str:
    """Local time. Footage without a start counts from 1970, and is shown as time elapsed."""
    if iso is None:
        return "never"
    moment = datetime.fromisoformat(iso)
    return (f"{moment.astimezone():%Y-%m-%d %H:%M:%S.%f}" if moment.year > 1970 else f"{moment:%H:%M:%S.%f}")[
        :-5
    ]


def title(person: dict[str, Any]) -> str:
    if person.get("identity") is None:
        return "an undecided track"
    return f"person {person['identity']}" + (f" ({person['name']})" if person.get("name") else "")


def percent(probability: float) -> str:
    """No match is certain, so 100% is never shown."""
    return f"{min(probability, 0.99):.0%}"


def print_sightings(sightings: Iterable[dict[str, Any]]) -> None:
    for each in sightings:
        seen = f"{clock(each['start'])} to {clock(each['end'])}  {each['camera']}"
        print(f"  {seen if each['camera'] else 'enrolled picture'}  {each['sighting']}")
