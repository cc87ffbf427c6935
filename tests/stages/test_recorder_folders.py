"""Exports as recorders leave them: dated trees, stray files, their own clocks, overlaps and lost frames."""

import struct
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest
from PIL import Image

from stages.reading.decoding import SourceError
from stages.reading.frame import Frame, View
from stages.reading.listing import camera_sources, list_files
from stages.reading.names import name_pattern, time_in_name, usual_time_in_name
from stages.reading.recording import Recording
from tests.support.painted import BLUE, RED, Walker, scene, write_video

BERLIN = ZoneInfo("Europe/Berlin")
NINE = datetime(2026, 3, 1, 9, 5, 10, tzinfo=BERLIN).timestamp()
WALKER = Walker(RED, BLUE, speed=25)


def clip(path, first=0, count=2, walkers=(WALKER,), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, (scene(walkers, index / 10) for index in range(first, first + count)), **options)


def times(recording):
    return [round(frame.time - recording.start, 2) for frame in recording.frames()]


def tenths(first, stop):
    return [index / 10 for index in range(first, stop)]


@pytest.mark.parametrize(
    "name",
    [
        "20260301_090510.mp4",
        "ch01_20260301090510_20260301091510.mp4",
        "192.168.1.64_01_20260301090510000_1.mp4",
        "Front Door 2026-03-01 09.05.10.mov",
        "Screen Recording 2026-03-01 at 09.05.10 AM.mov",
        "2026-03-01T08-05-10Z.mkv",
        "2026-03-01T09:05:10+01:00.mkv",
        "RecM01_20260301_090510_091000_6D28808_1A468F9.mp4",
        "recordings/2026-03-01/08/yard/05.10.mp4",
        "2026-03/01/09/yard/05.10.mp4",
        "2026-03-01/001/dav/09/09.05.10-09.06.00[M][0@0][0].dav",
        "2026/03/01/090510.mp4",
        "2026-03-01/ch_01_09-05-10.mp4",
        "2026-03-01_09h05m10s.mp4",
        "20260301/yard/09/cam_09-05-10.mp4",
    ],
)
def test_usual_names_need_no_pattern(tmp_path, name):
    assert usual_time_in_name(tmp_path / name, BERLIN) == (NINE, True)


@pytest.mark.parametrize(
    "name",
    [
        "01-03-2026 09.05.10.mp4",
        "260301_090510.mp4",
        "20260301.mp4",
        "20260301/000012.mp4",
        "20260301/1080.mp4",
        "20260231_090510.mp4",
        "00010000123000000.mp4",
    ],
)
def test_names_that_may_mean_something_else_give_no_time(tmp_path, name):
    assert usual_time_in_name(tmp_path / name, BERLIN) is None


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("%Y-%m-%d/001/dav/%H/%H.%M.%S", "2026-03-01/001/dav/08/09.05.10-09.06.00.dav"),
        ("%Y-%m-%d/*/*/*/%H.%M.%S-%H.%M.%S", "2026-03-01/001/dav/09/09.05.10-10.06.00.dav"),
        ("%d.%m.%Y_*_%H%M%S", "01.03.2026_ch 7_090510.mp4"),
        ("%d %b %Y ?? %I.%M.%S %p", "01 Mar 2026 at 09.05.10 am.mp4"),
    ],
)
def test_a_pattern_skips_and_repeats(tmp_path, pattern, name):
    assert time_in_name(tmp_path / name, pattern, BERLIN) == NINE


@pytest.mark.parametrize("pattern", ["%H%M%S", "%Y%m%d_%I%M", "%Y%m%d%H%M%q", "%Y*1*2*3*4*%m%d%H%M"])
def test_a_pattern_that_gives_no_time_is_refused(pattern):
    with pytest.raises(ValueError, match=r"give the date|at most"):
        name_pattern(pattern)


def test_a_name_beats_the_time_of_export_but_not_metadata_that_knows_the_zone(tmp_path):
    for created, origin in (("2026-03-07T16:42:31Z", "name"), ("2026-03-01T03:35:10Z", "metadata")):
        video = clip(tmp_path / "20260301_090510.mp4", metadata={"creation_time": created})
        assert origin in Recording(video).start_origin
        assert Recording(video, zone=BERLIN).start == NINE


