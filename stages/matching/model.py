"""The log odds that two groups of sightings are one person.

`python -m benchmarks.fit_matcher` gives the weights that make single decisions likeliest. Those below started
there, and were then adjusted on whole runs, in which each decision changes the later ones.

All that is known of two groups is a few sums over their pairs of sightings. So the sums for joined groups
are the sums of their parts', which is what makes the solver quick.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

# The sums, along the first axis of an array.
(
    LIKENESS,  # the inner product of their appearance vectors
    KINSHIP,  # what that would be for one person
    WALKS,  # the cosines of their walks, each times its quality
    STATURES,  # the log likelihood ratios of their statures
    WALK_QUALITY,
    MEASURED,  # the pairs that both have a stature
    SAME_DAY,  # the pairs that are too close in time for a change of clothes
    EXPECTED,  # the chance that a sighting of someone known follows from one of the other group's
    CONTINUITY,
    SAME_PLACE,  # seconds in one place, on a floor that two cameras see
    OTHER_PLACE,  # seconds apart on such a floor
    TOGETHER,  # seconds side by side in one picture
    TWO_PLACES,  # times that one person would have been in two places at once
    VERIFIED_TOGETHER,  # the seconds side by side for which crops before and after vouch
    FORBIDDEN,  # by an operator, or by a link's least time
) = range(15)
SUMS = 15

WEIGHTS = {
    "likeness": 19.5,
    "kinship": -13,
    "closeness": 250,
    "gait": 10.0,
    "stature": 1.0,
    "prior": 0.6,
    "crowd": -2.3,
    "continuity": 1.5,
    "same_place": 10,
    "other_place": -4,
    "two_places": -1.2,
    "together": -5.0,
}
_RULED_OUT = -1e3
# The cosine at which two walks are as likely to be one person's as two people's.
_EVEN_WALKS = 0.09
# Strangers of one build in like coats can walk the very same way.
_MOST_FROM_GAIT = 3.0
# The weights were set on galleries of up to this many people.
_FITTED_CROWD = 2000
# The most that appearance can say for two who were side by side for one second.
_TWIN_ODDS = 6.0
# The probability from which an alert is raised, and a search calls someone a match.
CONFIDENT = 0.95


@dataclass(frozen=True)
class SiteFacts:
    """What the model needs to know of a site. Arrays serve too, for fitting on many sites at once.

    Attributes:
        spread: the deviation of the cosine between impostors.
        tail: the cosine beyond which hardly any impostors lie.
        known_odds: the odds that a sighting shows someone known rather than someone new.
        anyone: the chance, for each known person, of being the next to return after a long absence.
        people: how many are known. The more there are, the likelier a close look-alike.
        gait: a factor on the weight of gait, which the settings or a calibration give.
        least_cosine: a calibration's threshold. Below it, appearance does not speak for a match.
        changed: the chance that someone has other clothes on another day.
    """

    spread: float
    tail: float
    known_odds: float
    anyone: float
    people: int
    gait: float = 1.0
    least_cosine: float = -1.0
    changed: float = 0.0


def terms(
    sums: np.ndarray, lengths: np.ndarray, site: SiteFacts, weights: Mapping[str, float] = WEIGHTS
) -> dict[str, np.ndarray]:
    """The parts of the log odds against "someone new". `lengths` multiplies those of the groups' vectors."""
    cosine = sums[LIKENESS] / lengths
    kinship = np.minimum(np.abs(sums[KINSHIP]) / lengths, 1)
    appearance = weights["likeness"] * cosine * np.sqrt(kinship) + weights["kinship"] * kinship * kinship
    # Many impostors look somewhat alike, and very few look the same.
    appearance += weights["closeness"] * np.maximum(cosine - site.tail, 0) ** 2
    # People who were seen together are at best twins, of whom likeness says nothing.
    appearance = np.minimum(appearance, _TWIN_ODDS / (sums[VERIFIED_TOGETHER] + 1e-3))
    appearance = np.where(cosine < site.least_cosine, np.minimum(appearance, 0), appearance)
    # If the clothes have changed, their look says nothing either way.
    changed = site.changed * (1 - np.minimum(sums[SAME_DAY], 1))
    appearance = np.logaddexp(appearance + np.log1p(-changed), np.log(changed + 1e-30))
    walks = (sums[WALKS] - _EVEN_WALKS * sums[WALK_QUALITY]) / (sums[WALK_QUALITY] + 0.5)
    expected = np.log(site.known_odds * (np.minimum(sums[EXPECTED], 1) + site.anyone))
    # Someone who is expected has only so many rivals, however many people the gallery holds from before.
    crowd = np.clip(1 / (sums[EXPECTED] + 1e-9), np.minimum(site.people, _FITTED_CROWD), site.people)
    same_place, other_place, together, two_places = np.log1p(sums[SAME_PLACE : TWO_PLACES + 1])
    return {
        "appearance": appearance,
        "gait": site.gait * np.minimum(weights["gait"] * walks, _MOST_FROM_GAIT),
        "stature": weights["stature"] * np.minimum(site.gait, 1) * sums[STATURES] / (sums[MEASURED] + 0.1),
        "prior": weights["prior"] * expected + weights["crowd"] * np.log1p(crowd / 100),
        "continuity": weights["continuity"] * np.log1p(50 * np.minimum(sums[CONTINUITY], 1)),
        "ground": weights["same_place"] * same_place + weights["other_place"] * other_place,
        "together": weights["together"] * together
        + weights["two_places"] * two_places
        + _RULED_OUT * (sums[FORBIDDEN] > 0.5),
    }


def log_odds(
    sums: np.ndarray, lengths: np.ndarray, site: SiteFacts, weights: Mapping[str, float] = WEIGHTS
) -> np.ndarray:
    first, *others = terms(sums, lengths, site, weights).values()
    return sum(others, first)
