"""Gathers what is known about groups of sightings, with all that has been learned of the site."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stages.fusion import THETA
from stages.matching import model
from stages.matching.appearance import AppearanceStatistics, solid_tracklets
from stages.matching.calibration import Calibration
from stages.matching.continuity import LONGEST_GAP_SECONDS, continuity
from stages.matching.ground import Agreements, Floor, learn_floor
from stages.matching.routes import CameraLink, Routes
from stages.matching.stature import Statures, stature_odds
from stages.matching.tracklet import NO_CAMERA, OVERLAP_SECONDS, Tracklet
from stages.matching.transit import Transit, recency
from stages.matching.walks import UsualWalk

Group = tuple[Tracklet, ...]
# A z-score against impostors: tracks this alike may teach the floor.
_LOOK_ALIKE = 2.0
# The pairs of cameras whose floors are fitted at one time. Where there are more, they take turns.
_MOST_FLOORS = 24
# Nobody changes their clothes within the first of these hours, and anyone may have after the second.
_CHANGING_HOURS = 3, 8
_CHANGED = 0.5

_CAMERA, _START, _END, _SERIAL, _TIMED, _STILL, _COMPANY = range(7)
_KINSHIP, _WEIGHT, _WALK_QUALITY, _STATURE, _VARIANCE = range(7, 12)


@dataclass(frozen=True)
class _Summary:
    """A group's weighted sum of vectors, and a row of the columns above for each of its sightings."""

    vector: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class SiteSample:
    """All that a site is learned from. The same sample gives the same model.

    Attributes:
        identities, firsts: who each tracklet was taken to be, and whether it was that person's first.
        floors: those that were known before.
    """

    tracklets: Sequence[Tracklet]
    identities: Sequence[int | None]
    firsts: Sequence[bool]
    cameras: Sequence[str]
    floors: Mapping[tuple[str, str], Floor]


