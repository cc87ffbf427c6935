"""Gathers what is known about groups of sightings, with all that has been learned of the site."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stages.calibration import Calibration
from stages.fusion import THETA
from stages.gait import comparable_views
from stages.matching import model
from stages.matching.continuity import LONGEST_GAP_SECONDS, continuity
from stages.matching.entry import NO_CAMERA, OVERLAP_SECONDS, SOLID_WEIGHT, Entry, travel_seconds
from stages.matching.ground import Floor, learn_floor
from stages.matching.looks import Looks
from stages.matching.roster import Roster
from stages.matching.routes import Link, Routes
from stages.matching.transit import Transit, recency
from stages.vectors import unit

Group = tuple[Entry, ...]
# The sightings before a new one among which its person is expected.
_LATELY = 48
# In deviations above strangers: tracks this alike may teach the floor.
_LOOK_ALIKE = 2.0
_CAMERA, _START, _END, _SERIAL, _TIMED, _STILL, _COMPANY, _KINSHIP, _WEIGHT, _VIEW, _WALK_QUALITY = range(11)


@dataclass(frozen=True)
class _Summary:
    """A group's weighted sum of vectors, and a row of the columns above for each of its sightings."""

    vector: np.ndarray
    rows: np.ndarray


class SiteModel:
    """`threshold` is the model's cosine for a 1% false-match rate, and `theta` the weight of gait."""

    def __init__(
        self,
        threshold: float,
        theta: float,
        links: Iterable[Link] = (),
        calibration: Calibration | None = None,
    ) -> None:
        self.calibration, self._links = calibration, list(links)
        self._threshold = calibration.threshold if calibration else threshold
        self.theta = calibration.theta if calibration and calibration.theta is not None else theta
        self._usual = calibration.travel if calibration else {}
        named = (name for pair in (*(link.between for link in self._links), *self._usual) for name in pair)
        self.cameras = {name: code for code, name in enumerate(dict.fromkeys((NO_CAMERA, *named)))}
        self._routes = Routes(self._links, self._usual, self.cameras)
        self.floors: dict[tuple[str, str], Floor] = {}
        self.learn(Roster(), [])

    def learn(self, roster: Roster, recent: Sequence[Entry]) -> None:
        self._roster = roster
        for camera in sorted(roster.cameras - self.cameras.keys()):
            self.cameras[camera] = len(self.cameras)
        if len(self._routes.least) < len(self.cameras):
            self._routes = Routes(self._links, self._usual, self.cameras)
        seen = [entry for entry in recent if entry.camera != NO_CAMERA and not entry.still]
        solid = [entry for entry in recent if entry.camera != NO_CAMERA and entry.weight >= SOLID_WEIGHT]
        self.looks = Looks(solid, self._codes(solid), len(self.cameras), self._threshold, self.calibration)
        known = [entry for entry in seen if entry.identity]
        self._transit = Transit(
            self._codes(known),
            np.array([entry.start for entry in known]),
            np.array([entry.end for entry in known]),
            np.array([entry.identity for entry in known], int),
            [roster.is_first(entry) for entry in known],
            self._routes.overlap,
        )
        self._learn_floors([entry for entry in solid if len(entry.path) and not entry.still])
        self._placed: dict[Entry, tuple[np.ndarray, tuple[float, ...], np.ndarray | None]] = {}
        self._summary = lru_cache(2048)(self._summarise)
        self._continuity = lru_cache(4096)(continuity)
        self._agreement = lru_cache(4096)(self._agree)

    def _codes(self, entries: Sequence[Entry]) -> np.ndarray:
        return np.array([self.cameras[entry.camera] for entry in entries], int)

    def _learn_floors(self, entries: Sequence[Entry]) -> None:
        if len({entry.camera for entry in entries}) < 2:
            return
        starts, ends = np.array([(entry.start, entry.end) for entry in entries]).T
        cameras, vectors = self._codes(entries), self.looks.place(entries)
        at_once = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts) > 1
        alike = vectors @ vectors.T > self.looks.mean + _LOOK_ALIKE * self.looks.spread * (
            1 - self.looks.mean
        )
        pairs = defaultdict(list)
        for a, b in np.argwhere(at_once & alike & (cameras[:, None] < cameras)).tolist():
            pairs[entries[a].camera, entries[b].camera].append((entries[a], entries[b]))
        for names, own in pairs.items():
            own.sort(key=lambda pair: max(pair[0].start, pair[1].start))
            if floor := learn_floor(own, self.floors.pop(names, None)):
                self.floors[names] = floor

    def overlap(self, first: str, second: str) -> bool:
        """Whether two cameras are known to see one floor."""
        linked = self._routes.overlap[self.cameras[first], self.cameras[second]]
        return bool(linked) or (first, second) in self.floors or (second, first) in self.floors

    def facts(self, searching: bool = False) -> model.SiteFacts:
        """Whoever is searched for is as likely in the gallery as not, and as likely any of its people."""
        transit, people = self._transit, max(1, len(self._roster.identities))
        return model.SiteFacts(
            self.looks.spread,
            self.looks.tail,
            1.0 if searching else float((1 - transit.new_share) / transit.new_share),
            (1.0 if searching else float(transit.old_share)) / people,
            people,
            (self.theta / THETA) ** 2,
            self.calibration.match_deviations * self.looks.spread if self.calibration else -1.0,
        )

    def sums(self, groups: Sequence[Group], detailed: int) -> np.ndarray:
        """The model's sums × groups × groups.

        Time, place and gait are gathered only for pairs that include one of the first `detailed` groups.
        """
        self._place([entry for group in groups for entry in group if entry not in self._placed])
        summaries, count = [self._summary(group) for group in groups], len(groups)
        vectors, rows = np.array([s.vector for s in summaries]), np.concatenate([s.rows for s in summaries])
        owners = np.repeat(np.arange(count), [len(group) for group in groups])
        members = (owners == np.arange(count)[:, None]).astype(np.float32)
        cameras, weights, mean = rows[:, _CAMERA].astype(int), members @ rows[:, _WEIGHT], self.looks.mean

        sums = np.zeros((model.SUMS, count, count), np.float32)
        sums[model.LIKENESS] = (vectors @ vectors.T - mean * weights[:, None] * weights) / (1 - mean)
        width = len(self.cameras)
        by_camera = np.bincount(owners * width + cameras, rows[:, _KINSHIP], count * width).reshape(count, -1)
        sums[model.KINSHIP] = by_camera @ self.looks.kinship @ by_camera.T
        entries = [entry for group in groups for entry in group]
        near = sum(map(len, groups[:detailed]))
        pairs = members[:detailed, :near] @ self._pair_sums(entries, rows, cameras, near) @ members.T
        sums[model.WALKS :, :, :detailed] = pairs[model.WALKS :].swapaxes(1, 2)
        sums[model.WALKS :, :detailed] = pairs[model.WALKS :]
        return sums

    def _pair_sums(
        self, entries: list[Entry], rows: np.ndarray, cameras: np.ndarray, near: int
    ) -> np.ndarray:
        """The sums × the first `near` entries × all entries."""
        sums = np.zeros((model.SUMS, near, len(entries)), np.float32)
        own, other = rows[:near].T[..., None], rows.T
        gaps = np.maximum(own[_START], other[_START]) - np.minimum(own[_END], other[_END])
        filmed = (cameras[:near, None] * cameras > 0) & (own[_SERIAL] != other[_SERIAL])
        later, here = own[_SERIAL] > other[_SERIAL], cameras[:near, None]
        sources, arrivals = np.where(later, cameras, here), np.where(later, here, cameras)
        company = np.where(later, own[_COMPANY], other[_COMPANY])
        chances = self._transit.chance(sources, arrivals, gaps) * (1 - self._transit.old_share)
        sums[model.EXPECTED] = filmed * chances / np.maximum(company, recency(gaps))
        at_once = filmed * np.clip(-gaps - OVERLAP_SECONDS, 0, 2)
        sums[model.TWO_PLACES] = at_once * self._transit.separation[sources, arrivals]
        if self._routes.any:
            routes, timed = self._routes, filmed * own[_TIMED] * other[_TIMED]
            sums[model.FORBIDDEN] = timed * (gaps < routes.least[sources, arrivals])
            unusual = (gaps < routes.soonest[sources, arrivals]) | (gaps > routes.latest[sources, arrivals])
            sums[model.EXPECTED] *= 1 - timed * unusual

        broke_off = (np.abs(gaps - LONGEST_GAP_SECONDS / 2) < LONGEST_GAP_SECONDS / 2 + 1) | (
            own[_STILL] * other[_STILL] > 0
        )
        for a, b in np.argwhere(filmed & (here == cameras) & broke_off).tolist():
            sums[model.CONTINUITY, a, b], too_far = self._continuity(entries[a], entries[b])
            sums[model.TWO_PLACES, a, b] += 2 * too_far
        for a, b in np.argwhere((here != cameras) & (gaps < 0)).tolist() if self.floors else ():
            pair = (entries[a], entries[b]) if cameras[a] < cameras[b] else (entries[b], entries[a])
            sums[model.SAME_PLACE : model.OTHER_PLACE + 1, a, b] = self._agreement(*pair)

        walkers = np.flatnonzero(other[_WALK_QUALITY])
        if len(first := walkers[walkers < near]):
            walks = np.array([self._placed[entries[index]][2] for index in walkers.tolist()])
            quality = np.minimum(own[_WALK_QUALITY, first], other[_WALK_QUALITY, walkers])
            quality *= comparable_views(own[_VIEW, first], other[_VIEW, walkers])
            sums[model.WALKS, first[:, None], walkers] = quality * (walks[: len(first)] @ walks.T)
            sums[model.WALK_QUALITY, first[:, None], walkers] = quality
        return sums

    def _agree(self, first: Entry, second: Entry) -> tuple[float, float]:
        floor = self.floors.get((first.camera, second.camera))
        return floor.agreement(first, second) if floor else (0.0, 0.0)

    def _place(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        usual_walk = self.looks.usual_walk
        for entry, vector, clarity in zip(
            entries, self.looks.place(entries), self.looks.clarity(entries).tolist(), strict=True
        ):
            walk, weight = entry.walk if usual_walk is not None else None, clarity**2
            facts = self.cameras[entry.camera], entry.start, entry.end, entry.serial, entry.timed, entry.still
            gait = (walk.view, walk.quality) if walk else (0, 0)
            row = *facts, self._company(entry), weight * clarity, weight, *gait
            self._placed[entry] = weight * vector, row, unit(walk.vector - usual_walk) if walk else None

    def _company(self, entry: Entry) -> float:
        """The summed chances of all who were near when it began."""
        if entry.company is None:
            gaps = [
                travel_seconds(other, entry)
                for other in self._roster.before(entry.serial, _LATELY)
                if other.id not in entry.alongside
            ]
            entry.company = float(recency(np.array(gaps)).sum())
        return entry.company

    def _summarise(self, group: Group) -> _Summary:
        vectors, rows, _ = zip(*map(self._placed.__getitem__, group), strict=True)
        return _Summary(sum(vectors[1:], vectors[0]), np.array(rows, float))
