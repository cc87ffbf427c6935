"""Learns, without labels, how alike one person's sightings look at this site, and how alike impostors do.

Impostors are pairs of different people, such as those whom one camera shows at once.
The crops of one track are one person, and so, less surely, are the sightings that share an identity.
"""

from collections.abc import Sequence

import numpy as np

from stages.matching.calibration import Calibration
from stages.matching.tracklet import NO_CAMERA, SOLID_WEIGHT, Tracklet
from stages.matching.whitening import Whitening
from stages.vectors import unit

# What is usual, until a site has shown its own: the deviation of impostors' cosines, how far above their
# mean the model's threshold lies, and 1 less the cosine between two crops of a track.
_USUAL_SPREAD, _USUAL_MARGIN, _USUAL_SCATTER = 0.15, 0.38, 0.25
# One person's tracks differ about as their crops do, and a little even if those are all alike.
_LEAST_VARIANCE = 1.05
# Of the kinship within a camera, the share between two cameras whose own looks are not yet known.
_ACROSS_CAMERAS = 0.73
# The usual values count for this many pairs of impostors, and tracks.
_ASSUMED_PAIRS, _ASSUMED_TRACKS = 10, 2
# The usual kinship counts for this many sightings. With fewer, wrong matches lower it and so invite more.
_ASSUMED_KIN = 100
# A tail shorter than usual takes many pairs to show.
_USUAL_TAIL, _TAIL_PAIRS = 0.6, 250
# The latest sightings, from which a site is learned.
SAMPLE_SIZE = 300


class AppearanceStatistics:
    """The site's whitening, and its cosines for one person and for impostors.

    Learned from `solid` sightings, whose cameras' numbers are `cameras`, out of `camera_count`.

    Attributes:
        mean, spread: of the cosine between impostors. `mean` is taken out of all the other cosines here.
        tail: the cosine beyond which hardly any impostors lie.
        kinship: for each pair of cameras, the cosine between one person's sightings, given many crops.
        impostors_look_alike: the model alone would take most impostors for one person.
    """

    def __init__(
        self,
        solid: Sequence[Tracklet],
        cameras: np.ndarray,
        camera_count: int,
        threshold: float,
        calibration: Calibration | None,
    ) -> None:
        self._calibration = calibration
        raw, names = self._calibrated(solid), [tracklet.camera for tracklet in solid]
        self._whitening = Whitening(raw, [tracklet.person for tracklet in solid], names)

        whitened = self._whitening.whiten(raw, names)
        vectors, people = unit(whitened), _numbered([tracklet.person for tracklet in solid])
        cosines, (impostors, pairs) = vectors @ vectors.T, _impostors(solid, people)
        usual_mean = (
            max(0.0, (threshold - _USUAL_MARGIN) / (1 - _USUAL_MARGIN)) * (1 - self._whitening.share) ** 2
        )
        trust, seen = pairs / (pairs + _ASSUMED_PAIRS), cosines[impostors] if pairs else np.zeros(1)
        self.mean = float(np.clip(trust * seen.mean() + (1 - trust) * usual_mean, -0.2, 0.95))
        variance = np.mean((seen - self.mean) ** 2) / (1 - self.mean) ** 2
        self.spread = float(np.sqrt(trust * variance + (1 - trust) * _USUAL_SPREAD**2))
        tail = (np.quantile(seen, 0.99) - self.mean) / (1 - self.mean)
        self.tail = float(_USUAL_TAIL + pairs / (pairs + _TAIL_PAIRS) * min(0, tail - _USUAL_TAIL))
        self.impostors_look_alike = bool(trust > 0.5 and np.median((raw @ raw.T)[impostors]) > threshold)

        scatters = [tracklet.scatter for tracklet in solid if tracklet.scatter is not None]
        scatter = (sum(scatters) + _ASSUMED_TRACKS * _USUAL_SCATTER) / (len(scatters) + _ASSUMED_TRACKS)
        power = float(np.mean(np.vecdot(whitened, whitened))) if solid and not calibration else 1.0
        # A crop's noise, against what is left of a vector once the site's common look is gone.
        self._noise = scatter / max(power * (1 - self.mean), scatter)
        same = people[:, None] == people
        np.fill_diagonal(same, False)
        self.kinship = self._kinship(
            solid, (cosines - self.mean) / (1 - self.mean), same, cameras, camera_count
        )

    def place(self, tracklets: Sequence[Tracklet]) -> np.ndarray:
        """Their unit vectors in the site's space."""
        return self._whitening.place(self._calibrated(tracklets), [tracklet.camera for tracklet in tracklets])

    def clarity(self, tracklets: Sequence[Tracklet]) -> np.ndarray:
        """The cosine between each one's vector and the one that many crops would have given."""
        weights = np.array([tracklet.weight for tracklet in tracklets], np.float32)
        return np.sqrt(weights / (weights + self._noise))

    def _calibrated(self, tracklets: Sequence[Tracklet]) -> np.ndarray:
        if not tracklets:
            return np.empty((0, 1), np.float32)
        vectors = np.array([tracklet.appearance for tracklet in tracklets])
        if self._calibration:
            return self._calibration.place(vectors, [tracklet.camera for tracklet in tracklets])
        return vectors

    def _kinship(
        self,
        solid: Sequence[Tracklet],
        cosines: np.ndarray,
        same: np.ndarray,
        cameras: np.ndarray,
        count: int,
    ) -> np.ndarray:
        usual = np.where(
            np.eye(count), 1, np.interp(self._whitening.share, (0.4, 1), (_ACROSS_CAMERAS, 1))
        ) / (_LEAST_VARIANCE + self._noise)
        (first, second), clarity = np.nonzero(same), self.clarity(solid)
        # Someone with many sightings has many more pairs, which say little more.
        shares, places = 1 / same.sum(axis=1)[first], cameras[first] * count + cameras[second]
        observed, expected = (
            np.bincount(places, shares * values, count**2).reshape(count, count)
            for values in (cosines[first, second], clarity[first] * clarity[second])
        )
        return ((observed + _ASSUMED_KIN * usual) / (expected + _ASSUMED_KIN)).astype(np.float32)


def solid_tracklets(tracklets: Sequence[Tracklet]) -> list[Tracklet]:
    """Those that a camera saw well enough to learn from."""
    return [each for each in tracklets if each.camera != NO_CAMERA and each.weight >= SOLID_WEIGHT]


def _numbered(people: Sequence[int | str]) -> np.ndarray:
    numbers: dict[int | str, int] = {}
    return np.array([numbers.setdefault(person, len(numbers)) for person in people], int)


def _impostors(solid: Sequence[Tracklet], people: np.ndarray) -> tuple[np.ndarray, int]:
    """Which pairs of sightings are of people once seen together, and how many pairs of people that is."""
    place = {tracklet.id: index for index, tracklet in enumerate(solid)}
    apart = np.zeros((people.max(initial=-1) + 1,) * 2, bool)
    together = [
        (index, place[key])
        for index, tracklet in enumerate(solid)
        for key in tracklet.alongside & place.keys()
        if tracklet.seen_with(solid[place[key]])
    ]
    apart[tuple(people[np.array(together, int).reshape(-1, 2).T])] = True
    apart = (apart | apart.T) & ~np.eye(len(apart), dtype=bool)
    return apart[np.ix_(people, people)], int(apart.sum()) // 2