def test_dahuas_own_clock_gives_each_files_start(tmp_path):
    for name, late in (("b.dav", 0), ("a.dav", 600)):
        with av.open(clip(tmp_path / "raw/a.h264", count=12)) as raw, (tmp_path / name).open("wb") as file:
            for index, packet in enumerate(each for each in raw.demux() if each.size):
                t = datetime(2026, 3, 1, 9, 5, 10) + timedelta(seconds=late + index / 10)
                date = (
                    (t.year - 2000) << 26
                    | t.month << 22
                    | t.day << 17
                    | t.hour << 12
                    | t.minute << 6
                    | t.second
                )
                facts, size = bytes([0x80, 0, 40, 25, 0x81, 0, 8, 10]), packet.size + 40
                head = struct.pack(
                    "<4sB3xIIIHBx", b"DHAV", 0xFC + packet.is_keyframe, index, size, date, 100 * index, 8
                )
                file.write(head + facts + bytes(packet) + b"dhav" + struct.pack("<I", size))
    recording = Recording(tmp_path, zone=BERLIN)
    assert recording.start == NINE and times(recording) == tenths(0, 12) + tenths(6000, 6012)


def test_a_dated_tree_is_searched_past_whatever_lies_beside_the_footage(tmp_path):
    clip(tmp_path / "2026-03-01/09/yard/05.10.mp4")
    clip(tmp_path / "2026-03-02/09/yard/05.10.mp4")
    for copy in ("$RECYCLE.BIN/a.mp4", "out/mosaic.mp4", "2026-03-01/09/yard/05.10.lrv", ".Trash/a.mp4"):
        clip(tmp_path / copy, container_format="mp4")
    strays = (
        "out/.run",
        "README",
        "Player.msi",
        "2026-03-01/index00.bin",
        "a.mp4:Zone.Identifier",
        "notes.asc",
    )
    for stray in strays:
        (tmp_path / stray).write_text("Some words.\n" * 99)
    (tmp_path / "2026-03-01/09/yard/05.20.mp4").touch()
    (tmp_path / "2026-03-01/up").symlink_to(tmp_path)
    for picture in ("2026-03-01/09/yard/05.10.jpg", "logo.gif"):
        Image.new("RGB", (64, 64)).save(tmp_path / picture)
    recording = Recording(tmp_path)
    assert times(recording) == [0, 0.1, 86400, 86400.1] and not recording.problems
    assert recording.start == datetime(2026, 3, 1, 9, 5, 10, tzinfo=UTC).timestamp()


def test_beside_footage_only_dated_folders_are_searched_and_a_stray_does_not_hide_images(tmp_path):
    wanted = [clip(tmp_path / "cam/20260301/b.mp4"), clip(tmp_path / "cam/a.mp4")]
    clip(tmp_path / "cam/converted/a.mp4")
    assert list_files(tmp_path / "cam") == wanted
    (tmp_path / "img").mkdir()
    (tmp_path / "img/LICENSE").write_text("words")
    Image.new("RGB", (64, 64)).save(tmp_path / "img/1.png")
    assert len(list(Recording(tmp_path / "img").frames())) == 1


