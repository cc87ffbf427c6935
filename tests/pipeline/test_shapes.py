"""Saving zones and masks in a settings file, and a live run's taking them up."""

from contextlib import closing

import pytest
import yaml
from playwright.sync_api import expect

from pipeline.service.gallery_service import GalleryService
from pipeline.service.shapes import Shapes, save_shapes
from pipeline.settings import load_settings
from pipeline.settings.schema import CameraSettings
from stages.errors import InputError
from tests.support.console import console, go, press
from tests.support.painted import film, write_settings
from tests.support.runs import opened, running
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, wait_until

A, B = [[0, 0], [0.5, 0], [0.5, 1]], [[0.125, 0.2], [1, 0], [1, 1]]
NEW = Shapes(zones={"door": A, "no: #1 é": B}, privacy_masks=[B])
FILES = {
    "plain": "# top\ncameras:\n  west:\n    source: rtsp://a  # why\n  # next\n  east: rtsp://b\n# end\n",
    "only a source": "cameras:\n  west: rtsp://a  # why\n  east: rtsp://b",
    "no last newline": "cameras:\n    east: rtsp://b\n    west:\n        source: 'rtsp://a'",
    "braces": "cameras:\n  west: {source: 'rtsp://a', zones: {old: [[0, 0], [1, 0], [1, 1]]}}  # why\n",
    "all braces": '{"cameras": {"west": "rtsp://a", "east": {"source": "rtsp://b"}}}  # why\n',
    "a list": "cameras:\n  - name: east\n    source: rtsp://b\n  - name: west  # why\n    source: rtsp://a\n",
    "a list by name": "cameras:\n- east: rtsp://b\n- west: rtsp://a  # why\n",
    "shared keys": "x-all: &all\n  zones: {gate: [[0, 0], [1, 0], [1, 1]]}  # why\n"
    "cameras:\n  west:\n    source: rtsp://a\n    <<: *all\n  east: {<<: *all, source: 'rtsp://b'}\n",
    "an alias": "cameras:\n  east:\n    source: rtsp://b\n    zones: &z {gate: [[0, 0], [1, 0], [1, 1]]}\n"
    "  west:\n    zones: *z  # why\n    source: rtsp://a\n",
    "empty keys": "cameras:\n  west:\n    zones:  # why\n    privacy_masks: []\n    source: rtsp://a\n",
    "nested blocks": "cameras:\n  west:\n    source: rtsp://a\n    privacy_masks:  # why\n"
    "    - - [0, 0]  # corner\n      - [1, 0]\n      - [1, 1]\n\n# links\ngait: {enabled: false}\n",
}


@pytest.fixture
def save(tmp_path):
    with opened(tmp_path / "g"):
        pass
    with closing(GalleryService(tmp_path / "g")) as service:

        def saved(content, shapes=NEW):
            (file := tmp_path / "cams.yaml").write_bytes(content)
            file.chmod(0o640)
            save_shapes(service, "test", file, "west", shapes)
            assert file.stat().st_mode & 0o777 == 0o640
            return file

        yield saved


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["unix", "notepad"])
@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_shapes_are_saved_in_any_layout_and_every_comment_stays(save, text, start, newline):
    file = save((start + text.replace("\n", newline)).encode())
    for shapes in (NEW, Shapes(zones={}, privacy_masks=[])):
        content = save(file.read_bytes(), shapes).read_bytes().decode()
        west = load_settings(file).cameras["west"]
        assert (west.source, west.zones, west.privacy_masks) == (
            "rtsp://a",
            shapes.zones,
            shapes.privacy_masks,
        )
        assert all(line[line.index("# ") :] in content for line in text.splitlines() if "# " in line)
        assert content.startswith(start) and content.count("\n") == content.count(newline)


def test_comments_stay_with_their_shapes_and_nothing_else_changes(save):
    before = f"""cameras:
  west:
    source: rtsp://a
    password: 0123   # not a number
    username: viewer
    zones:  # by the plan
      # the front
      door: {A}  # checked
      old: {B}  # unused
    # the neighbours
    privacy_masks: [{B}]
"""
    after = before.replace(f"      old: {B}  # unused\n", f'      "no: #1 é": {B}\n      # unused\n')
    assert save(before.encode()).read_text() == after


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            f"cameras:\n  west: {{source: 'rtsp://a', zones: {{gate: {A}}}}}\n"
            "rules:\n  r: {enters: west/gate}",
            "west/gate",
        ),
        ("cameras:\n  east: &same {source: 'rtsp://a'}\n  west: *same\n", "anchor"),
        ("cameras:\n  west: &same\n    source: rtsp://a\n  east: *same\n", "share"),
        ("cameras:\n  east: rtsp://a\n", "no camera 'west'"),
    ],
)
def test_a_change_that_would_harm_the_settings_is_refused(save, tmp_path, text, reason):
    with pytest.raises(InputError, match=reason):
        save(text.encode())
    assert (tmp_path / "cams.yaml").read_text() == text


def test_shapes_drawn_in_another_console_reach_a_live_run(tmp_path, rtsp_server, gallery_address, page):
    def draw(name):
        for x, y in ((1, 1), (200, 1), (200, 100)):
            page.locator("canvas").click(position={"x": x, "y": y})
        page.get_by_label("Zone's name").fill(name)
        press(page, "Add zone")

    rtsp_server.publish("a", film(tmp_path / "empty.mp4", [], 30))
    west = {"source": rtsp_server.url("a"), "username": CAMERA_USER, "password": CAMERA_PASSWORD}
    file, health = tmp_path / "cams.yaml", page.locator("#health")
    with opened(gallery_address, model="paint"):
        pass
    with closing(GalleryService(gallery_address)) as service, console(service, file) as sign_in:
        with running(tmp_path, {"west": west, "east": "rtsp://127.0.0.1:9/"}, gallery_address):
            sign_in(page, "cameras")
            expect(health).to_have_text("Down: east.")
            wait_until(
                lambda: page.request.get(page.url.replace("#cameras", "api/cameras/picture?name=west")).ok
            )
            go(page, "draw/west")
            for name in ("", "", "door"):
                draw(name)
            draw("door")
            expect(page.get_by_role("status")).to_contain_text("There is a zone 'door' already")
            press(page, "Add privacy mask")
            press(page, "Delete zone zone1")
            page.reload()
            pasted = CameraSettings(source="0", **yaml.safe_load(page.get_by_label("YAML").input_value()))
            write_settings(tmp_path, {"west": west})
            press(page, "Apply to cams.yaml")
            expect(page.get_by_text("These shapes are in effect")).to_be_visible()
            saved = load_settings(file).cameras["west"]
            assert (list(saved.zones), len(saved.privacy_masks)) == (["zone2", "door"], 1)
            assert (saved.zones, saved.privacy_masks) == (pasted.zones, pasted.privacy_masks)

            go(page, "cameras")
            expect(page.locator("main article")).to_contain_text(["Online"])
            expect(health).to_have_text("Live, with 1 camera online.")
        expect(health).to_contain_text("The run has stopped")
        expect(page.locator("main article")).to_contain_text(["Stopped"])
