"""Rules' alerts and the count of visitors against the labels, each site on its own rows.

python -m benchmarks.rules --data DIR --models DIR [--sites SITE ...] [--trial]

The zones and rules here were fixed before any result was seen. Constants were chosen with --trial, which has
other zones and times on the same footage. An alert that is corrected later still counts.
"""

import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import footage
from benchmarks.sites import SITES
from benchmarks.tracklets import TrackedSite
from pipeline.evaluation.site_handoffs import Clock
from pipeline.events import event_seconds
from pipeline.service.counts import site_counts
from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from tests.support.painted import PaintEmbedder, write_settings
from tests.support.runs import opened

LABELLED = [name for name in SITES if name.startswith("terrace") or name in footage.PETS_SITES]
# Left, top, right and bottom in fractions of a camera's view: for the report, and for trials.
ZONES = {
    "pets": [(0.25, 0.3, 0.75, 0.7), (0.1, 0.45, 0.6, 0.9)],
    "terrace": [(0.3, 0.55, 0.7, 0.9), (0.5, 0.4, 0.95, 0.75)],
}
# Seconds of dwell on the site, at a camera and in a zone.
DWELLS = {"pets": [(20, 10, 5), (15, 8, 3)], "terrace": [(30, 20, 5), (40, 12, 3)]}
ROUTE_SECONDS = 60
# How far an alert's time may be from the labels'.
TOLERANCE = {"enters": 2, "dwells": 3, "route": 3}


def zoned(cameras, box):
    def with_zone(camera):
        left, top, right, bottom = camera.get("crop", (0, 0, 1, 1))
        x, y = (
            low + (high - low) * np.array(own)
            for low, high, own in ((left, right, box[::2]), (top, bottom, box[1::2]))
        )
        return camera | {
            "zones": {"zone": [[float(x[i]), float(y[j])] for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]}
        }

    return {name: with_zone(camera) for name, camera in cameras.items()}


def site_rules(cameras, dwells, routes):
    rules = {"site dwell": {"dwells": "site", "for": f"{dwells[0]}s"}}
    for name in cameras:
        rules[f"{name} entry"] = {"enters": f"{name}/zone"}
        rules[f"{name} dwell"] = {"dwells": name, "for": f"{dwells[1]}s"}
        rules[f"{name} zone dwell"] = {"dwells": f"{name}/zone", "for": f"{dwells[2]}s"}
    for pair in permutations(cameras, 2) if routes else ():
        rules[" to ".join(pair)] = {"route": list(pair), "within": f"{ROUTE_SECONDS}s"}
    return rules


def true_stays(labels, clock, corners, person, doubtful):
    """Frame by frame: the first and last time of each stay, and whether they were seen outside before it."""
    stays, outside, before = [], False, -np.inf
    for row in np.flatnonzero(labels.people == person):
        (left, top, right, bottom), time = labels.boxes[row], float(clock.time(labels.frames[row]))
        if not (doubtful or labels.counts[row]):
            continue
        depth = 1 if corners is None else cv2.pointPolygonTest(corners, ((left + right) / 2, bottom), True)
        if depth >= 0 and (outside or time - before > 1):
            stays.append([time, time, outside])
        if depth >= 0 or (depth > -0.25 * (bottom - top) and not outside and time - before <= 1):
            stays[-1][1], outside, before = time if depth >= 0 else stays[-1][1], False, time
        else:
            outside = outside or depth < -0.25 * (bottom - top)
    return stays


def joined(stays, unseen, outside):
    visits = []
    for start, end, crossed in sorted(stays):
        if visits and start - visits[-1][1] <= (outside if crossed else unseen):
            visits[-1][1] = max(visits[-1][1], end)
        else:
            visits.append([start, end])
    return visits


def true_alerts(rule, tracked, clocks, frame_size, person, doubtful):
    def stays(place):
        corners = None if place.corners is None else (place.corners * frame_size).astype(np.float32)
        cameras = [place.camera] if place.camera else clocks
        return [
            each
            for name in cameras
            for each in true_stays(tracked.truth[name], clocks[name], corners, person, doubtful)
        ]

    gap, last = rule.unseen_seconds, stays(rule.places[-1])
    if rule.kind == "dwells":
        due = [start + rule.seconds for start, end in joined(last, gap, gap) if end - start >= rule.seconds]
        return [min(max(each, start) for start, end, _ in last if end >= each) for each in due]
    times, first = [], joined(stays(rule.places[0]), gap, 1)
    for start, _ in joined(last, gap, 1):
        left = [end for began, end in first if max(times, default=-np.inf) <= began < start]
        if rule.kind == "enters" or (left and start - left[-1] <= rule.seconds):
            times.append(start)
    return times


