"""What an operator can change. Each edit works in a transaction, and gives its answer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pipeline.gallery import codec, decisions, removal, tables
from pipeline.gallery.decisions import Decision
from pipeline.gallery.names import Name
from pipeline.gallery.reading import (
    facts_of,
    find_event,
    missing_event,
    missing_person,
    missing_sighting,
    numbered_rows,
)
from pipeline.gallery.transaction import Transaction
from pipeline.printing import edit_words
from stages.errors import InputError
from stages.matching import constraints
from stages.matching.tracklet import Tracklet

Answer = dict[str, Any]
USUAL_NAME_SECONDS = 30 * 86400.0


def enrol(
    transaction: Transaction, who: str, name: str, reason: str, seconds: float, content: bytes
) -> Answer:
    sighting, decision = codec.unpack_sighting(content), decisions.begin(transaction, who, "enroll")
    tracklet = constraints.enrol(transaction.pool, decision.ruling, sighting)
    transaction.keep(sighting, tracklet)
    identity = decision.subject["identity"] = tracklet.identity or 0
    named = Name(name, reason, time.time() + seconds, True, [tracklet.serial])
    decisions.change_name(transaction, decision, identity, named)
    return _recorded(transaction, decision, identity)


def set_name(
    transaction: Transaction,
    who: str,
    identity: int,
    name: str,
    reason: str,
    seconds: float | None,
    watched: bool | None = None,
) -> Answer:
    """Names or renames a person and, with `watched`, puts them on the watchlist or takes them off.

    Without `seconds` a name keeps its expiry. An empty name removes it for good, with any photos.
    """
    _members(transaction, identity)
    if not name:
        removal.end_name(transaction, identity)
        return {"identity": identity, "removed": True}
    kept = [each.serial for each in transaction.pool.exemplars(identity)]
    named = transaction.names.get(identity) or Name("", "", time.time() + USUAL_NAME_SECONDS, False, kept)
    expires_at = time.time() + seconds if seconds else named.expires_at
    named = replace(named, name=name, reason=reason or named.reason, expires_at=expires_at)
    decision = decisions.begin(transaction, who, "name", identity=identity)
    if watched is not None:
        named, decision.subject["watched"] = replace(named, watched=watched), watched
    decisions.change_name(transaction, decision, identity, named)
    return _recorded(transaction, decision, identity)


def unwatch(transaction: Transaction, who: str, identity: int) -> Answer:
    """The name and any photos stay until they expire, so that it can be undone."""
    _members(transaction, identity)
    if not ((name := transaction.names.get(identity)) and name.watched):
        raise InputError(f"Person {identity} is not on the watchlist.")
    return set_name(transaction, who, identity, name.name, "", None, watched=False)


def merge(
    transaction: Transaction,
    who: str,
    identity: int,
    absorbed: int | Sequence[int] = (),
    tracks: Sequence[str] = (),
    overrule: bool = False,
) -> Answer:
    """Gives a person the sightings of one or several others, and any undecided `tracks`."""
    others = [absorbed] if isinstance(absorbed, int) else list(dict.fromkeys(absorbed))
    for each in (identity, *others):
        _members(transaction, each)
    if identity in others or not (others or tracks):
        raise InputError("A person can be merged only with someone else.")
    decision = decisions.begin(transaction, who, "merge", identity=identity, absorbed=absorbed)
    for each in others:
        _merge(transaction, decision, identity, each)
    for track in (_tracklet(transaction, key) for key in dict.fromkeys(tracks)):
        if track.identity not in (None, identity):
            raise InputError(
                f"The track '{track.id}' is person {track.identity}'s. Merge that person instead."
            )
        if track.identity is None:
            constraints.merge(transaction.pool, decision.ruling, identity, [track])
    return _recorded(transaction, decision, identity, overrule)


def _merge(transaction: Transaction, decision: Decision, identity: int, absorbed: int) -> None:
    names = [transaction.names[each] for each in (identity, absorbed) if each in transaction.names]
    if len({each.name for each in names}) > 1:
        raise InputError("These two have different names. Rename one first, or remove its name.")
    constraints.merge(transaction.pool, decision.ruling, identity, transaction.pool.sightings_of(absorbed))
    if absorbed in transaction.names:
        lists: Any = {
            field: [number for each in names for number in getattr(each, field)]
            for field in ("kept", "identities", "decisions")
        }
        longest, watched = max(names, key=lambda each: each.expires_at), any(each.watched for each in names)
        decisions.change_name(transaction, decision, absorbed, None)
        decisions.change_name(transaction, decision, identity, replace(longest, watched=watched, **lists))


def split(
    transaction: Transaction, who: str, identity: int, sightings: Sequence[str], overrule: bool = False
) -> Answer:
    everyone = _members(transaction, identity)
    leaving = sorted((_tracklet(transaction, key) for key in set(sightings)), key=lambda each: each.serial)
    if any(each.identity != identity for each in leaving):
        raise InputError(f"Not all of these sightings are person {identity}'s.")
    if not 0 < len(leaving) < len(everyone):
        raise InputError("Choose some of the person's sightings, and leave at least one.")
    decision = decisions.begin(transaction, who, "split", identity=identity, sightings=len(leaving))
    return _recorded(transaction, decision, _split(transaction, decision, leaving), overrule)


def _split(
    transaction: Transaction, decision: Decision, leaving: Sequence[Tracklet], identity: int | None = None
) -> int:
    former = leaving[0].identity or 0
    identity = constraints.split(transaction.pool, decision.ruling, leaving, identity)
    if name := removal.anchored_name(transaction, former):
        decisions.change_name(transaction, decision, former, name)
    return identity


def judge(transaction: Transaction, who: str, event: str, same: bool, overrule: bool = False) -> Answer:
    """Answers an alert. Confirming joins its two people if they are apart, and rejecting parts them."""
    logged, pool = find_event(transaction.store, event), transaction.pool
    if logged is None or "from" not in logged.event:
        raise missing_event(event)
    source, arrival = (_tracklet(transaction, logged.event[side]["sighting"]) for side in ("from", "to"))
    if logged.verdict == ("confirmed" if same else "rejected") and (source.person == arrival.person) == same:
        nothing = {"moved": 0, "words": f"That alert was {logged.verdict} already."}
        return {"identity": arrival.identity, "decision": logged.decision} | nothing
    decision = decisions.begin(transaction, who, "confirm" if same else "reject", event=event)
    decision.alert = logged.number
    if not same and source.person == arrival.person:
        earlier = decisions.load(transaction, logged.decision) if logged.decision else None
        _split(transaction, decision, *_parting(transaction, source, arrival, earlier))
    elif same and source.identity and arrival.identity and source.identity != arrival.identity:
        # The named or else the older number stays.
        pair = sorted(
            (source.identity, arrival.identity), key=lambda each: (each not in transaction.names, each)
        )
        _merge(transaction, decision, *pair)
    (constraints.confirm if same else constraints.reject)(pool, decision.ruling, source, arrival)
    return _recorded(transaction, decision, arrival.identity, overrule)


def _parting(
    transaction: Transaction, source: Tracklet, arrival: Tracklet, confirmation: Decision | None
) -> tuple[list[Tracklet], int | None]:
    """Who leaves at a rejection, and for which number. Two whom a confirmation joined part as they were."""
    pool = transaction.pool
    for former, _, serials in confirmation.ruling.moves if confirmation else ():
        joined = [each for each in pool.load(serials) if each.identity == source.identity]
        if (source in joined) != (arrival in joined):
            return joined, None if pool.members(former) else former
    transaction.matcher.learn()
    return constraints.followers(pool, source, arrival, transaction.matcher.site.appearance.place), None


def undo(transaction: Transaction, who: str, decision: int) -> Answer:
    answer = {
        "decision": decision,
        "moved": decisions.undo(transaction, decisions.load(transaction, decision)),
    }
    transaction.relearn()
    return answer | {"words": edit_words("undo", answer)}


def erase(transaction: Transaction, who: str, identity: int | None, sightings: Sequence[str]) -> Answer:
    found = numbered_rows(
        transaction.store, tables.TRACKLETS, _members(transaction, identity) if identity else ()
    )
    for key in sightings:
        if (facts := facts_of(transaction.store, key)) is None:
            raise missing_sighting(key)
        found.append(facts)
    distinct = list({each["serial"]: each for each in found}.values())
    return {"sightings": len(distinct), "events": removal.erase(transaction, distinct)}


def calibrate(transaction: Transaction, who: str, content: bytes = b"") -> Answer:
    """Stores a calibration or, without content, removes it."""
    from stages.matching.calibration import Calibration

    if content and Calibration.from_bytes(content).model != transaction.head.model:
        raise InputError("This calibration is for another appearance model.")
    transaction.put(*tables.CALIBRATION, content or None)
    transaction.relearn()
    return {}


def _recorded(
    transaction: Transaction, decision: Decision, identity: int | None, overrule: bool = False
) -> Answer:
    decision.subject["to"] = identity
    decisions.record(transaction, decision, overrule)
    transaction.relearn()
    return {"identity": identity, "to": identity, "decision": decision.number} | decision.outcome


def _members(transaction: Transaction, identity: int) -> Sequence[int]:
    if members := transaction.pool.members(identity):
        return members
    raise missing_person(identity)


def _tracklet(transaction: Transaction, sighting_id: str) -> Tracklet:
    if tracklet := transaction.pool.get(sighting_id):
        return tracklet
    raise missing_sighting(sighting_id)


EDITS: dict[str, Callable[..., Answer]] = {
    "enroll": enrol,
    "name": set_name,
    "unwatch": unwatch,
    "merge": merge,
    "split": split,
    "judge": judge,
    "undo": undo,
    "erase": erase,
    "calibrate": calibrate,
}