class SiteModel:
    """All that is known or has been learned of a site.

    `threshold` is the model's cosine for a 1% false-match rate, and `theta` the weight of gait.
    """

    def __init__(
        self,
        threshold: float,
        theta: float,
        links: Iterable[CameraLink] = (),
        calibration: Calibration | None = None,
    ) -> None:
        self.calibration, self._links = calibration, list(links)
        self._threshold = calibration.threshold if calibration else threshold
        self.theta = calibration.theta if calibration and calibration.theta is not None else theta
        self._usual = calibration.travel if calibration else {}
        named = (name for pair in (*(link.between for link in self._links), *self._usual) for name in pair)
        self.cameras = {name: code for code, name in enumerate(dict.fromkeys((NO_CAMERA, *named)))}
        self._routes = Routes(self._links, self._usual, self.cameras)
        self.learn(SiteSample([], [], [], list(self.cameras), {}))

    def learn(self, sample: SiteSample) -> None:
        self.sample, self.floors, recent = sample, dict(sample.floors), sample.tracklets
        if list(self.cameras) != sample.cameras:
            self.cameras = {name: code for code, name in enumerate(sample.cameras)}
            self._routes = Routes(self._links, self._usual, self.cameras)
        seen = [tracklet for tracklet in recent if tracklet.camera != NO_CAMERA and not tracklet.still]
        firsts = dict(zip(recent, sample.firsts, strict=True))
        solid = solid_tracklets(recent)
        self.appearance = AppearanceStatistics(
            solid, self._codes(solid), len(self.cameras), self._threshold, self.calibration
        )
        self.walks, self._statures = UsualWalk.of(solid), Statures(seen)
        known = [tracklet for tracklet in seen if tracklet.identity]
        self._transit = Transit(
            self._codes(known),
            np.array([tracklet.start for tracklet in known]),
            np.array([tracklet.end for tracklet in known]),
            np.array([tracklet.identity for tracklet in known], int),
            [firsts[tracklet] for tracklet in known],
            self._routes.overlap,
        )
        self._learn_floors([tracklet for tracklet in solid if len(tracklet.path) and not tracklet.still])
        self._floor_at = {
            codes: floor
            for names, floor in self.floors.items()
            if 0 < (codes := tuple(self.cameras.get(name, 0) for name in names))[0] < codes[1]
        }
        self._share_floor = np.zeros((len(self.cameras),) * 2, bool)
        for first, second in self._floor_at:
            self._share_floor[first, second] = self._share_floor[second, first] = True
        self._placed: dict[Tracklet, tuple[np.ndarray, tuple[float, ...], np.ndarray | None]] = {}
        self._summary = lru_cache(2048)(self._summarise)
        self._continuity = lru_cache(4096)(continuity)
        self._agreements = Agreements()

    def _codes(self, tracklets: Sequence[Tracklet]) -> np.ndarray:
        return np.array([self.cameras[tracklet.camera] for tracklet in tracklets], int)

    def _learn_floors(self, tracklets: Sequence[Tracklet]) -> None:
        if len({tracklet.camera for tracklet in tracklets}) < 2:
            return
        starts, ends = np.array([(tracklet.start, tracklet.end) for tracklet in tracklets]).T
        cameras, vectors = self._codes(tracklets), self.appearance.place(tracklets)
        at_once = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts) > 1
        alike = vectors @ vectors.T > self.appearance.mean + _LOOK_ALIKE * self.appearance.spread * (
            1 - self.appearance.mean
        )
        first, second = np.nonzero(at_once & alike & (cameras[:, None] < cameras))
        between = cameras[first] * len(self.cameras) + cameras[second]
        due = np.random.default_rng(tracklets[-1].serial).permutation(np.unique(between))[:_MOST_FLOORS]
        for code in sorted(due):
            pairs = [(tracklets[a], tracklets[b]) for a, b in np.c_[first, second][between == code].tolist()]
            pairs.sort(key=lambda pair: max(pair[0].start, pair[1].start))
            names = pairs[0][0].camera, pairs[0][1].camera
            if floor := learn_floor(pairs, self.floors.pop(names, None)):
                self.floors[names] = floor

    def overlap(self, first: str, second: str) -> bool:
        """Whether two cameras are known to see one floor."""
        linked = self._routes.overlap[self.cameras[first], self.cameras[second]]
        return bool(linked) or (first, second) in self.floors or (second, first) in self.floors

    def facts(self, people: int, searching: bool) -> model.SiteFacts:
        """Gives what the model needs of the site.

        Whoever is searched for is as likely in the gallery as not, and as likely any of its people.
        """
        transit, people = self._transit, max(1, people)
        return model.SiteFacts(
            self.appearance.spread,
            self.appearance.tail,
            1.0 if searching else float((1 - transit.new_share) / transit.new_share),
            (1.0 if searching else float(transit.old_share)) / people,
            people,
            (self.theta / THETA) ** 2,
            self.calibration.match_z_score * self.appearance.spread if self.calibration else -1.0,
            # A wrong merge is the worst error, so outside a search gait has to be sure to overrule clothes.
            _CHANGED if searching else _CHANGED * (1 - model.CONFIDENT),
        )

    def sums(self, groups: Sequence[Group], detailed: int) -> np.ndarray:
        """The model's sums × groups × groups.

        Time, place and gait are gathered only for pairs that include one of the first `detailed` groups.
        """
        self._place([tracklet for group in groups for tracklet in group if tracklet not in self._placed])
        summaries, count = [self._summary(group) for group in groups], len(groups)
        vectors, rows = np.array([s.vector for s in summaries]), np.concatenate([s.rows for s in summaries])
        owners = np.repeat(np.arange(count), [len(group) for group in groups])
        members = (owners == np.arange(count)[:, None]).astype(np.float32)
        cameras, weights, mean = (
            rows[:, _CAMERA].astype(int),
            members @ rows[:, _WEIGHT],
            self.appearance.mean,
        )

        sums = np.zeros((model.SUMS, count, count), np.float32)
        sums[model.LIKENESS] = (vectors @ vectors.T - mean * weights[:, None] * weights) / (1 - mean)
        width = len(self.cameras)
        by_camera = np.bincount(owners * width + cameras, rows[:, _KINSHIP], count * width).reshape(count, -1)
        sums[model.KINSHIP] = by_camera @ self.appearance.kinship @ by_camera.T
        tracklets = [tracklet for group in groups for tracklet in group]
        near = sum(map(len, groups[:detailed]))
        pairs = members[:detailed, :near] @ self._pair_sums(tracklets, rows, cameras, near) @ members.T
        sums[model.WALKS :, :, :detailed] = pairs[model.WALKS :].swapaxes(1, 2)
        sums[model.WALKS :, :detailed] = pairs[model.WALKS :]
        return sums

    def _pair_sums(
        self, tracklets: list[Tracklet], rows: np.ndarray, cameras: np.ndarray, near: int
    ) -> np.ndarray:
        """The sums × the first `near` tracklets × all tracklets."""
        sums = np.zeros((model.SUMS, near, len(tracklets)), np.float32)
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
            sums[model.CONTINUITY, a, b], too_far = self._continuity(tracklets[a], tracklets[b])
            sums[model.TWO_PLACES, a, b] += 2 * too_far
        if self._floor_at:
            walked = np.array([len(each.path) > 0 for each in tracklets])
            shared = self._share_floor[here, cameras] & (gaps < 0) & walked[:near, None] & walked
            sums[model.SAME_PLACE : model.OTHER_PLACE + 1, shared] = self._agree(tracklets, cameras, shared)

        apart = np.interp(gaps / 3600, _CHANGING_HOURS, (0, 1))
        sums[model.SAME_DAY] = 1 - apart * filmed * own[_TIMED] * other[_TIMED]
        sums[model.MEASURED] = measured = filmed * (own[_VARIANCE] * other[_VARIANCE] > 0)
        variances = own[_VARIANCE] + other[_VARIANCE] + ~measured
        sums[model.STATURES] = measured * stature_odds(own[_STATURE] - other[_STATURE], variances)
        walkers = np.flatnonzero(other[_WALK_QUALITY])
        if len(first := walkers[walkers < near]):
            walks = np.array([self._placed[tracklets[index]][2] for index in walkers.tolist()])
            quality = np.minimum(own[_WALK_QUALITY, first], other[_WALK_QUALITY, walkers])
            sums[model.WALKS, first[:, None], walkers] = quality * (walks[: len(first)] @ walks.T)
            sums[model.WALK_QUALITY, first[:, None], walkers] = quality
        return sums

    def _agree(self, tracklets: list[Tracklet], cameras: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """SAME_PLACE and OTHER_PLACE for the marked pairs."""
        a, b = np.nonzero(shared)
        first, second = np.where(cameras[a] < cameras[b], (a, b), (b, a))
        codes = zip(cameras[first].tolist(), cameras[second].tolist(), strict=True)
        pairs = zip(*(map(tracklets.__getitem__, each.tolist()) for each in (first, second)), strict=True)
        questions = list(zip(pairs, map(self._floor_at.__getitem__, codes), strict=True))
        return np.array(self._agreements(questions)).reshape(-1, 2).T

    def _place(self, tracklets: Sequence[Tracklet]) -> None:
        if not tracklets:
            return
        for tracklet, vector, clarity in zip(
            tracklets,
            self.appearance.place(tracklets),
            self.appearance.clarity(tracklets).tolist(),
            strict=True,
        ):
            walk, weight = self.walks.place(tracklet.walk), clarity**2
            quality = tracklet.walk.quality if tracklet.walk and walk is not None else 0
            facts = (
                self.cameras[tracklet.camera],
                tracklet.start,
                tracklet.end,
                tracklet.serial,
                tracklet.timed,
                tracklet.still,
            )
            row = (
                *facts,
                tracklet.company,
                weight * clarity,
                weight,
                quality,
                *self._statures.measure(tracklet),
            )
            self._placed[tracklet] = weight * vector, row, walk

    def _summarise(self, group: Group) -> _Summary:
        vectors, rows, _ = zip(*map(self._placed.__getitem__, group), strict=True)
        return _Summary(sum(vectors[1:], vectors[0]), np.array(rows, float))
