"""The log of operators' decisions: recording one, finding those that it contradicts, and undoing it."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pipeline import events
from pipeline.events import Cause, Event, iso_time
from pipeline.gallery import tables
from pipeline.gallery.names import Name
from pipeline.gallery.reading import NotFound, find_event
from pipeline.gallery.removal import end_name, named_events
from pipeline.gallery.store import numbered
from pipeline.gallery.transaction import Transaction
from pipeline.gallery.writer import corrections
from pipeline.printing import edit_words
from stages.errors import InputError
from stages.matching import constraints
from stages.matching.constraints import Ruling
from stages.matching.tracklet import Tracklet

Action = Literal["confirm", "reject", "merge", "split", "name", "enroll"]
_VERDICTS: dict[str, Any] = {"confirm": "confirmed", "reject": "rejected"}


class Conflict(InputError):
    """An edit contradicts earlier decisions, so the operator must be asked."""

    def __init__(self, message: str, decisions: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.decisions = decisions


@dataclass
class Decision:
    """One entry of the log. It holds numbers, and earlier names only while the present name lasts.

    Attributes:
        subject: what the operator asked for, and under `to` the number that the sightings then had.
        alert: the number of the event that it judged.
        names: by identity, the name that it replaced.
        overruled: the decisions that gave way to it.
        state: an overruled decision's links and verdict are out of force until the later one is undone.
    """

    ruling: Ruling
    time: float
    who: str
    action: Action
    subject: dict[str, Any]
    alert: int | None = None
    names: dict[str, Any] = field(default_factory=dict)
    overruled: list[int] = field(default_factory=list)
    state: Literal["standing", "overruled", "undone"] = "standing"

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Decision":
        return cls(**{**facts, "ruling": Ruling(**facts["ruling"])})

    @property
    def number(self) -> int:
        return self.ruling.number

    @property
    def view(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("who", "action", "subject", "state", "overruled")}
        return {"decision": self.number, "time": iso_time(self.time), **facts, **self.outcome}

    @property
    def outcome(self) -> dict[str, Any]:
        """How many sightings it moved, and a sentence that says so."""
        moved = {"moved": len(self.ruling.moved)}
        return moved | {"words": edit_words(self.action, self.subject | moved)}


def begin(transaction: Transaction, who: str, action: Action, **subject: Any) -> Decision:
    transaction.head.decisions += 1
    return Decision(Ruling(transaction.head.decisions), time.time(), who, action, subject)


def load(transaction: Transaction, number: int) -> Decision:
    if facts := transaction.json(tables.DECISIONS, numbered(number)):
        return Decision.from_facts(facts)
    raise NotFound(f"There is no decision {number}.")


def save(transaction: Transaction, decision: Decision) -> None:
    facts = vars(decision) | {"ruling": vars(decision.ruling)}
    transaction.put_json(tables.DECISIONS, numbered(decision.number), facts)


def change_name(transaction: Transaction, decision: Decision, identity: int, name: Name | None) -> None:
    before = transaction.names.get(identity)
    decision.names.setdefault(str(identity), before and vars(before))
    if name:
        identities, numbers = sorted({*name.identities, identity}), sorted({*name.decisions, decision.number})
        name = replace(name, identities=identities, decisions=numbers)
    transaction.put_name(identity, name)


def record(transaction: Transaction, decision: Decision, overrule: bool = False) -> None:
    """Ends a decision whose ruling has been applied. Raises Conflict, unless it may `overrule`."""
    pool, ruling = transaction.pool, decision.ruling
    numbers = constraints.contradicted(pool, ruling.moved)
    numbers |= {each.decision for each in transaction.logged(filter(None, [decision.alert])) if each.decision}
    earlier = [load(transaction, number) for number in sorted(numbers)]
    if not overrule and (conflicts := [each for each in earlier if not _plainly_replaces(decision, each)]):
        told = " ".join(f"Decision {d.number}, by {d.who}: {d.outcome['words']}" for d in conflicts[:5])
        raise Conflict(f"This contradicts an earlier decision. {told}", [each.view for each in conflicts])
    for each in earlier:
        _set_state(transaction, each, "overruled")
    decision.overruled = sorted(numbers)
    _set_state(transaction, decision, "standing")
    moves = [(each, former) for former, _, serials in ruling.moves for each in pool.load(serials)]
    _tell(transaction, moves, pool.load([serial for serial, _ in ruling.withdrawn]))


def _plainly_replaces(decision: Decision, earlier: Decision) -> bool:
    """One's own new answer to an alert, or a merge or split that reverses one, needs no question."""
    if decision.alert:
        return decision.alert == earlier.alert and (
            decision.who == earlier.who or decision.action == earlier.action
        )
    return earlier.action in ("merge", "split")


def _set_state(transaction: Transaction, decision: Decision, state: Any) -> None:
    decision.state, standing = state, state == "standing"
    constraints.set_links(transaction.pool, decision.ruling, standing)
    for logged in transaction.logged(filter(None, [decision.alert])):
        verdict, number = (_VERDICTS[decision.action], decision.number) if standing else (None, None)
        transaction.put_event(replace(logged, verdict=verdict, decision=number))
        if (verdict == "rejected") != (logged.verdict == "rejected") and not transaction.head.upgrading:
            _tell_of_verdict(transaction, logged.event, rejected=verdict == "rejected")
    save(transaction, decision)


