"""Events as JSON objects, with what has been learned since they were raised."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Literal

from pipeline.events import event_camera, event_seconds
from pipeline.gallery import tables
from pipeline.gallery.names import read_name
from pipeline.gallery.reading import (
    Logged,
    Verdict,
    existing_head,
    facts_of,
    find_event,
    json_rows,
    missing_event,
    missing_person,
    numbered_events,
    numbered_rows,
    with_arrays,
)
from pipeline.gallery.store import END, Snapshot, Span, all_keys, chunks, keys, numbered, rows, under
from pipeline.service.views import JsonObject, of_person
from stages.matching.appearance import SAMPLE_SIZE, solid_tracklets
from stages.matching.walks import UsualWalk

# Filters that few events pass together give a short page and a cursor, rather than a long wait.
_MOST_SCANNED = 4000
VerdictFilter = Verdict | Literal["unjudged"]


def one_event(snapshot: Snapshot, event_id: str) -> JsonObject:
    if logged := find_event(snapshot, event_id):
        return _view(snapshot, logged, lambda: _usual_walk(snapshot))
    raise missing_event(event_id)


def some_events(snapshot: Snapshot, ids: Iterable[str]) -> list[JsonObject]:
    """Those of them that are still stored."""
    site_walk = cache(lambda: _usual_walk(snapshot))
    return [_view(snapshot, logged, site_walk) for each in ids if (logged := find_event(snapshot, each))]


def _verdict(snapshot: Snapshot, logged: Logged) -> JsonObject:
    decided = numbered_rows(snapshot, tables.DECISIONS, filter(None, [logged.decision]))
    return {
        "verdict": logged.verdict,
        "decision": logged.decision,
        "judge": decided[0]["who"] if decided else None,
    }


def _view(snapshot: Snapshot, logged: Logged, site_walk: Callable[[], UsualWalk]) -> JsonObject:
    """An alert also gets the person's present number and name, gait, and its state."""
    event: JsonObject = logged.event | {"number": logged.number}
    if event["type"] == "rule":
        return _rule_view(snapshot, logged, event)
    if "from" not in event:
        return event
    source, arrival = pair = [facts_of(snapshot, event[side]["sighting"]) for side in ("from", "to")]
    shown = source if event["type"] == "watchlist" else arrival
    name = read_name(snapshot, person := shown["identity"] if shown else None)
    event |= {"person": person, "name": name and name.name} | _verdict(snapshot, logged)
    event["withdrawn"] = event["type"] == "handoff" and _is_withdrawn(event, source, arrival)
    # An alert comes within a second or so, and a walk takes two.
    walkers = [each for each in pair if each and each["walk"]]
    event |= {"walks": [each["id"] for each in walkers], "gait": event["evidence"]["gait"]}
    if len(walkers) == 2 and event["gait"] is None:
        first, second = (each.walk for each in with_arrays(snapshot, walkers))
        if (cosine := site_walk().cosine(first, second)) is not None:
            event["gait"] = round(cosine, 3)
    return event


def _rule_view(snapshot: Snapshot, logged: Logged, event: JsonObject) -> JsonObject:
    shown = facts_of(snapshot, event["to"]["sighting"]) or {}
    name = read_name(snapshot, person := shown.get("identity"))
    withdrawn = any(mark["event"] == event["id"] and not mark["stands"] for mark in shown.get("marks", ()))
    state = _verdict(snapshot, logged) | {"withdrawn": withdrawn}
    return event | state | {"person": person, "name": name and name.name}


def _is_withdrawn(event: JsonObject, source: JsonObject | None, arrival: JsonObject | None) -> bool:
    """A hand-off holds while its two sightings are one person. Once one has expired, its last state stays."""
    if source and arrival:
        return not arrival["identity"] or source["identity"] != arrival["identity"]
    return bool(arrival and not (arrival["came_from"] and arrival["handoff"] == event["id"]))


