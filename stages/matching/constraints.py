"""Applies operators' decisions as must-link and cannot-link constraints, and takes them back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stages.matching.pool import TrackletPool
from stages.matching.tracklet import NO_CAMERA, Tracklet
from stages.records import Sighting

LinkKind = Literal["must_link", "cannot_link"]
# Of those who stay at a split, this many are each told apart. The matcher moves no older ones.
_LATEST_STAYING = 256


@dataclass
class Ruling:
    """All that one decision did to who is who, by serial numbers, so that it can be undone.

    Attributes:
        links: each has a kind and two tracklets.
        moves: a former identity, a tracklet that stayed in it if any did, and those that left it.
        created: the identity that it gave out.
        withdrawn: the arrival and the source's id of each hand-off that it overturned.
    """

    number: int
    pinned: list[int] = field(default_factory=list)
    links: list[tuple[LinkKind, int, int]] = field(default_factory=list)
    moves: list[tuple[int | None, int | None, list[int]]] = field(default_factory=list)
    created: int | None = None
    withdrawn: list[tuple[int, str]] = field(default_factory=list)

    @property
    def moved(self) -> list[int]:
        return [serial for _, _, serials in self.moves for serial in serials]


def enrol(pool: TrackletPool, ruling: Ruling, sighting: Sighting) -> Tracklet:
    """Adds an enrolled photo under a number of its own, since a guess would put a name on a stranger."""
    tracklet = pool.hold(sighting)
    pool.assign(tracklet, pool.new_identity())
    pin(pool, ruling, [tracklet])
    return tracklet


def merge(pool: TrackletPool, ruling: Ruling, kept: int, theirs: Sequence[Tracklet]) -> None:
    """`theirs` is all of another person, or one undecided track."""
    ours = pool.sightings_of(kept)
    _move(pool, ruling, theirs, kept)
    pin(pool, ruling, [*ours, *theirs])
    link(pool, ruling, "must_link", [(ours[-1], theirs[-1])])


def split(
    pool: TrackletPool, ruling: Ruling, leaving: Sequence[Tracklet], identity: int | None = None
) -> int:
    """Gives some sightings of one person a new number, or an unused one that they had before."""
    former = leaving[0].identity
    ruling.created = identity or pool.new_identity()
    _move(pool, ruling, leaving, ruling.created)
    pin(pool, ruling, leaving)
    # They are pinned to one another, so it is enough that the last is told apart from all who may move.
    *others, last = leaving
    pairs = [(each, other) for other in pool.exemplars(former, count=4) for each in others]
    pairs += [(last, other) for other in pool.exemplars(former, count=_LATEST_STAYING)]
    link(pool, ruling, "cannot_link", pairs)
    return ruling.created


def confirm(pool: TrackletPool, ruling: Ruling, source: Tracklet, arrival: Tracklet) -> None:
    """Must-links two sightings that share an identity, or of which one has none yet."""
    identity = source.identity or arrival.identity or pool.new_identity()
    if undecided := [each for each in (source, arrival) if not each.identity]:
        _move(pool, ruling, undecided, identity)
    pin(pool, ruling, [source, arrival])
    link(pool, ruling, "must_link", [(source, arrival)])


def reject(pool: TrackletPool, ruling: Ruling, source: Tracklet, arrival: Tracklet) -> None:
    """Cannot-links two sightings that do not share an identity."""
    pin(pool, ruling, [arrival] if arrival.identity else [])
    link(pool, ruling, "cannot_link", [(source, arrival)])


def followers(
    pool: TrackletPool, source: Tracklet, arrival: Tracklet, place: Callable[[list[Tracklet]], np.ndarray]
) -> list[Tracklet]:
    """The arrival of a wrong hand-off, and the later sightings that are more like it than like the source.

    Sightings that operators have linked go or stay together. `place` gives tracklets' unit vectors.
    """
    person = pool.sightings_of(arrival.identity)
    later = [each for each in person if each.camera != NO_CAMERA and arrival.began_before(each)]
    new, old, *vectors = place([arrival, source, *later])
    alike = [each for each, own in zip(later, vectors, strict=True) if own @ new > own @ old]
    staying = _must_linked(pool, [source], {arrival.serial})
    leaving = _must_linked(pool, [arrival, *alike], staying)
    return [each for each in person if each.serial in leaving]


def _must_linked(pool: TrackletPool, tracklets: Iterable[Tracklet], but: set[int]) -> set[int]:
    """These tracklets and all that must-links lead to, by no way that passes one of `but`."""
    reached: set[int] = set()
    new = {each.serial for each in tracklets} - but
    while new:
        reached |= new
        new = {other for each in pool.load(new) for other in each.must_link} - reached - but
    return reached


def contradicted(pool: TrackletPool, serials: Iterable[int]) -> set[int]:
    """The decisions whose links with these tracklets do not hold now."""
    numbers = set()
    for tracklet in pool.load(list(serials)):
        for links, same in ((tracklet.must_link, True), (tracklet.cannot_link, False)):
            for other in pool.load(links):
                if (other.person == tracklet.person) != same:
                    numbers.update(links[other.serial])
    return numbers


def set_links(pool: TrackletPool, ruling: Ruling, in_force: bool) -> None:
    """Puts a ruling's links on the tracklets, or takes them off."""
    held = {each.serial: each for each in pool.load({end for _, *ends in ruling.links for end in ends})}
    for kind, *ends in ruling.links:
        for own, other in (ends, ends[::-1]):
            if own in held:
                links = getattr(pool.touch(held[own]), kind)
                numbers = set(links.pop(other, ())) - {ruling.number} | (
                    {ruling.number} if in_force else set()
                )
                links |= {other: sorted(numbers)} if numbers else {}


