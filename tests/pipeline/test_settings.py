import math

import pytest

from pipeline.service.models import camera_address
from pipeline.settings import load_settings
from stages.errors import InputError
from tests.support.runs import ROOT

CLEAN = "cameras:\n  lobby:\n    source: lobby.mp4\n    crop: [0.5, 0, 1, 1]\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "cams.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return load


@pytest.mark.parametrize(
    "example", [*sorted(ROOT.glob("config/*.yaml")), ROOT / "docker/cams.yaml"], ids=lambda p: p.name
)
def test_every_example_loads(example, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "a#b")
    for name in ("REDIS_PASSWORD", "MQTT_PASSWORD", "WEBHOOK_SECRET"):
        monkeypatch.setenv(name, "c/d@e")
    assert "lobby" in load_settings(example).cameras


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        "---\n" + CLEAN + "links:\ngallery:\n",
        "cameras:\n  - name: lobby\n    source: lobby.mp4\n    crop: [0.5, 0, 1, 1]\n",
        "cameras:\n  - lobby: {source: .\\lobby.mp4, crop: ['0.5', 0, 1.0, 1]}\n",
        '{"cameras": {"lobby": {"source": "lobby.mp4", "crop": [0.5, 0, 1, 1]}}}',
    ],
)
def test_files_as_people_save_them_equal_a_clean_one(load, saved):
    assert load(saved) == load(CLEAN)


def test_paths_start_at_the_file(load, tmp_path):
    assert load(CLEAN).cameras["lobby"].source == tmp_path / "lobby.mp4"


def test_names_and_passwords_stay_as_typed(load):
    cameras = load("cameras:\n  01: {source: 'rtsp://h/a', username: no, password: 0123}\n  no: 0\n").cameras
    assert camera_address(cameras["01"]) == "rtsp://no:0123@h/a"
    assert cameras["no"].source == 0


@pytest.mark.parametrize(
    ("typed", "used"),
    [
        ("rtsp://u:p@s#s/1@h:554/a", "rtsp://u:p%40s%23s%2F1@h:554/a"),
        ("rtsp://u:p%40ss@h/a", "rtsp://u:p%40ss@h/a"),
        ("HTTP://h:80/clip@2x.mjpg", "http://h:80/clip@2x.mjpg"),
    ],
)
def test_logins_in_addresses_are_escaped(load, typed, used):
    assert camera_address(load(f"cameras:\n  a: '{typed}'").cameras["a"]) == used


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("7d", 604800), ("90 minutes", 5400), ("1.5h", 5400), ("30m", 1800), ("forever", math.inf)],
)
def test_retention(load, text, seconds):
    assert load(f"{CLEAN}gallery: {{retention: {text}}}").gallery.retention == seconds


