import os
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.service.gallery_service import GalleryService
from stages.appearance import clothes
from stages.quiet import silence_libraries
from tests.support.painted import EAST, WEST, PaintEmbedder, film, painted_site
from tests.support.runs import replay
from tests.support.servers import RedisServer, RtspServer, program

# Some tests use the models' libraries directly.
silence_libraries()
expect.set_options(timeout=30_000)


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


@pytest.fixture
def site(tmp_path, cameras, gallery_address, painted_clothes):
    """As `service`, but in either store, with a zone, a mask, a clock, and the colours of clothes."""
    west = {
        "zones": {"far-end": [[0.8, 0], [1, 0], [1, 1], [0.8, 1]]},
        "privacy_masks": [[[0, 0], [0.3, 0], [0.3, 0.2], [0, 0.2]]],
    }
    dated = {name: own | {"start_time": "2026-03-01T08:00:00"} for name, own in cameras.items()}
    replay(
        tmp_path,
        dated | {"west": dated["west"] | west},
        gallery=gallery_address,
        settings={"timezone": "Asia/Tokyo"},
    )
    with closing(GalleryService(gallery_address, painted_site(tmp_path / "cams.yaml"))) as opened:
        yield opened


@pytest.fixture
def painted_clothes(monkeypatch):
    monkeypatch.setattr(clothes, "_discriminants", lambda: ("paint", PaintEmbedder().discriminants()))


@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program("chromium"))) as own,
    ):
        yield own


@pytest.fixture
def new_page(browser):
    """Makes pages that share no cookies, in another time zone. A script's error fails the test."""
    failures, pages = [], []

    def make(**options):
        pages.append(browser.new_page(timezone_id="America/Lima", **options))
        pages[-1].on("pageerror", lambda error: failures.append(error))
        return pages[-1]

    yield make
    for page in pages:
        page.close()
    assert not failures


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="session")
def models():
    return Path(os.environ["REID_MODELS"]) if "REID_MODELS" in os.environ else None


@pytest.fixture(scope="session")
def yolo_weights(models):
    if models is None or not (models / "yolo11n-seg.pt").is_file():
        pytest.skip("REID_MODELS does not name a folder with yolo11n-seg.pt")
    return models / "yolo11n-seg.pt"
