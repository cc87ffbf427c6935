"""What gait and stature can tell on real footage, without appearance.

python -m benchmarks.gait --data DIR --models DIR

The first part scores pairs of the pipeline's own tracks of 3 s or more. In the second, simulated part,
Terrace's people come back a day later in other colours, and each track is searched for among the first day's.
"""

from collections import Counter, defaultdict

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import footage
from benchmarks.recoloured import recoloured_terrace
from benchmarks.tracklets import TrackedSite
from stages.fusion import THETA
from stages.matching import model
from stages.matching.evidence import SiteModel
from stages.matching.matcher import Matcher
from stages.matching.solution import Solution

_SECONDS = 3


def matched(tracked):
    """The matcher after a whole replay, and the true person of each track that has one."""
    matcher = Matcher(SiteModel(tracked.threshold, THETA))
    for sighting in tracked.sightings:
        matcher.observe(sighting)
    list(matcher.review())
    matcher.learn()
    people = ((matcher.pool.get(key), person) for key, person in tracked.true_people().items())
    return matcher, {tracklet: person for tracklet, person in people if tracklet and person}


def pairs(tracked):
    matcher, person_of = matched(tracked)
    tracks = [each for each in person_of if each.end - each.start >= _SECONDS]
    sums = matcher.site.sums([(each,) for each in tracks], len(tracks))
    terms = model.terms(sums, np.ones(sums.shape[1:]), matcher.site.facts(matcher.pool.people, True))
    people, others = np.array([person_of[each] for each in tracks]), ~np.eye(len(tracks), dtype=bool)
    walks, statures = (others & (sums[each] > 0) for each in (model.WALK_QUALITY, model.MEASURED))
    kinds = {"gait": (terms["gait"], walks), "stature": (terms["stature"], statures)}
    kinds["both"] = terms["gait"] + terms["stature"], walks | statures
    for name, (odds, known) in kinds.items():
        same = (people[:, None] == people)[known]
        area = f"{roc_auc_score(same, odds[known]):.2f}" if same.any() and not same.all() else "unknown"
        yield f"{name} AUC {area} on {known.any(axis=1).sum()} of {len(tracks)} tracks"


def day_later(tracked):
    matcher, person_of = matched(tracked)
    shown, returning = defaultdict(Counter), defaultdict(list)
    for tracklet, person in person_of.items():
        if tracklet.camera == "c0" and tracklet.identity:
            shown[tracklet.identity][person] += tracklet.end - tracklet.start
        elif tracklet.camera == "c1" and tracklet.end - tracklet.start >= _SECONDS:
            returning[person].append(tracklet)
    second_day = [each for each in matcher.pool.load(matcher.pool.serials_from(0)) if each.camera == "c1"]
    joined = sum(each.identity in shown for each in second_day)
    right = sum(
        each.identity in shown and shown[each.identity].most_common(1)[0][0] == person_of.get(each)
        for each in second_day
    )
    yield f"{joined} of {len(second_day)} tracks were given a number of the first day, {right} rightly"
    for tracklet in second_day:
        matcher.pool.assign(tracklet, None)
    probes = {
        "tracks": [[each] for own in returning.values() for each in own],
        "people": [*returning.values()],
    }
    for name, groups in probes.items():
        firsts = Counter()
        for group in groups:
            solution = Solution(
                matcher.site, matcher.pool, group, dict.fromkeys(shown, np.inf), searching=True
            )
            sums, lengths = solution.against_people()
            scores = {
                "the model": model.log_odds(sums, lengths, solution.facts),
                "appearance": sums[model.LIKENESS] / lengths,
            }
            for kind, score in scores.items():
                first = shown[list(solution.rests)[score.argmax()]]
                firsts[kind] += first.most_common(1)[0][0] == person_of[group[0]]
        yield f"of {len(groups)} {name}, " + " and ".join(
            f"{kind} ranks {count} first" for kind, count in firsts.items()
        )


def main():
    parser = footage.parser(__doc__)
    parser.add_argument(
        "--sites", nargs="*", default=["terrace", "pets", "pets-s2l2", "mot17-09", "caviar-1"]
    )
    options = parser.parse_args()
    for name in options.sites:
        print(f"{name}: {'; '.join(pairs(TrackedSite.of(name, options)))}", flush=True)
    later = {
        "source": str(recoloured_terrace(options.data, options.models, options.work).absolute()),
        "start_time": "2008-01-02T12:00:00Z",
    }
    tracked = TrackedSite.with_cameras("terrace", options, lambda own: own | {"c1": later}, "-recoloured")[0]
    print(f"terrace, recoloured a day later: {'; '.join(day_later(tracked))}")


if __name__ == "__main__":
    main()