def _usual_walk(snapshot: Snapshot) -> UsualWalk:
    latest = keys(snapshot, Span(tables.TRACKLETS, backwards=True), SAMPLE_SIZE)[::-1]
    return UsualWalk.of(
        solid_tracklets(with_arrays(snapshot, numbered_rows(snapshot, tables.TRACKLETS, latest)))
    )


@dataclass(frozen=True)
class EventFilter:
    """Each part that is given must fit. Times are seconds since 1970."""

    types: Collection[str] = ()
    camera: str | None = None
    identity: int | None = None
    verdict: VerdictFilter | None = None
    rule: str | None = None
    since: float = -math.inf
    until: float = math.inf

    def passes(self, logged: Logged) -> bool:
        """But for `identity`."""
        event = logged.event
        return (
            (not self.types or event["type"] in self.types)
            and self.camera in (None, event_camera(event))
            and self.rule in (None, event.get("rule"))
            and self.verdict in (None, logged.verdict or "unjudged")
            and self.since <= event_seconds(event) <= self.until
        )


def events_page(
    snapshot: Snapshot, limit: int, before: int = 0, after: int | None = None, **filters: Any
) -> JsonObject:
    """Lists the events that pass an `EventFilter`.

    The newest first or, with `after`, the oldest. `next` goes in the same parameter for the next page.
    """
    head, site_walk, wanted = (
        existing_head(snapshot),
        cache(lambda: _usual_walk(snapshot)),
        EventFilter(**filters),
    )
    bounds = (numbered(after + 1), END) if after is not None else ("", numbered(before) if before else END)
    numbers, found = _candidates(snapshot, wanted, *bounds, backwards=after is None), []
    candidates = (
        logged for some in chunks(numbers, max(limit, 32)) for logged in numbered_events(snapshot, some)
    )
    for scanned, logged in enumerate(candidates, 1):
        if wanted.passes(logged):
            found.append(_view(snapshot, logged, site_walk))
        if len(found) == limit or scanned == _MOST_SCANNED:
            return {"events": found, "next": logged.number, "newest": head.events}
    return {
        "events": found,
        "next": None if after is None else max(after, head.events),
        "newest": head.events,
    }


def _candidates(
    snapshot: Snapshot, wanted: EventFilter, low: str, high: str, backwards: bool
) -> Iterator[str]:
    """Events' keys between two bounds, from the index that is likely to give the fewest."""
    judged = None if wanted.verdict == "unjudged" else wanted.verdict
    if wanted.identity is not None:
        if not (sightings := json_rows(snapshot, of_person("person", wanted.identity))):
            raise missing_person(wanted.identity)
        unordered = {numbered(number) for each in sightings.values() for number in each["events"]}
    elif backwards and not judged and (math.isfinite(wanted.since) or math.isfinite(wanted.until)):
        return all_keys(snapshot, _back_in_time(snapshot, wanted, high))
    else:
        terms: dict[str, list] = {
            "verdict": [judged],
            "camera": [wanted.camera],
            "type": list(set(wanted.types or (("rule", "correction") if wanted.rule else ()))),
        }
        index = next((name for name, own in terms.items() if any(own)), None)
        prefixes = [under(tables.EVENTS, index, str(term)).low for term in terms[index]] if index else [""]
        spans = (Span(tables.EVENTS, index, prefix + low, prefix + high, backwards) for prefix in prefixes)
        return heapq.merge(*(all_keys(snapshot, span) for span in spans), reverse=backwards)
    return iter(sorted((key for key in unordered if low <= key < high), reverse=backwards))


def _back_in_time(snapshot: Snapshot, wanted: EventFilter, before: str) -> Span:
    """A period's events from before the one with this key. If that is gone, its predecessor comes first."""
    span = Span(
        tables.EVENTS, "time", tables.time_term(wanted.since), tables.time_term(wanted.until) + " ", True
    )
    if before == END:
        return span
    for key, value in islice(rows(snapshot, Span(tables.EVENTS, high=before + "\x01", backwards=True)), 1):
        position = tables.EVENTS.positions(key, value)["time"] + "\x01" * (key != before)
        return span._replace(high=min(span.high, position))
    return span._replace(high="")