@pytest.mark.parametrize(
    "cameras",
    [
        {"west": ["west.mp4"], "east [2]": ["east [2].avi"], "1": ["1/a.mp4", "1/2026-03-01/b.mp4"]},
        {name: [f"2026-03-0{day}/09/{name}/05.10.mp4" for day in (1, 2)] for name in ("west", "west2")},
        {channel: [f"2026-03-01/{channel}/dav/09/09.05.10.dav"] for channel in ("001", "002")},
        {name: [f"{name}_2026030{day}_090000.mp4" for day in (1, 2)] for name in ("ch1", "ch10")},
        {name: [f"2026030{day}_090000_{name}.mp4" for day in (1, 2)] for name in ("dock", "lobby")},
        {"site": ["20260301_090000.mp4", "20260301_091000.mp4"]},
        {"site": ["2026/03/01/090000.mp4", "2026/03/02/090000.mp4"]},
        {"west": ["west/img1/1.jpg", "west/img1/2.jpg"]},
        {"west": [f"west/{number}.jpg" for number in range(10)], "east": ["east.mp4"]},
    ],
)
def test_the_cameras_in_a_folder_are_told_apart(tmp_path, cameras):
    site = tmp_path / "site"
    for file in (site / name for names in (*cameras.values(), ["Thumbs.db"]) for name in names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    found = {name: set(list_files(site / source)) for name, source in camera_sources(site).items()}
    assert found == {name: {site / each for each in files} for name, files in cameras.items()}


def test_two_files_for_one_camera_are_refused(tmp_path):
    (tmp_path / "west.mp4").touch()
    (tmp_path / "west.avi").touch()
    with pytest.raises(SourceError, match=r"both west\.avi and west\.mp4"):
        camera_sources(tmp_path)


@pytest.mark.parametrize(
    ("clips", "walkers"),
    [
        ({"090000": (0, 60), "090002": (20, 70)}, [WALKER]),
        ({"090000": (0, 60), "090002": (27, 63)}, [WALKER]),
        ({"090000": (0, 60), "090001": (10, 20), "090004": (40, 50)}, [WALKER]),
        ({"090000": (0, 60), "090002": (20, 70)}, []),
        ({"090000": (0, 44), "090004": (44, 46)}, [WALKER]),
    ],
    ids=["pre-roll", "rounded name", "contained", "still", "consecutive"],
)
def test_what_overlapping_clips_repeat_is_played_once(tmp_path, clips, walkers):
    for name, frames in clips.items():
        clip(tmp_path / f"20260301_{name}.mp4", *frames, walkers)
    recording = Recording(tmp_path)
    frames = [(frame, recording.bookmark(frame)) for frame in recording.frames()]
    assert times(recording) == tenths(0, 90) and frames[-1][0].number == 90
    for frame, _ in frames[::7]:
        assert (np.abs(frame.image - scene(walkers, (frame.number - 1) / 10).astype(int)) > 100).sum() < 60
    for frame, mark in (frames[30], frames[70]):
        assert [each.time for each in recording.frames(0, mark)] == [
            each.time for each, _ in frames[frame.number - 1 :]
        ]


@pytest.mark.parametrize("walkers", [[WALKER], []], ids=["busy", "still"])
def test_files_that_only_seem_to_overlap_lose_nothing(tmp_path, walkers):
    for part in (0, 1):
        clip(
            tmp_path / f"exported/{part}.mp4",
            40 * part,
            40,
            walkers,
            metadata={"creation_time": f"2026-03-01T09:00:0{part}Z"},
        )
        clip(tmp_path / f"parts/20260301_090000_{part}.mp4", 40 * part, 40, walkers)
    for recording in (
        Recording(tmp_path / "exported"),
        Recording(tmp_path / "parts", pattern="%Y%m%d_%H%M%S"),
    ):
        assert times(recording) == tenths(0, 80) and "not in what they show" in recording.notes[0]


@pytest.mark.parametrize(
    ("name", "codec", "options", "lost"),
    [
        ("a.mkv", "libx264", {"bf": "0"}, [24]),
        ("a.h264", "libx264", {"bf": "0", "x264-params": "cqm=jvt"}, [24, 25, 26]),
        ("a.ts", "libx264", {"bf": "2", "b_strategy": "0"}, [21]),
        ("a.flv", "libx264", {"bf": "0"}, range(12, 32)),
        ("a.ts", "libx265", {"x265-params": "log-level=none:bframes=0:open-gop=0"}, [24]),
        ("a.ts", "mpeg2video", {}, [24]),
    ],
    ids=["one", "raw", "reordered", "a whole interval", "h265", "mpeg2"],
)
def test_frames_after_whole_lost_ones_are_not_fit_to_enrol(tmp_path, name, codec, options, lost):
    def unfit(dropped):
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream(
                codec,
                25,
                options | {"g": "20", **({} if "265" in codec else {"sc_threshold": "0"})},
                width=320,
                height=200,
            )
            pictures = (
                av.VideoFrame.from_ndarray(scene([WALKER], index / 10), "rgb24") for index in range(50)
            )
            packets = [packet for picture in (*pictures, None) for packet in stream.encode(picture)]
            container.mux([packet for index, packet in enumerate(packets) if index not in dropped])
        return [frame.smeared for frame in Recording(tmp_path / name).frames()]

    assert not any(unfit([]))
    smeared = unfit(lost)
    assert not any(smeared[:10] + smeared[-10:]) and all(smeared[min(lost) + 1 : -10])


def test_a_picture_is_turned_clockwise_and_stretched_before_it_is_cropped():
    upright = scene([WALKER], 1)
    stored = np.rot90(upright)[:, ::2]
    frame = Frame.from_array(1, 0, stored, View((0, 0, 0.5, 1), rotate=90, pixel_aspect=2))
    assert frame.shape == (200, 160) and np.abs(frame.copy().image - upright[:, :160].astype(int)).mean() < 3
    assert frame.source_size == (320, 100) and frame.to_source(np.array([0, 0, 160, 200])).tolist() == [
        0,
        0,
        160,
        100,
    ]