def _tell_of_verdict(transaction: Transaction, alert: Event, rejected: bool) -> None:
    """A hand-off or a rule's alert follows from who is who. The others go by their verdict alone."""
    if alert["type"] in ("watchlist", "lead") and (arrival := transaction.pool.get(alert["to"]["sighting"])):
        make = events.correction_event if rejected else events.restored_event
        transaction.raise_events([make(alert["id"], arrival, Cause.now())])


def undo(transaction: Transaction, decision: Decision) -> int:
    """Puts back identities, links, verdicts and names, and gives the number of sightings that moved.

    Later decisions that build on it must go first.
    """
    if decision.state != "standing":
        advice = " Undo the decision that overruled it first." * (decision.state == "overruled")
        raise InputError(f"Decision {decision.number} has been {decision.state}.{advice}")
    if decision.action in ("name", "enroll") and not decision.names:
        raise InputError(f"The name of decision {decision.number} has been removed, or has expired.")
    pool, ruling = transaction.pool, decision.ruling
    moves = [(each, each.identity) for group, _ in constraints.returning(pool, ruling) for each in group]
    moving = [each for each, _ in moves]
    _refuse(decision, _later_decisions(transaction, decision, moving))

    _set_state(transaction, decision, "undone")
    standing = constraints.undo(pool, ruling)
    restored = [load(transaction, number) for number in decision.overruled]
    for each in restored:
        _set_state(transaction, each, "standing")
    linked = {serial for each in restored for _, serial, _ in each.ruling.links}
    _refuse(decision, constraints.contradicted(pool, linked | {each.serial for each in moving}))
    _restore_names(transaction, decision)
    _tell(transaction, moves, [arrival for arrival, _ in pool.withdraw_handoffs(moving)], standing)
    return len(moving)


def _later_decisions(transaction: Transaction, decision: Decision, moving: list[Tracklet]) -> set[int]:
    pool, moves = transaction.pool, decision.ruling.moves
    # Those who stayed count only if their number is gone.
    witnesses = pool.load(
        [each for former, each, _ in moves if each is not None and not pool.members(former)]
    )
    numbers = {
        number
        for each in (*moving, *witnesses)
        for own in (each.pins, *each.must_link.values(), *each.cannot_link.values())
        for number in own
    }
    people = {*map(int, decision.names), *(each.identity for each in moving)}
    for identity, name in transaction.names.items():
        if decision.number in name.decisions or identity in people:
            numbers.update(name.decisions)
    return {number for number in numbers if number > decision.number}


def _refuse(decision: Decision, in_the_way: set[int]) -> None:
    if in_the_way:
        raise InputError(
            f"Decision {max(in_the_way)} stands in the way of undoing {decision.number}. Undo it first."
        )


def _restore_names(transaction: Transaction, decision: Decision) -> None:
    before = {int(identity): facts and Name(**facts) for identity, facts in decision.names.items()}
    present = [transaction.names[identity] for identity in before.keys() & transaction.names.keys()]
    for identity, name in before.items():
        if not any(before.values()):
            end_name(transaction, identity)
        else:
            identities = sorted({number for each in present for number in each.identities})
            transaction.put_name(identity, name and replace(name, identities=identities))
    restored = {name.name for name in before.values() if name}
    for undone in (each for each in present if each.name not in restored):
        named = named_events(transaction, undone)
        transaction.unname_events(each for each in named if each.event.get("name") == undone.name)
    decision.names = {}
    save(transaction, decision)


def _tell(
    transaction: Transaction,
    moves: Sequence[tuple[Tracklet, int | None]],
    withdrawn: list[Tracklet],
    restored: Sequence[Tracklet] = (),
) -> None:
    """Raises the events of an edit. `moves` has each tracklet's former identity."""
    cause, left = Cause.now(), defaultdict(list)
    raised = corrections(transaction, withdrawn, cause)
    for tracklet, former in moves:
        transaction.outdate_tracks([tracklet.camera])
        left[former].append(tracklet)
    for former, moved in left.items():
        if former and moved[-1].identity and not transaction.pool.members(former):
            raised.append(events.merge_event(moved[-1].identity, former, moved[-1], cause))
        elif former:
            raised += [
                events.reassign_event(each, former, cause) for each in moved if each.identity != former
            ]
    for arrival in (*restored, *_rejoined(transaction, [each for each, _ in moves])):
        if handoff := transaction.storage(arrival).handoff:
            raised.append(events.restored_event(handoff, arrival, cause))
    transaction.raise_events(raised)


def _rejoined(transaction: Transaction, moved: list[Tracklet]) -> Iterator[Tracklet]:
    """Restores the withdrawn hand-offs whose two sightings these moves have brought together."""
    pool = transaction.pool
    for arrival in pool.load(sorted({each for own in moved for each in (own.serial, *own.handed_to)})):
        handoff = None if arrival.came_from else transaction.storage(arrival).handoff
        logged = find_event(transaction.store, handoff) if handoff else None
        if logged and constraints.restore_handoff(pool, logged.event["from"]["sighting"], arrival):
            yield arrival
