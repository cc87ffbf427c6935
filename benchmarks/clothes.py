"""How often the colours of clothes, and bags, are right on Market-1501's test tracks.

python -m benchmarks.clothes MARKET_FOLDER market_attribute.mat --data DIR --models DIR [--fit]

A track is one person's pictures from one camera's sequence. People whose colour has no label are left out.
--fit first fits the weights again on the training people, and chooses the shrinkage among those. The sheets
in --work show what is said of the tracks of other sites, which have no such labels.
"""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import scipy.io
from safetensors.numpy import save_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, cross_val_score

from benchmarks import footage
from benchmarks.tracklets import TrackedSite
from pipeline.datasets.layouts import market1501
from pipeline.evaluation.vectors import clip_vectors
from stages.appearance.clothes import CHOICES, WEIGHTS, Clothes, clothes_of
from stages.appearance.embedders import load_embedder
from stages.files import decode_jpeg, encode_jpeg, read_image
from stages.vectors import unit

SHRINKAGES = 0.01, 0.05, 0.1, 0.2, 0.4, 0.7
SITES = "pets", "caviar-1", "caviar-2"


def read_labels(file, split):
    table = scipy.io.loadmat(file, simplify_cells=True)["market_attribute"][split]

    def colour(part, prefix, row):
        return next((c for c in CHOICES[part] if table[prefix + c.replace("grey", "gray")][row] == 2), None)

    return {
        str(person): Clothes(
            colour("upper", "up", row),
            colour("lower", "down", row),
            any(table[kind][row] == 2 for kind in ("backpack", "bag", "handbag")),
        )
        for row, person in enumerate(table["image_index"])
    }


def tracks_of(options, split, embedder):
    """Each track's vector, a picture, its person and their label."""
    labels, tracks = read_labels(options.labels, split), defaultdict(list)
    for sample in market1501(options.market, f"bounding_box_{split}"):
        if sample.person in labels:
            tracks[sample.person, sample.frames[0].name.split("_")[1]] += sample.frames
    vectors = unit(np.array(list(clip_vectors(embedder, list(tracks.values())))))
    people = [person for person, _ in tracks]
    return vectors, [own[0] for own in tracks.values()], np.array(people), [labels[each] for each in people]


def fit(vectors, people, labels):
    weights = {}
    for part, choices in CHOICES.items():
        known = np.array([getattr(each, part) is not None for each in labels])
        classes = [choices.index(own) for each in labels if (own := getattr(each, part)) is not None]
        models = [LinearDiscriminantAnalysis("lsqr", each) for each in SHRINKAGES]
        scores = [
            cross_val_score(each, vectors[known], classes, groups=people[known], cv=GroupKFold(5)).mean()
            for each in models
        ]
        best = models[np.argmax(scores)].fit(vectors[known], classes)
        print(f"{part}: shrinkage {best.shrinkage}, {max(scores):.1%} on held-out training people")
        rows = np.column_stack([best.coef_, best.intercept_]).astype(np.float32, order="C")
        weights[part] = np.vstack([0 * rows, rows]) if len(choices) == 2 else rows
    return weights


def sheet(sightings, path):
    tiles = []
    for each in sightings[:48]:
        picture = decode_jpeg(each.pictures[each.best])
        tile = cv2.copyMakeBorder(cv2.resize(picture, (72, 160)), 0, 48, 0, 4, cv2.BORDER_CONSTANT)
        upper, lower, bag = clothes_of(each.appearance, picture)
        for line, text in enumerate((upper or "?", lower or "?", "bag" * bag)):
            cv2.putText(tile, text, (2, 174 + 14 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
        tiles.append(tile)
    tiles += [0 * tiles[0]] * (-len(tiles) % 16)
    path.write_bytes(encode_jpeg(np.vstack([np.hstack(tiles[n : n + 16]) for n in range(0, len(tiles), 16)])))


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    embedder = load_embedder(models=options.models)
    if options.fit:
        vectors, _, people, labels = tracks_of(options, "train", embedder)
        save_file(fit(vectors, people, labels), WEIGHTS, {"model": embedder.fingerprint})
    vectors, pictures, _, labels = tracks_of(options, "test", embedder)
    said = [clothes_of(vector, read_image(file)) for vector, file in zip(vectors, pictures, strict=True)]
    for part, found, true in zip(CHOICES, zip(*said, strict=True), zip(*labels, strict=True), strict=True):
        pairs = [(own, label) for own, label in zip(found, true, strict=True) if label is not None]
        right = np.mean([own == label for own, label in pairs])
        usual = max(map(true.count, CHOICES[part])) / len(pairs)
        print(f"{part}: {right:.1%} of {len(pairs)} tracks. Always the commonest answer gives {usual:.1%}")
    for name in SITES:
        final = [each for each in TrackedSite.of(name, options).sightings if each.final]
        sheet(final, options.work / f"clothes-{name}.jpg")


if __name__ == "__main__":
    main()
