"""The two commands with the painted models: python -m tests.support.painted_cli run-pipeline|reid ..."""

import os
import sys
import time

from pipeline import cli
from pipeline.run import recorded_camera, site
from tests.support.painted import PaintDetector, PaintEmbedder


class SlowDetector(PaintDetector):
    def __call__(self, image, masks):
        time.sleep(float(os.environ.get("DETECTOR_SECONDS", 0)))
        return super().__call__(image, masks)


if __name__ == "__main__":
    site.load_detector, site.load_embedder = lambda *_: SlowDetector(), lambda *_, **__: PaintEmbedder()
    recorded_camera.REST_SECONDS = float(os.environ.get("REST_SECONDS", recorded_camera.REST_SECONDS))
    cli.reid() if sys.argv.pop(1) == "reid" else cli.run_pipeline()
