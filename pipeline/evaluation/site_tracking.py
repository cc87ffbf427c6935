"""HOTA, IDF1 and MOTA through TrackEval, with one assignment of identities over all cameras."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from pipeline.evaluation.site_labels import Labels
from stages.boxes import iou
from stages.errors import ReidError

_IOU = 0.5
_QUIET = {"THRESHOLD": _IOU, "PRINT_CONFIG": False}


def tracking_scores(cameras: Iterable[tuple[Labels, Labels]]) -> dict[str, float]:
    """Scores each camera's results against its truth, in percent but for the count of identity switches."""
    metrics, data = _metrics(), _sequence(cameras)
    clear = metrics.CLEAR(_QUIET).eval_sequence(data)
    return {
        "idf1": _idf1(data),
        "hota": round(100 * float(metrics.HOTA().eval_sequence(data)["HOTA"].mean()), 1),
        "mota": round(100 * float(clear["MOTA"]), 1),
        "detection_recall": round(100 * float(clear["CLR_Re"]), 1),
        "detection_precision": round(100 * float(clear["CLR_Pr"]), 1),
        "switches": int(clear["IDSW"]),
    }


def idf1(cameras: Iterable[tuple[Labels, Labels]]) -> float:
    return _idf1(_sequence(cameras))


def _idf1(data: dict) -> float:
    return round(100 * float(_metrics().Identity(_QUIET).eval_sequence(data)["IDF1"]), 1)


def _metrics() -> Any:
    try:
        from trackeval import metrics
    except ImportError:
        # Its own requirements would put a second OpenCV, which needs libGL, over ours.
        raise ReidError(
            "This needs TrackEval: pip install --no-deps trackeval pycocotools tabulate"
        ) from None
    return metrics


def _sequence(cameras: Iterable[tuple[Labels, Labels]]) -> dict:
    steps = [step for truth, found in cameras for step in _steps(truth, found)]
    data: dict = {"num_timesteps": len(steps), "similarity_scores": [step[2] for step in steps]}
    for column, side in enumerate(("gt", "tracker")):
        numbers = np.unique(np.concatenate([np.empty(0, int), *(step[column] for step in steps)]))
        data[f"{side}_ids"] = [np.searchsorted(numbers, step[column]) for step in steps]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = (
            len(numbers),
            sum(len(step[column]) for step in steps),
        )
    return data


def _steps(truth: Labels, found: Labels) -> Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each frame's people, identities and IoUs, without ignored labels and the results that match them."""
    for frame in np.union1d(truth.frames, found.frames).tolist():
        labelled, results = truth.at(frame), found.at(frame)
        overlaps, counts = iou(truth.boxes[labelled], found.boxes[results]), truth.counts[labelled]
        rows, columns = linear_sum_assignment(np.where(overlaps >= _IOU, overlaps, 0), maximize=True)
        kept = np.ones(overlaps.shape[1], bool)
        kept[columns[(overlaps[rows, columns] >= _IOU) & ~counts[rows]]] = False
        yield truth.people[labelled][counts], found.people[results][kept], overlaps[counts][:, kept]
