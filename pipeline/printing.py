"""People, sightings, events and edits as lines of text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

_WATCHING: dict[object, str] = {True: "watch", False: "unwatch"}
_EDITS = {
    "confirm": "Confirmed an alert",
    "reject": "Rejected an alert",
    "merge": "Merged {whom} into {who}",
    "split": "Split {who}",
    "name": "Named {who}",
    "unname": "Removed the name of {who}",
    "watch": "Put {who} on the watchlist",
    "unwatch": "Took {who} off the watchlist",
    "enroll": "Enrolled {who}",
    "undo": "Undid decision {decision}",
    "erase": "Erased {whom}",
    "search": "Searched by {whom}",
    "export": "Exported a report on {who}",
    "folders": "Exported the pictures of {who}",
    "train": "Began to train weights on the gallery",
    "play": "Played video of {who}",
    "shapes": "Changed the zones and masks of {camera}",
    "add-account": "Added the {role} account {account}",
    "remove-account": "Removed the account {account}",
    "sign-out": "Signed {whom} out",
    "calibrate": "Changed the calibration",
    "backup": "Made a backup",
    "restore": "Restored a backup",
}


def is_dated(iso: str) -> bool:
    """Footage without a start counts from 1970."""
    return datetime.fromisoformat(iso).year > 1970


def clock(iso: str | None, zone: tzinfo | None = None) -> str:
    """The time in a zone or, of footage without a start, the time elapsed."""
    if iso is None:
        return "never"
    moment = datetime.fromisoformat(iso)
    return (f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S.%f}" if is_dated(iso) else f"{moment:%H:%M:%S.%f}")[
        :-5
    ]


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
    if kind == "restored":
        return "Restored", f"an alert at {camera} stands again, about {who}"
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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def people_words(identities: int | Sequence[int]) -> str:
    *others, last = [identities] if isinstance(identities, int) else identities
    return f"people {', '.join(map(str, others))} and {last}" if others else f"person {last}"


def edit_words(action: str, facts: Mapping[str, Any]) -> str:
    """A sentence for a decision or a line of the audit log. It holds no person's name."""
    who = people_words(own) if (own := facts.get("identities") or facts.get("identity")) else "someone"
    if action == "judge":
        action = "confirm" if facts.get("same") else "reject"
    if action == "name":
        action = "unname" if facts.get("removed") else _WATCHING.get(facts.get("watched"), action)
    words = _EDITS.get(action, action.capitalize()).format_map(
        defaultdict(str, facts, who=who, whom=_object_words(action, facts, who))
    )
    if moved := facts.get("moved"):
        where = f"to person {facts['to']}" if facts.get("to") else "back"
        words += f", which moved {counted(moved, 'sighting')} {where}"
    elif moved == 0 and "to" in facts and action in ("confirm", "reject"):
        words += ", which moved no sighting"
    return f"{words}."


def _object_words(action: str, facts: Mapping[str, Any], who: str) -> str:
    if action == "merge":
        return people_words(facts["absorbed"]) if facts.get("absorbed") else "an undecided track"
    if action == "search":
        by = {"picture": "a picture", "filter": "filters"}.get(facts.get("by", ""), "a sighting")
        found = [each for each in facts.get("matched", ()) if each]
        return f"{by}, and found {people_words(found)}" if found else by
    if action == "erase" and not facts.get("identity"):
        return counted(len(facts.get("sightings", ())), "sighting")
    return facts.get("account") or ("everyone" if action == "sign-out" else who)


def print_sightings(sightings: Iterable[dict[str, Any]], zone: tzinfo | None) -> None:
    for each in sightings:
        start, end = (clock(each[side], zone) for side in ("start", "end"))
        print(f"  {start} to {end}  {each['camera']}  {each['sighting']}")
