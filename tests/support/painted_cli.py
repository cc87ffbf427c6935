"""The two commands with the painted models: python -m tests.support.painted_cli run-pipeline|reid ..."""

import os
import sys
import time

from pipeline import cli
from pipeline.runtime import player
from pipeline.service import models
from tests.support.painted import PaintDetector, PaintEmbedder


class SlowDetector(PaintDetector):
    def __call__(self, image, masks):
        time.sleep(float(os.environ.get("DETECTOR_SECONDS", 0)))
        return super().__call__(image, masks)


# Side processes import this too.
models.load_detector, models.load_embedder = lambda *_: SlowDetector(), lambda *_, **__: PaintEmbedder()
player.REST_SECONDS = float(os.environ.get("REST_SECONDS", player.REST_SECONDS))

if __name__ == "__main__":
    cli.reid() if sys.argv.pop(1) == "reid" else cli.run_pipeline()