def test_times_follow_the_zone_of_the_camera_or_else_the_site(load):
    camera = "{source: a.mp4, start_time: 2026-03-01 09:00, clock_offset: -2m"
    cameras = load(
        f"timezone: Europe/Berlin\ncameras:\n  a: {camera}}}\n  b: {camera}, timezone: +09:00}}"
    ).cameras
    assert [camera.start_seconds for camera in cameras.values()] == [1772352000, 1772352000 - 8 * 3600]
    assert cameras["a"].clock_offset == -120


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLEAN.replace("source", "sorce"), "line 3: cameras.lobby.sorce: unknown key. Did you mean 'source'"),
        (CLEAN.replace("source", "url"), "line 3: .*Did you mean 'source'"),
        (CLEAN.replace("cameras", "camera"), "line 1: camera: .*Did you mean 'cameras'"),
        (CLEAN + "fps: 3", "line 5: fps: .*belongs under cameras"),
        (CLEAN + "  lobby: b.mp4", r"line 5: 'lobby' is given twice \(first on line 2\)"),
        (CLEAN + "  Lobby: b.mp4", "line 5: .*only in case"),
        ("cameras:\n- {name: a, source: x}\n- {name: a, source: y}", "line 3: .*given twice"),
        ("cameras:\n- {name: a, source: x}\n- name: b\n  source: y\n  fps: -1", "line 5: cameras.b.fps"),
        (CLEAN.replace("0.5", "352"), "line 4: cameras.lobby.crop: .*fractions"),
        (CLEAN.replace("0.5, 0, 1", "0.5, 0, 0.2"), "line 4: .*left < right"),
        (CLEAN + "    start_time: 01/02/2026", "line 5: .*ISO 8601"),
        (CLEAN + "    password: ${NOT_SET_ANYWHERE}", "line 5: .*NOT_SET_ANYWHERE is not set"),
        (CLEAN + "links:\n- between: [lobby, loby]", "line 6: links.between: .*Did you mean 'lobby'"),
        (CLEAN + "gallery: {retention: 7}", "line 5: gallery.retention: .*7d"),
        (CLEAN + "gallery: {retention: 7ms}", "line 5: gallery.retention: .*7d"),
        (CLEAN + "timezone: Berlin", "line 5: timezone: .*Europe/Berlin"),
        (CLEAN + "    start_time: 2026-10-25 02:30\ntimezone: Europe/Berlin", "ambiguous"),
        (CLEAN + "    start_pattern: '%H%M'", "line 5: .*%Y%m%d"),
        (CLEAN + "    clock_offset: soon", "line 5: .*-90s"),
        (CLEAN + "alerts:\n- url: https://h/a", "line 6: .*needs a secret"),
        (CLEAN + "alerts:\n- {url: 'mqtt://h', cameras: loby}", "line 6: .*Did you mean 'lobby'"),
        (CLEAN + "alerts:\n- {url: 'mqtt://h', zones: door}", "line 6: .*no zone 'door'"),
        (CLEAN + "alerts:\n- {url: 'mqtt://h', hours: nights}", "line 6: .*22:00-06:00"),
        (CLEAN + "gait: {theta: .nan}", "line 5: gait.theta"),
        (CLEAN + "gait: yes", "line 5: gait: .*enabled, theta"),
        (CLEAN + "  dock: rtsp://h/a", "line 3: .*recordings and live cameras"),
        ("cameras:\n  a:\n    crop: [0, 0, 1, 1]", "line 2: cameras.a.source: this key is required"),
        ('cameras:\n  a: "C:\\Users\\x.mp4"', "line 2: .*single quotes"),
        ("cameras:\n\ta: x", "line 2: .*Indent with spaces"),
        ("", "should look like this"),
        (b"cameras: {caf\xe9: x}", "Save the file as UTF-8"),
        ("[" * 100_000, "nested more than|nesting depth"),
        ("[" * 20 + "]" * 20, "nested more than"),
        (
            "x-0: &a0 [a, a]\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "aliases",
        ),
        ("#" * (2 << 20), "larger than 1 MiB"),
        ("cameras:\n" + "".join(f"  c{n}: x\n" for n in range(1025)), "at most 1024"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_wrong_file_gets_the_key_the_line_and_the_fix(load, content, expected):
    with pytest.raises(InputError, match=expected):
        load(content)


@pytest.mark.parametrize(
    "camera",
    [
        "{source: 'rtsp://h/a', username: u, password: @hunter2}",
        "{source: 'rtsp://h/a', username: u, password: *hunter2}",
        "{source: 'rtsp://h/a', username: u, password: [hunter2]}",
        "{source: 'rtsp://h/a', username: u, password:hunter2}",
        "{source: 'rtsp://h/a', pasword: hunter2}",
        "{source: 'rtsp://u:hunter2/a'}",
        "{source: 'rtps://u:hunter2@h/a'}",
        "{source: 'rtsp:/u:hunter2@h/a'}",
    ],
)
def test_errors_hold_no_password(load, camera):
    with pytest.raises(InputError) as caught:
        load(f"cameras:\n  a: {camera}")
    assert "hunter2" not in str(caught.value)
