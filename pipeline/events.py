"""The events that users receive, as JSON objects."""

import hashlib
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from stages.matching.tracklet import Tracklet, travel_seconds

if TYPE_CHECKING:
    from stages.matching.announcing import Handoff
    from stages.rules.triggers import Rule

Event = dict[str, Any]


class Cause(NamedTuple):
    """When something was settled, and by what. Ids follow from it, so the same footage gives the same ids."""

    time: float
    key: object

    @classmethod
    def of(cls, revision: Tracklet) -> "Cause":
        return cls(revision.end, (revision.id, revision.revision))

    @classmethod
    def now(cls) -> "Cause":
        return cls(time.time(), time.time_ns())


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def event_seconds(event: Event) -> float:
    return datetime.fromisoformat(event["time"]).timestamp()


def event_camera(event: Event) -> str:
    return str(event.get("to", event)["camera"])


def _event(kind: str, cause: Cause, *subjects: object) -> Event:
    digest = hashlib.sha256(repr((kind, cause.key, subjects)).encode()).hexdigest()
    return {"id": digest[:20], "type": kind, "time": iso_time(cause.time)}


def place(tracklet: Tracklet) -> dict[str, Any]:
    shot = tracklet.shot
    return {
        "camera": tracklet.camera,
        "time": iso_time(shot.time),
        "frame": shot.frame,
        "box": [round(side, 1) for side in shot.box],
        "frame_size": list(tracklet.frame_size),
        "sighting": tracklet.id,
    }


def handoff_event(handoff: "Handoff", cause: Cause, kind: str = "handoff") -> Event:
    source, arrival, evidence = handoff.source, handoff.arrival, handoff.evidence
    timed = source.timed and arrival.timed
    return _event(kind, cause, source.id, arrival.id) | {
        "identity": arrival.identity,
        "probability": round(evidence.probability, 4),
        "score": round(evidence.score, 3),
        "from": place(source),
        "to": place(arrival),
        "travel_seconds": round(travel_seconds(source, arrival), 2) if timed else None,
        "evidence": {
            "appearance": round(evidence.appearance, 3),
            "gait": None if evidence.gait is None else round(evidence.gait, 3),
            "deviations": round(evidence.z_score, 2),
            "log_odds": {name: round(part, 2) + 0.0 for name, part in evidence.log_odds.items()},
        },
    }


def correction_event(handoff_id: str, arrival: Tracklet, cause: Cause) -> Event:
    facts = {"corrects": handoff_id, "identity": arrival.identity, "to": place(arrival)}
    return _event("correction", cause, handoff_id) | facts


def restored_event(alert_id: str, arrival: Tracklet, cause: Cause) -> Event:
    facts = {"restores": alert_id, "identity": arrival.identity, "to": place(arrival)}
    return _event("restored", cause, alert_id) | facts


def merge_event(kept: int, absorbed: int, shown: Tracklet, cause: Cause) -> Event:
    return _event("merge", cause, kept, absorbed) | {
        "identity": kept,
        "absorbed": absorbed,
        "to": place(shown),
    }


def reassign_event(tracklet: Tracklet, previous: int, cause: Cause) -> Event:
    facts = {"identity": tracklet.identity, "previous": previous, "to": place(tracklet)}
    return _event("reassign", cause, tracklet.id, previous) | facts


def lead_event(lead: "Handoff") -> Event:
    """Makes a lead: as a hand-off, but its score is gait's alone and `resembles` is the other's number."""
    facts = {"score": round(lead.evidence.gait or 0, 3), "resembles": lead.source.identity}
    return handoff_event(lead, Cause.of(lead.arrival), "lead") | facts


def watchlist_event(match: "Handoff", cause: Cause) -> Event:
    """Makes a watchlist alert: as a hand-off from the enrolled picture, with the watched person's number."""
    return handoff_event(match, cause, "watchlist") | {"identity": match.source.identity}


def rule_event(rule: "Rule", shown: Tracklet, cause: Cause) -> Event:
    facts = {"rule": rule.name, "kind": rule.kind, "places": [each.name for each in rule.places]}
    return (
        _event("rule", cause, rule.name, shown.id) | facts | {"identity": shown.identity, "to": place(shown)}
    )


def is_alert(event: Event) -> bool:
    """Whether it is one of those that come with pictures."""
    return event["type"] in ("handoff", "watchlist", "lead", "rule")


def camera_event(camera: str, problem: str | None, now: float) -> Event:
    if problem is None:
        return _event("camera_online", Cause(now, now), camera) | {"camera": camera}
    return _event("camera_offline", Cause(now, now), camera) | {"camera": camera, "reason": problem}