def judge(alerts, sure, possible, tolerance):
    """Scores one person's alerts against the true times without, and with, the labels that do not count.

    Those are of people who are hidden or mostly out of view. An alert that fits either reading is right,
    and one that both call for must be found.
    """
    truth = [[each] for each in sure]
    for time in possible:
        twin = next(
            (each for each in truth[: len(sure)] if len(each) == 1 and abs(each[0] - time) <= tolerance), None
        )
        truth += [] if twin else [twin := []]
        twin.append(time)
    counts, delays = Counter(alerts=len(alerts), true=sum(len(each) == 2 for each in truth)), []
    for time, raised in alerts:
        nearest = min(truth, key=lambda times: min(abs(each - time) for each in times), default=[np.inf])
        if min(abs(each - time) for each in nearest) <= tolerance:
            counts.update(right=1, found=len(nearest) == 2)
            truth.remove(nearest)
            delays.append(raised - max(nearest))
    return counts, delays


def played(tracked, profile):
    """Gives each rule's alert with the footage's time at which it was raised, and the count of visitors."""
    alerts = []
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder), replaying=True) as gallery:
        gallery.open_for("model", profile)
        for message in tracked.messages:
            alerts += [(event, message.time) for event in gallery.take(message)]
        alerts += [(event, np.inf) for event in gallery.review()]
        return [each for each in alerts if each[0]["type"] == "rule"], site_counts(gallery.store)["visitors"]


def score(options, name):
    threadpool_limits(1)
    family = name.partition("-")[0]
    tracked, cameras = TrackedSite.with_cameras(
        name, options, partial(zoned, box=ZONES[family][options.trial]), f"-zones{options.trial:d}"
    )
    rules = site_rules(cameras, DWELLS[family][options.trial], routes=family == "pets")
    with tempfile.TemporaryDirectory() as folder:
        settings = write_settings(
            Path(folder), cameras, rules=rules, appearance={"threshold": tracked.threshold}
        )
        site = SiteModels(load_settings(settings))
    site.embedder, profile = PaintEmbedder(), site.profile()
    (alerts, visitors), shown = played(tracked, profile), tracked.true_people()
    clocks = {camera: Clock(batch.start, batch.fps) for camera, batch in tracked.batches.items()}
    people = {int(each) for labels in tracked.truth.values() for each in labels.people[labels.counts]}
    counts, delays, size = defaultdict(Counter), [], tracked.sightings[0].frame_size
    for rule in profile.site_rules(profile.places()):
        for person in (*people, None):
            readings = [true_alerts(rule, tracked, clocks, size, person, each) for each in (False, True)]
            own = [
                (event_seconds(event), raised)
                for event, raised in alerts
                if event["rule"] == rule.name
                and person == (each if (each := shown.get(event["to"]["sighting"])) in people else None)
            ]
            judged, late = judge(own, *readings, TOLERANCE[rule.kind])
            counts[rule.kind].update(judged)
            delays += late
            if options.errors and (judged["alerts"] > judged["right"] or judged["true"] > judged["found"]):
                seconds = [
                    [round(each % 600, 1) for each in times] for times in ([t for t, _ in own], *readings)
                ]
                print(name, rule.name, "person", person, "alerts and labels:", *seconds)
    parts = [
        f"{kind} {n['right']}/{n['alerts']} and {n['found']}/{n['true']}"
        f" ({n['right'] / max(1, n['alerts']):.0%}, {n['found'] / max(1, n['true']):.0%})"
        for kind, n in sorted(counts.items())
    ]
    timely = f"median delay {np.median(delays):.1f} s, {np.mean(np.array(delays) <= 2):.0%} within 2 s"
    return f"{name}: {', '.join(parts)}; visitors {visitors} of {len(people)}; {timely}"


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--sites", nargs="+", default=LABELLED, choices=LABELLED, metavar="SITE")
    parser.add_argument("--trial", action="store_true", help="use the zones and times meant for tuning")
    parser.add_argument("--errors", action="store_true", help="list each wrong and missed alert")
    options = parser.parse_args()
    print("For each kind: right of all alerts, and found of all true ones.")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for line in pool.map(partial(score, options), options.sites):
            print(line, flush=True)


if __name__ == "__main__":
    main()
