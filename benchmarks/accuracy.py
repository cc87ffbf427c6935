"""Identities and hand-offs on the PETS sites and CAVIAR, beside the do-it-yourself peer.

python -m benchmarks.accuracy --data DIR --models DIR [--variants default osnet ...] [--sites pets ...]
"""

import csv
import json
from collections import Counter, defaultdict
from contextlib import closing

import numpy as np

from benchmarks import diy, footage
from pipeline.evaluation.site import JudgedReplay
from pipeline.evaluation.site_labels import labels_from_rows
from pipeline.gallery.reading import stored_sightings
from pipeline.gallery.store import open_store

VARIANTS = {
    "default": {},
    "no-gait": {"gait": {"enabled": False}},
    "osnet": {"appearance": {"model": diy.OSNET}},
    "box-only": {"detector": {"model": "facebook/detr-resnet-50"}},
}
MANNEQUIN = 0


def line(scores):
    return (
        "IDF1 {idf1}, HOTA {hota}, precision {precision} ({right_handoffs}/{handoffs}), recall {recall} "
        "({found_arrivals}/{arrivals}), median delay {median_delay_seconds} s, {repeated_alerts} repeated"
    ).format(**scores)


def caviar_labels(file, camera):
    with file.open() as text:
        columns = "frame", "person", "left", "top", "width", "height"
        return labels_from_rows(
            np.array(
                [
                    [*(float(row[key]) for key in columns), 1]
                    for row in csv.DictReader(text)
                    if row["camera"] == camera
                ]
            )
        )


def caviar_line(out, labels):
    """Only some people are labelled, so a track counts if most of its pictures show one of them."""
    seen = defaultdict(list)
    with closing(open_store(out)) as store:
        for stored in stored_sightings(store):
            track = stored.sighting
            shown = Counter(labels[track.camera].person_at(shot.frame, shot.box) for shot in track.shots)
            seen[shown.most_common(1)[0][0]].append((track.camera, stored.assignment["identity"], track.id))
    mannequins = {key for *_, key in seen.pop(MANNEQUIN, [])}
    seen.pop(None, None)
    on_both = set.intersection(*(set(each.people.tolist()) for each in labels.values())) - {MANNEQUIN}
    identities = {person: {identity for _, identity, _ in tracks} for person, tracks in seen.items()}
    whole = [
        p for p in on_both if len(identities.get(p, ())) == 1 and len({camera for camera, *_ in seen[p]}) == 2
    ]
    shared = sum(count > 1 for count in Counter(each for own in identities.values() for each in own).values())
    events = [json.loads(text) for text in (out / "events.jsonl").read_text().splitlines()]
    alerted = sum(
        event[side]["sighting"] in mannequins
        for event in events
        if "from" in event
        for side in ("from", "to")
    )
    return (
        f"{len(whole)} of {len(on_both)} people on both cameras have one identity, "
        f"{shared} identities are shared, {alerted} alerts show a mannequin"
    )


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--variants", nargs="+", default=[*VARIANTS, "peer"], choices=[*VARIANTS, "peer"])
    parser.add_argument("--sites", nargs="+", default=[*footage.PETS_SITES, *footage.CAVIAR_SCENES])
    options = parser.parse_args()
    data, labels = options.data, options.data / "pets/labels.csv"
    for variant in options.variants:
        for site in options.sites:
            out, on_pets = options.work / f"{site}-{variant}", site in footage.PETS_SITES
            cameras = (
                footage.pets_cameras(site, data, options.work)
                if on_pets
                else footage.caviar_cameras(site, data)
            )
            if variant != "peer":
                footage.run_pipeline(out, cameras, options.models, **VARIANTS[variant])
            if variant == "peer" and on_pets:
                threshold, scores = diy.best_scores(out, cameras, options.models, labels)
                print(f"{site}, the peer at {threshold}: {line(scores)}", flush=True)
            elif on_pets:
                print(f"{site}, {variant}: {line(JudgedReplay.read(out, labels).scores())}", flush=True)
            elif variant != "peer":
                truth = {name: caviar_labels(data / f"caviar/{site}.csv", name) for name in cameras}
                print(f"{site}, {variant}: {caviar_line(out, truth)}", flush=True)


if __name__ == "__main__":
    main()
