"""HOTA, IDF1 and MOTA, with one assignment of identities over all cameras, as TrackEval computes them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from pipeline.evaluation.site_labels import Labels
from stages.boxes import iou

_IOU, _ROUNDING = 0.5, 1e-9
_HOTA_IOUS = np.arange(1, 20) / 20


class Step(NamedTuple):
    """One frame: its labelled people, the identities found, and the IoU of each pair."""

    people: np.ndarray
    identities: np.ndarray
    overlaps: np.ndarray


def tracking_scores(cameras: Iterable[tuple[Labels, Labels]]) -> dict[str, float]:
    """Scores each camera's results against its truth, in percent but for the count of identity switches."""
    steps = frame_steps(cameras)
    (labelled, found), (matched, switches) = (int(each.sum()) for each in _lengths(steps)), _clear(steps)
    return {
        "idf1": _idf1(steps),
        "hota": round(100 * _hota(steps), 1),
        "mota": round(100 * (2 * matched - found - switches) / labelled, 1) if labelled else 0.0,
        "detection_recall": round(100 * matched / max(1, labelled), 1),
        "detection_precision": round(100 * matched / max(1, found), 1),
        "switches": switches,
    }


def idf1(cameras: Iterable[tuple[Labels, Labels]]) -> float:
    return _idf1(frame_steps(cameras))


def frame_steps(cameras: Iterable[tuple[Labels, Labels]]) -> list[Step]:
    """Every camera's frames, one after another, with people and identities numbered from 0."""
    steps = [step for truth, found in cameras for step in _steps(truth, found)]
    people, identities = (np.unique(_joined(step[side] for step in steps)) for side in (0, 1))
    return [
        Step(
            np.searchsorted(people, each.people), np.searchsorted(identities, each.identities), each.overlaps
        )
        for each in steps
    ]


def _steps(truth: Labels, found: Labels) -> Iterable[Step]:
    """Leaves out ignored labels, and the results that match them."""
    for frame in np.union1d(truth.frames, found.frames).tolist():
        labelled, results = truth.at(frame), found.at(frame)
        overlaps, counts = iou(truth.boxes[labelled], found.boxes[results]), truth.counts[labelled]
        rows, columns = linear_sum_assignment(np.where(overlaps >= _IOU, overlaps, 0), maximize=True)
        kept = np.ones(overlaps.shape[1], bool)
        kept[columns[(overlaps[rows, columns] >= _IOU) & ~counts[rows]]] = False
        yield Step(truth.people[labelled][counts], found.people[results][kept], overlaps[counts][:, kept])


def _joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, int), *parts])


def _lengths(steps: list[Step]) -> tuple[np.ndarray, np.ndarray]:
    """How many boxes each person has, and each identity."""
    return np.bincount(_joined(each.people for each in steps)), np.bincount(
        _joined(each.identities for each in steps)
    )


def _summed(steps: list[Step], values: list[np.ndarray]) -> np.ndarray:
    """Adds up each frame's table of values, by person and identity."""
    rows = _joined(np.repeat(each.people, len(each.identities)) for each in steps)
    columns = _joined(np.tile(each.identities, len(each.people)) for each in steps)
    flat, shape = _joined(each.ravel() for each in values), tuple(map(len, _lengths(steps)))
    return np.asarray(sparse.coo_array((flat, (rows, columns)), shape).toarray())


def _idf1(steps: list[Step]) -> float:
    """Ristani et al., 2016: the share of boxes that the best pairing of people with identities explains."""
    shared = _summed(steps, [each.overlaps >= _IOU - _ROUNDING for each in steps])
    explained = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return round(200 * float(explained) / max(1, sum(int(each.sum()) for each in _lengths(steps))), 1)


def _clear(steps: list[Step]) -> tuple[int, int]:
    """Bernardin and Stiefelhagen, 2008: matched boxes and switches. A pair lasts while it overlaps."""
    matched = switches = 0
    latest: dict[int, int] = {}
    ongoing: dict[int, int] = {}
    for people, identities, overlaps in (each for each in steps if each.overlaps.size):
        lasting = np.array([ongoing.get(person, -1) for person in people.tolist()])[:, None] == identities
        worth = np.where(overlaps >= _IOU - _ROUNDING, overlaps + 1000 * lasting, 0)
        rows, columns = linear_sum_assignment(worth, maximize=True)
        paired = worth[rows, columns] > 0
        ongoing = dict(zip(people[rows[paired]].tolist(), identities[columns[paired]].tolist(), strict=True))
        matched += int(paired.sum())
        switches += sum(latest.get(person, identity) != identity for person, identity in ongoing.items())
        latest |= ongoing
    return matched, switches


def _hota(steps: list[Step]) -> float:
    """Luiten et al., 2021: the geometric mean of detection and association accuracy, over 19 IoUs."""
    of_person, of_identity = _lengths(steps)
    lengths, boxes = of_person[:, None] + of_identity, of_person.sum() + of_identity.sum()
    rivalry = (each.overlaps.sum(0) + each.overlaps.sum(1)[:, None] - each.overlaps for each in steps)
    shared = _summed(
        steps, [s.overlaps / np.maximum(r, _ROUNDING) for s, r in zip(steps, rivalry, strict=True)]
    )
    alignment = shared / (lengths - shared)
    pairs: list[tuple[int, int, float]] = []
    for people, identities, overlaps in steps:
        rows, columns = linear_sum_assignment(alignment[np.ix_(people, identities)] * overlaps, maximize=True)
        pairs += zip(
            people[rows].tolist(), identities[columns].tolist(), overlaps[rows, columns].tolist(), strict=True
        )
    scores = []
    for least in (_HOTA_IOUS - _ROUNDING).tolist():
        hits = Counter((person, identity) for person, identity, overlap in pairs if overlap >= least)
        association = sum(count**2 / (lengths[pair] - count) for pair, count in hits.items())
        scores.append(np.sqrt(association / max(1, boxes - hits.total())))
    return float(np.mean(scores))