def returning(pool: TrackletPool, ruling: Ruling) -> list[tuple[list[Tracklet], int | None]]:
    """What undoing a ruling would move, and to which identities."""
    plan = []
    for former, witness, serials in ruling.moves:
        moved = pool.load(serials)
        # Whoever has joined a split-off person since goes back with them.
        if ruling.created and moved and moved[0].identity == ruling.created:
            moved = pool.sightings_of(ruling.created)
        # The matcher may have merged the former identity into another.
        stayed = [] if witness is None or pool.members(former) else pool.load([witness])
        plan.append((moved, (stayed[0].identity if stayed else None) or former))
    return plan


def undo(pool: TrackletPool, ruling: Ruling) -> list[Tracklet]:
    """Gives the arrivals whose hand-offs stand again."""
    set_links(pool, ruling, in_force=False)
    for tracklets, identity in returning(pool, ruling):
        for tracklet in tracklets:
            pool.assign(tracklet, identity)
    for tracklet in pool.load(ruling.pinned):
        pool.touch(tracklet).pins.discard(ruling.number)
    arrivals = ((each, source) for serial, source in ruling.withdrawn for each in pool.load([serial]))
    return [arrival for arrival, source in arrivals if restore_handoff(pool, source, arrival)]


def restore_handoff(pool: TrackletPool, source_id: str, arrival: Tracklet) -> bool:
    """Puts a withdrawn hand-off back in force, if its two sightings are one person again."""
    source = pool.get(source_id)
    if source is None or source.person != arrival.person or arrival.came_from:
        return False
    pool.hand_off(source, arrival)
    return True


def _move(pool: TrackletPool, ruling: Ruling, tracklets: Sequence[Tracklet], identity: int) -> None:
    """The tracklets share an identity, or have none."""
    former = tracklets[0].identity
    for tracklet in tracklets:
        pool.assign(tracklet, identity)
    witness = next(reversed(pool.members(former)), None)
    ruling.moves.append((former, witness, [each.serial for each in tracklets]))
    ruling.withdrawn += [(arrival.serial, source) for arrival, source in pool.withdraw_handoffs(tracklets)]


def pin(pool: TrackletPool, ruling: Ruling, tracklets: Iterable[Tracklet]) -> None:
    for tracklet in tracklets:
        if ruling.number not in tracklet.pins:
            pool.touch(tracklet).pins.add(ruling.number)
            ruling.pinned.append(tracklet.serial)


def link(
    pool: TrackletPool, ruling: Ruling, kind: LinkKind, pairs: Iterable[tuple[Tracklet, Tracklet]]
) -> None:
    ruling.links += [(kind, first.serial, second.serial) for first, second in pairs]
    set_links(pool, ruling, in_force=True)
