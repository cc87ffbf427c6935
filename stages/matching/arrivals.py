"""Which of one person's sightings are arrivals from another camera."""

from collections.abc import Callable, Sequence
from functools import reduce

from stages.matching.tracklet import NO_CAMERA, OVERLAP_SECONDS, Tracklet, travel_seconds

# A track that breaks for less than this is the same visit.
SAME_VISIT_SECONDS = 5.0


def origins(
    tracklet: Tracklet, person: Sequence[Tracklet], overlap: Callable[[str, str], bool]
) -> list[Tracklet]:
    """The sightings on the camera that this one came from, the latest first. None, if it is no news.

    Someone who stays in view is announced once at each camera, and in one direction between two.
    """
    filmed = [other for other in person if other is not tracklet and other.camera != NO_CAMERA]
    stay = _stay(tracklet, filmed, overlap)
    here = [other for other in stay if other.camera == tracklet.camera]
    if any(other.came_from for other in here):
        return []
    first = reduce(lambda first, other: other if other.began_before(first) else first, here)
    earlier = sorted(
        (other for other in filmed if other.began_before(first)),
        key=lambda other: (other in stay, other.end, other.serial),
        reverse=True,
    )
    if not earlier or (camera := earlier[0].camera) == tracklet.camera:
        return []
    ours = {other.id for other in filmed if other.camera == tracklet.camera}
    if any(other.camera == camera and other.came_from in ours for other in stay):
        return []
    return [other for other in earlier if other.camera == camera]


def _stay(
    tracklet: Tracklet, others: Sequence[Tracklet], overlap: Callable[[str, str], bool]
) -> list[Tracklet]:
    """The run of sightings, with this one among them, in which the person never leaves the view."""
    stays: list[list[Tracklet]] = []
    last = tracklet
    for other in sorted([tracklet, *others], key=lambda each: each.start):
        one_view = other.camera == last.camera or overlap(other.camera, last.camera)
        if not stays or travel_seconds(last, other) > (SAME_VISIT_SECONDS if one_view else -OVERLAP_SECONDS):
            stays.append([])
            last = other
        stays[-1].append(other)
        last = max(last, other, key=lambda each: each.end)
    return next(stay for stay in stays if tracklet in stay)
