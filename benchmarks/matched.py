"""A site's cached tracklets played into a gallery, as a replay does, and the scores of the result."""

import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from pipeline.evaluation.site_handoffs import Clock, judge_handoffs
from pipeline.evaluation.site_labels import labels_from_rows
from pipeline.evaluation.site_tracking import idf1
from pipeline.mot import mot_rows
from stages.records import Trail
from tests.support.runs import opened, stored

LIVE_SECONDS = 2
MANNEQUIN = 0


class MatchedSite:
    def __init__(self, tracked):
        self.tracked, self.events, self.floors = tracked, [], set()
        self.clocks = {name: Clock(batch.start, batch.fps) for name, batch in tracked.batches.items()}
        self._history = defaultdict(lambda: [(-np.inf, None)])
        with (
            tempfile.TemporaryDirectory() as folder,
            opened(Path(folder), threshold=tracked.threshold, replaying=True) as gallery,
        ):
            for message in tracked.messages:
                self.events += gallery.take(message)
                if message.sightings:
                    with gallery.transaction() as transaction:
                        self._note_identities(message.time, transaction.pool)
                        self.floors |= transaction.matcher.site.floors.keys()
            self.events += gallery.review()
            self.identities = {key: row["identity"] for key, row in stored(gallery).items()}

    def _note_identities(self, time, pool):
        for tracklet in pool.load(pool.serials_from(0)):
            if self._history[tracklet.id][-1][1] != tracklet.identity:
                self._history[tracklet.id].append((time, tracklet.identity))

    def scores(self):
        handoffs = self.handoffs(self.events).scores()
        scores = {
            "IDF1": self._idf1(lambda name, trails: (trails, self.identities.get)),
            "identities": len(set(self.identities.values()) - {None}),
            "live IDF1": self._idf1(self._as_known_live),
        }
        if len(self.clocks) > 1:
            scores |= {name: handoffs[name] or 0 for name in ("precision", "recall")}
            scores |= {"alerts": handoffs["handoffs"], "delay": handoffs["median_delay_seconds"]}
            scores["shared floors"] = len(self.floors)
        return scores

    def handoffs(self, events):
        return judge_handoffs(events, self.tracked.truth, self.clocks)

    def _idf1(self, numbered):
        pairs = []
        for name, batch in self.tracked.batches.items():
            rows = mot_rows(*numbered(name, self.tracked.trails[name]), batch.fps)
            pairs.append((self.tracked.truth[name], labels_from_rows(np.c_[rows, np.ones(len(rows))])))
        return idf1(pairs)

    def _as_known_live(self, camera, trails):
        """Trails in pieces, each with the identity that it had a little later. An undecided one is wrong."""
        pieces, identities = [], {}
        for trail in trails:
            times, numbers = zip(*self._history[trail.sighting], strict=True)
            asked = self.clocks[camera].time(trail.frames) + LIVE_SECONDS
            steps = np.array([bisect_right(times, time) - 1 for time in asked])
            for step in np.unique(steps):
                key = f"{trail.sighting}/{step}"
                identities[key] = numbers[step] or 10**6 + len(identities)
                pieces.append(Trail(key, trail.frames[steps == step], trail.boxes[steps == step]))
        return pieces, identities.get

    def sparse_scores(self):
        """Where only some people are labelled, a track counts if most of its pictures show one of them."""
        seen, truth = defaultdict(list), self.tracked.truth
        for track in (each for each in self.tracked.sightings if each.final):
            shown = Counter(truth[track.camera].person_at(shot.frame, shot.box) for shot in track.shots)
            seen[shown.most_common(1)[0][0]].append(track.id)
        mannequins, _ = seen.pop(MANNEQUIN, []), seen.pop(None, None)
        labelled = set().union(*(each.people.tolist() for each in truth.values())) - {MANNEQUIN}
        identities = [set(map(self.identities.get, seen[person])) for person in labelled]
        holders = Counter(each for own in identities for each in own)
        sides = (event[side] for event in self.events if "from" in event for side in ("from", "to"))
        return {
            "people": len(labelled),
            "with one identity": sum(len(own) == 1 for own in identities),
            "shared identities": sum(count > 1 for count in holders.values()),
            "mannequin alerts": sum(side["sighting"] in mannequins for side in sides),
        }
