"""People and sightings as lines of text."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any


def clock(iso: str | None, zone: tzinfo | None = None) -> str:
    """Local time. Footage without a start counts from 1970, and is shown as time elapsed."""
    if iso is None:
        return "never"
    moment = datetime.fromisoformat(iso)
    return (
        f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S.%f}" if moment.year > 1970 else f"{moment:%H:%M:%S.%f}"
    )[:-5]


def title(person: dict[str, Any]) -> str:
    if person.get("identity") is None:
        return "an undecided track"
    return f"person {person['identity']}" + (f" ({person['name']})" if person.get("name") else "")


def percent(probability: float) -> str:
    """No match is certain, so 100% is never shown."""
    return f"{min(probability, 0.99):.0%}"


def duration(seconds: float) -> str:
    unit, size = next(
        each for each in (("h", 3600), ("min", 60), ("s", 1)) if seconds >= 2 * each[1] or each[1] == 1
    )
    return f"{seconds / size:.0f} {unit}"


def rule_words(event: dict[str, Any]) -> str:
    """What a rule's alert says of its person, or of its crowd."""
    place = "the site" if event["places"][-1] == "site" else event["places"][-1]
    if event["kind"] == "occupancy":
        return f"{event['count']} {'person is' if event['count'] == 1 else 'people are'} at {place}"
    if event["kind"] == "dwells":
        return f"{title(event)} has been at {place} for {duration(event['seconds'])}"
    if event["kind"] == "route":
        return f"{title(event)} went {' -> '.join(event['places'])} in {duration(event['seconds'])}"
    return f"{title(event)} entered {place}"


def event_words(event: dict[str, Any]) -> tuple[str, str]:
    """A heading and a sentence for any event."""
    kind, who, camera = event["type"], title(event), event.get("to", event)["camera"]
    if kind == "rule":
        return event["rule"], rule_words(event)
    if kind == "correction":
        outcome = f"was about {who}" if event.get("stands") else "is withdrawn"
        return (
            "Correction",
            f"{'the alert ' + event['rule'] if 'rule' in event else 'an alert'} at {camera} {outcome}",
        )
    if kind == "handoff":
        return "Hand-off", f"{who} went {event['from']['camera']} -> {camera}"
    if kind == "watchlist":
        return "Watchlist", f"someone like {who} is at {camera}"
    if kind == "lead":
        return "Weak lead", f"{who} walks like person {event['resembles']}, in other clothes"
    if kind == "merge":
        return "Merge", f"Person {event['absorbed']} is {who}"
    if kind == "reassign":
        return "Reassignment", f"A track of person {event['previous']} at {camera} is now {who}"
    return (
        "Camera",
        f"{camera} is offline: {event['reason']}" if kind == "camera_offline" else f"{camera} is online",
    )


def print_sightings(sightings: Iterable[dict[str, Any]]) -> None:
    for each in sightings:
        seen = f"{clock(each['start'])} to {clock(each['end'])}  {each['camera']}"
        print(f"  {seen if each['camera'] else 'enrolled picture'}  {each['sighting']}")
