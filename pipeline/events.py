"""The events that users receive, as JSON objects."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from stages.matching.entry import Entry
from stages.matching.matcher import Handoff
from stages.matching.routes import travel_seconds

Event = dict[str, Any]


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _event(kind: str, time: float, *causes: object) -> Event:
    """The id follows from the causes, so the same footage gives the same ids."""
    return {
        "id": hashlib.sha256(repr((kind, causes)).encode()).hexdigest()[:20],
        "type": kind,
        "time": iso_time(time),
    }


def _place(entry: Entry) -> dict[str, Any]:
    shot = entry.shot
    return {
        "camera": entry.camera,
        "time": iso_time(shot.time),
        "frame": shot.frame,
        "box": [round(side, 1) for side in shot.box],
        "frame_size": list(entry.frame_size),
        "sighting": entry.id,
    }


def handoff_event(handoff: Handoff, cause: Entry) -> Event:
    """`cause` is the sighting whose revision settled it."""
    source, arrival, evidence = handoff.source, handoff.arrival, handoff.evidence
    event = _event("handoff", cause.end, source.id, arrival.id, cause.id, cause.revision)
    return event | {
        "identity": arrival.identity,
        "score": round(evidence.score, 3),
        "from": _place(source),
        "to": _place(arrival),
        "travel_seconds": round(travel_seconds(source, arrival), 2)
        if source.timed and arrival.timed
        else None,
        "evidence": {
            "appearance": round(evidence.appearance, 3),
            "gait": None if evidence.gait is None else round(evidence.gait, 3),
            "deviations": round(evidence.deviations, 2),
        },
    }


def correction_event(handoff_id: str, arrival: Entry, cause: Entry) -> Event:
    event = _event("correction", cause.end, handoff_id)
    return event | {"corrects": handoff_id, "identity": arrival.identity, "to": _place(arrival)}


def merge_event(kept: int, absorbed: int, cause: Entry) -> Event:
    return _event("merge", cause.end, kept, absorbed, cause.id) | {"identity": kept, "absorbed": absorbed}


def lead_event(lead: Handoff) -> Event:
    """As a hand-off, but its score is gait's alone and `resembles` is the other person's number."""
    facts = {"score": round(lead.evidence.gait or 0, 3), "resembles": lead.source.identity}
    return handoff_event(lead, lead.arrival) | _event("lead", lead.arrival.end, lead.arrival.id) | facts


def camera_event(camera: str, problem: str | None, time: float) -> Event:
    if problem is None:
        return _event("camera_online", time, camera, time) | {"camera": camera}
    return _event("camera_offline", time, camera, time) | {"camera": camera, "reason": problem}
