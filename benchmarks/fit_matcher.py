"""Fits the weights of `stages/matching/model.py`, and prints them.

python -m benchmarks.fit_matcher --data DIR --models DIR --market DIR

The sites marked as fitted, and Market-1501's training people, are played with the true identities. At each
step the model is asked who a sighting, or a person's last few, belongs to. The weights are those that give
the right answers the most probability, with each kind of footage counting alike.
"""

from collections import Counter, defaultdict
from dataclasses import astuple
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks import footage
from benchmarks.sites import FITTED, SITES
from benchmarks.stream import market_stream, scattered
from benchmarks.tracklets import TrackedSite
from stages.fusion import THETA
from stages.matching import model
from stages.matching.evidence import SiteModel
from stages.matching.matcher import Matcher
from stages.matching.solution import Solution

_CANDIDATES = 12
# Some labels are wrong, and some tracks change person.
_MISLABELLED = 0.003
_NEW_SITE_TRACKS, _NEW_SITE_PEOPLE = 40, 5
# These are set on whole runs. No site has twins, and the network tells its training people apart too well.
_HELD = "together", "closeness", "crowd"
# The floor alone answers many questions, so its weights would grow without bound.
_PENALTY = 3e-6


def questions(sightings, person_of, threshold):
    """For each: the sums and lengths to each candidate, the site's facts, and which candidate is right."""
    rng, numbers = np.random.default_rng(0), {}
    matcher = Matcher(SiteModel(threshold, THETA))
    pool = matcher.pool
    for sighting in (each for each in sightings if each.id in person_of):
        identity = numbers.setdefault(person_of[sighting.id], len(numbers) + 1)
        tracklet = matcher.hold(sighting)
        matcher.learn()
        pool.assign(tracklet, identity)
        near = (other.identity for other in pool.around(tracklet.serial, 16))
        people = [*pool.nearest("people", tracklet.appearance, _CANDIDATES), *near]
        own = pool.exemplars(identity, count=8)
        for free in [[tracklet]] + [own[rng.integers(len(own)) :]] * (tracklet.final and len(own) > 1):
            solution = Solution(
                matcher.site, pool, free, dict.fromkeys(filter(None, [*people, identity]), np.inf)
            )
            if solution.rests:
                sums, lengths = solution.against_people()
                yield sums, lengths, solution.facts, np.array([each == identity for each in solution.rests])


def new_sites(stream):
    """Short streams of a few people each, for the first minutes of a site."""
    for start in range(0, len(stream) - _NEW_SITE_TRACKS, _NEW_SITE_TRACKS // 2):
        part = stream[start : start + _NEW_SITE_TRACKS]
        people = list(dict.fromkeys(_person(track) for track in part))[:_NEW_SITE_PEOPLE]
        yield [track for track in part if _person(track) in people]


def _person(track):
    return track.id.partition("-")[0]


class Examples:
    def __init__(self, kinds):
        asked = [question for questions in kinds.values() for question in questions]
        self.kinds = np.repeat(list(kinds), [len(questions) for questions in kinds.values()])
        sums, lengths, facts, right = zip(*asked, strict=True)
        counts = [len(each) for each in lengths]
        self._starts, self._right = np.cumsum(counts) - counts, np.concatenate(right)
        self._sums, self._lengths = np.concatenate(sums, axis=1).astype(float), np.concatenate(lengths)
        self._facts = model.SiteFacts(*np.repeat([astuple(each) for each in facts], counts, axis=0).T)
        self._new = np.add.reduceat(self._right, self._starts) == 0
        sizes = Counter(self.kinds)
        self._shares = np.array([1 / sizes[kind] for kind in self.kinds]) / len(sizes)

    def surprise(self, weights):
        """At each right answer, in nats."""
        odds = np.exp(model.log_odds(self._sums, self._lengths, self._facts, weights).clip(-60, 60))
        right, total = (np.add.reduceat(each, self._starts) for each in (odds * self._right, odds))
        return -np.log(_MISLABELLED + (right + self._new) / (total + 1))

    def fit(self, held=_HELD):
        names = [name for name in model.WEIGHTS if name not in held]

        def weights(values):
            return model.WEIGHTS | dict(zip(names, values.tolist(), strict=True))

        def loss(values):
            return self._shares @ self.surprise(weights(values)) + _PENALTY * values @ values

        return weights(minimize(loss, [model.WEIGHTS[name] for name in names], method="L-BFGS-B", tol=1e-7).x)


def gather(options):
    kinds = defaultdict(list)
    for name, site in SITES.items():
        if site.use == FITTED:
            tracked = TrackedSite.of(name, options)
            kind = "PETS cuts" if name in footage.PETS_SITES else name
            kinds[kind] += questions(tracked.sightings, tracked.true_people(), tracked.threshold)
    for kind, spoilt in (("Market", False), ("Market, spoilt", True)):
        stream, threshold = market_stream(options.market, "bounding_box_train", options.work, spoilt=spoilt)
        people = {track.id: _person(track) for track in stream}
        kinds[kind] += questions(stream, people, threshold)
    kinds["Market, in a random order"] += questions(scattered(stream), people, threshold)
    for part in new_sites(stream):
        kinds["new sites"] += questions(part, people, threshold)
    return kinds


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--market", type=Path, required=True)
    examples = Examples(gather(parser.parse_args()))
    weights = examples.fit()
    for kind in dict.fromkeys(examples.kinds):
        before, after = (
            examples.surprise(w)[examples.kinds == kind].mean() for w in (model.WEIGHTS, weights)
        )
        print(f"{kind}: {before:.3f} nats with the present weights, {after:.3f} with these")
    print({name: round(weight, 2) for name, weight in weights.items()})


if __name__ == "__main__":
    main()
