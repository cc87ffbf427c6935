"""The sites that the benchmarks run on, made from PETS 2009 S2L1 and CAVIAR."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from stages.reading.recording import Recording
from tests.support.painted import write_settings, write_video

PETS_WIDTH = 768
CAVIAR_SCENES = "EnterExitCrossingPaths1", "OneLeaveShop1"


@dataclass(frozen=True)
class Cut:
    """Columns of the PETS view, as a camera with its own colour, sharpness and noise would see them."""

    left: int
    right: int
    gains: tuple = (1, 1, 1)
    gamma: float = 1
    blur: float = 0
    noise: float = 0

    def spoil(self, image, rng):
        levels = (255 * np.array(self.gains) * (np.arange(256)[:, None] / 255) ** self.gamma).clip(0, 255)
        image = cv2.LUT(image, levels.astype(np.uint8)[:, None])
        if self.blur:
            image = cv2.GaussianBlur(image, (0, 0), self.blur)
        return cv2.add(image, self.noise * rng.standard_normal(image.shape, np.float32), dtype=cv2.CV_8U)


PETS_SITES = {
    "pets": {"west": Cut(0, 352), "east": Cut(416, 768)},
    "pets-cast": {
        "west": Cut(0, 448, (1.12, 1, 0.85), noise=2),
        "east": Cut(512, 768, (0.85, 0.95, 1.1), 1.15, blur=0.7),
    },
    "pets-dim": {
        "west": Cut(0, 288, (0.75, 0.8, 0.75), blur=0.6, noise=4),
        "east": Cut(352, 768, (1.05, 0.98, 1.1), 0.85, noise=2),
    },
    "pets-three": {
        "west": Cut(0, 320, (0.92, 1.05, 0.95), blur=0.9),
        "middle": Cut(368, 560, (1.1, 1, 0.9), 0.9, noise=3),
        "east": Cut(608, 768, (0.9, 0.9, 1), 1.1, noise=2),
    },
    "pets-warm": {
        "west": Cut(0, 384, (0.9, 0.97, 1.08), 1.1, blur=0.5, noise=3),
        "east": Cut(448, 768, (1.1, 1, 0.86), noise=2),
    },
    "pets-soft": {
        "west": Cut(32, 496, (1, 1.06, 0.92), 0.9, noise=3),
        "east": Cut(560, 768, (0.86, 0.84, 0.9), blur=0.8, noise=2),
    },
    # Nothing is tuned on these.
    "pets-haze": {
        "west": Cut(0, 320, (1.02, 1, 0.9), 0.82, blur=0.8, noise=2),
        "east": Cut(384, 768, (0.9, 0.96, 1.05), 1.08, noise=4),
    },
    "pets-rose": {
        "west": Cut(16, 416, (0.88, 0.92, 0.9), 1.12, noise=3),
        "east": Cut(480, 768, (1.1, 0.94, 1.02), 0.95, blur=0.7, noise=2),
    },
    "pets-green": {
        "west": Cut(0, 400, (0.93, 1.08, 0.92), 1.05, noise=3),
        "east": Cut(464, 768, (1.04, 0.95, 1.07), 0.92, blur=0.7, noise=2),
    },
    "pets-dusk": {
        "west": Cut(0, 336, (1.05, 1, 0.95), blur=0.7, noise=2),
        "east": Cut(400, 768, (0.78, 0.8, 0.92), 1.1, blur=0.4, noise=3),
    },
}


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, required=True, help="holds pets/ and caviar/")
    arguments.add_argument("--models", type=Path, required=True, help="holds the YOLO files and OSNet")
    arguments.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    return arguments


def pets_cameras(site, data, work):
    cameras = {}
    for name, cut in PETS_SITES[site].items():
        source = data / "pets/vtest.avi"
        if cut != Cut(cut.left, cut.right):
            rng, frames, source = (
                np.random.default_rng(0),
                Recording(source).frames(),
                work / f"{site}-{name}.mp4",
            )
            if not source.exists():
                work.mkdir(parents=True, exist_ok=True)
                write_video(
                    source.with_suffix(".part.mp4"), (cut.spoil(frame.image, rng) for frame in frames)
                ).rename(source)
        cameras[name] = {
            "source": str(source.absolute()),
            "crop": [cut.left / PETS_WIDTH, 0, cut.right / PETS_WIDTH, 1],
        }
    return cameras


def caviar_cameras(scene, data):
    starts = {"cor": "2004-01-01T12:00:03.08Z", "front": "2004-01-01T12:00:00Z"}
    return {
        name: {"source": str((data / f"caviar/{scene}{name}.mpg").absolute()), "start_time": start}
        for name, start in starts.items()
    }


def pipeline_command(folder, cameras, models, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    file, program = (
        write_settings(folder, cameras, **settings),
        Path(sys.executable).with_name("run-pipeline"),
    )
    return [program, "--cameras", file, "--out", folder, "--models", models, "--overwrite"]


def run_pipeline(folder, cameras, models, **settings):
    """Runs the command as a user would, and gives its summary."""
    run = subprocess.run(
        pipeline_command(folder, cameras, models, **settings), capture_output=True, text=True
    )
    if run.returncode:
        raise SystemExit(run.stderr)
    return json.loads((folder / "summary.json").read_text())


def total(summary, count):
    return sum(camera[count] for camera in summary["cameras"].values())
