"""The labelled sites on which identities are scored, and what each was used for."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice

from benchmarks import footage
from stages.reading.recording import Recording
from tests.support.painted import write_video

# Weights were fitted on it; constants were chosen with its scores in view; or neither.
FITTED, TUNED, HELD_OUT = "fitted", "tuned", "held out"
_START = "2008-01-01T12:00:00Z"
_EVERY = 8


@dataclass(frozen=True)
class LabelledSite:
    """`make` takes the data and work folders, and gives the cameras' settings and the file of labels.

    `sparse` labels cover only some people and frames, so they give no IDF1.
    """

    make: Callable
    use: str
    sparse: bool = False


def _terrace(second_start, data, work):
    starts = {"c0": _START, "c1": second_start}
    cameras = {name: _camera(data / f"terrace/{name}.mp4", start) for name, start in starts.items()}
    return cameras, data / "terrace/labels.csv"


def _slow_terrace(data, work):
    cameras, labels = {}, work / "terrace-3fps.csv"
    for name in ("c0", "c1"):
        video = work / f"terrace-3fps-{name}.mp4"
        if not video.exists():
            frames = islice(Recording(data / f"terrace/{name}.mp4").frames(), 0, None, _EVERY)
            pictures = (frame.image for frame in frames)
            write_video(video.with_suffix(".part.mp4"), pictures, Fraction(25, _EVERY)).rename(video)
        cameras[name] = _camera(video, _START)
    with (data / "terrace/labels.csv").open() as source, labels.open("w", newline="") as target:
        rows = csv.DictReader(source)
        kept = csv.DictWriter(target, rows.fieldnames)
        kept.writeheader()
        for row in rows:
            step, rest = divmod(int(row["frame"]) - 1, _EVERY)
            if not rest:
                kept.writerow(row | {"frame": step + 1})
    return cameras, labels


def _crowd(name, data, work):
    return {"cam": _camera(data / f"crowds/{name}.mp4", _START)}, data / f"crowds/{name}.csv"


def _pets(name, data, work):
    return footage.pets_cameras(name, data, work), data / "pets/labels.csv"


def _caviar(scene, data, work):
    return footage.caviar_cameras(scene, data), data / f"caviar/{scene}.csv"


def _camera(video, start):
    return {"source": str(video.absolute()), "start_time": start}


_HELD_OUT_CUTS = "pets-haze", "pets-rose", "pets-green", "pets-dusk"
SITES = {
    "terrace": LabelledSite(partial(_terrace, _START), TUNED),
    "terrace-apart": LabelledSite(partial(_terrace, "2008-01-01T12:10:00Z"), TUNED),
    "terrace-3fps": LabelledSite(_slow_terrace, FITTED),
    "pets-s2l2": LabelledSite(partial(_crowd, "pets-s2l2"), FITTED),
    "mot17-09": LabelledSite(partial(_crowd, "mot17-09"), FITTED),
    **{
        name: LabelledSite(partial(_pets, name), HELD_OUT if name in _HELD_OUT_CUTS else FITTED)
        for name in footage.PETS_SITES
    },
    **{
        f"caviar-{number}": LabelledSite(partial(_caviar, scene), TUNED, sparse=True)
        for number, scene in enumerate(footage.CAVIAR_SCENES, 1)
    },
}
