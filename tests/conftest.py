import os
from contextlib import closing
from pathlib import Path

import pytest

from pipeline.service.gallery_service import GalleryService
from stages.quiet import silence_libraries
from tests.support.painted import EAST, WEST, film, painted_site
from tests.support.runs import replay
from tests.support.servers import RedisServer, RtspServer

# Some tests use the models' libraries directly.
silence_libraries()


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def rtsp_server(tmp_path):
    with RtspServer(tmp_path / "rtsp") as server:
        yield server


@pytest.fixture(params=["embedded", "redis"])
def gallery_address(request, tmp_path):
    return (
        tmp_path / "site.gallery"
        if request.param == "embedded"
        else request.getfixturevalue("redis_server").url
    )


@pytest.fixture(scope="session")
def cameras(tmp_path_factory):
    """Two recordings of painted people, one of whom goes from west to east."""
    folder, scenes = tmp_path_factory.mktemp("footage"), {"west": WEST, "east": EAST}
    return {
        name: {"source": str(film(folder / f"{name}.mp4", walkers, 9))} for name, walkers in scenes.items()
    }


@pytest.fixture
def service(tmp_path, cameras):
    """Over a finished replay of `cameras`."""
    replay(tmp_path, cameras)
    with closing(GalleryService(tmp_path / "out", painted_site(tmp_path / "cams.yaml"))) as opened:
        yield opened


@pytest.fixture(scope="session")
def models():
    return Path(os.environ["REID_MODELS"]) if "REID_MODELS" in os.environ else None


@pytest.fixture(scope="session")
def yolo_weights(models):
    if models is None or not (models / "yolo11n-seg.pt").is_file():
        pytest.skip("REID_MODELS does not name a folder with yolo11n-seg.pt")
    return models / "yolo11n-seg.pt"
