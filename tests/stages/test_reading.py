import subprocess
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image

from stages.reading.decoding import SourceError
from stages.reading.frame import Frame, View
from stages.reading.recording import Recording
from tests.support.painted import write_video
from tests.support.servers import program


def greys(*levels):
    return [np.full((64, 96, 3), level, np.uint8) for level in levels]


def read(source, **options):
    """Each frame's time and grey level, to the nearest 20."""
    frames = Recording(source, **options).frames()
    return [(round(frame.time, 3), 20 * round(frame.image.mean() / 20)) for frame in frames]


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", *map(str, arguments)], check=True)


@pytest.mark.parametrize(
    ("name", "codec", "container"),
    [
        ("a.mp4", "libx264", None),
        ("a.mkv", "libx265", None),
        ("a.avi", "mjpeg", None),
        ("a.dav", "libx264", "mpegts"),
    ],
)
def test_frames_are_timed_by_their_stamps(tmp_path, name, codec, container):
    video = write_video(tmp_path / name, greys(40, 80, 120), 5, codec, container_format=container)
    assert read(video) == [(0, 40), (0.2, 80), (0.4, 120)]


def test_a_variable_frame_rate_is_kept(tmp_path):
    video = write_video(tmp_path / "a.mp4", greys(40, 80, 120, 160))
    ffmpeg("-i", video, "-vf", "setpts=N*N/10/TB", "-vsync", "vfr", tmp_path / "b.mkv")
    assert [time for time, _ in read(tmp_path / "b.mkv")] == [0, 0.1, 0.4, 0.9]


def test_a_raw_stream_takes_its_rate_from_fps_or_says_what_it_assumed(tmp_path):
    video = write_video(tmp_path / "a.h264", greys(40, 80, 120))
    assert read(video, fps=4, start=100) == [(100, 40), (100.25, 80), (100.5, 120)]
    recording = Recording(video)
    list(recording.frames())
    assert "set fps" in recording.notes[0]


def test_a_folder_plays_in_natural_order_past_side_files(tmp_path):
    folder = tmp_path / "cam [1]"
    folder.mkdir()
    write_video(folder / "part10.mp4", greys(120, 160))
    write_video(folder / "part2.mp4", greys(40, 80))
    for stray in ("Thumbs.db", "._part2.mp4", "export.xml"):
        (folder / stray).write_bytes(b"stray")
    assert read(folder) == read(folder / "part*.mp4") == [(0, 40), (0.1, 80), (0.2, 120), (0.3, 160)]


def test_segments_keep_the_gaps_that_their_metadata_gives(tmp_path):
    for name, moment, level in (("b", "08:00:00", 40), ("a", "08:01:00", 80)):
        write_video(
            tmp_path / f"{name}.mp4", greys(level), metadata={"creation_time": f"2026-03-01T{moment}Z"}
        )
    assert read(tmp_path) == [(1772352000, 40), (1772352060, 80)]
    assert read(tmp_path, start=5) == [(5, 40), (65, 80)]


def test_images_keep_their_numbers_past_an_unreadable_one(tmp_path):
    for name, picture in zip(("1.png", "10.JPG"), greys(40, 80), strict=True):
        Image.fromarray(picture).save(tmp_path / name)
    (tmp_path / "2.png").write_bytes(b"broken")
    recording = Recording(tmp_path, fps=2)
    assert [(frame.number, frame.time) for frame in recording.frames()] == [(1, 0), (3, 1)]
    assert "2.png" in recording.problems[0]


def test_rotation_and_pixel_shape_are_honoured(tmp_path):
    picture = greys(0)[0]
    picture[:16, :24] = 255
    video = write_video(tmp_path / "a.mp4", [picture] * 2)
    ffmpeg("-i", video, "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "turned.mp4")
    ffmpeg("-i", tmp_path / "turned.mp4", "-frames:v", 1, tmp_path / "upright.png")
    turned = next(Recording(tmp_path / "turned.mp4").frames())
    assert turned.shape == (96, 64)
    assert np.abs(turned.image - np.asarray(Image.open(tmp_path / "upright.png")).astype(int)).mean() < 3

    ffmpeg("-i", video, "-vf", "setsar=2", tmp_path / "wide.mp4")
    wide = next(Recording(tmp_path / "wide.mp4").frames())
    assert wide.image.shape == (64, 192, 3)
    assert wide.to_source(np.array([0, 0, 48, 16])).tolist() == [0, 0, 24, 16]


def test_damage_is_passed_over_and_marked(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 64, 96, 3), np.uint8)
    video = write_video(tmp_path / "a.ts", noise)
    content = video.read_bytes()
    middle = len(content) // 188 // 3 * 188
    video.write_bytes(content[:middle] + content[middle + 188 * 10 : -188 * 20])
    recording = Recording(video)
    smeared = [frame.smeared for frame in recording.frames()]
    assert len(smeared) > 35 and recording.counts["damaged_packets"]
    assert any(smeared[10:20]) and not any(smeared[:10] + smeared[22:30])


def test_a_playlist_cannot_lead_to_the_network(tmp_path):
    (tmp_path / "a.m3u8").write_text(
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://127.0.0.1:9/a.ts\n#EXT-X-ENDLIST\n"
    )
    with pytest.raises(SourceError, match=r"a\.m3u8"):
        Recording(tmp_path / "a.m3u8")


def test_privacy_masks_black_out_the_picture_and_its_thumbnail():
    view = View((0.5, 0, 1, 1), (((0, 0), (0.75, 0), (0.75, 1), (0, 1)),))
    frame = Frame.from_array(1, 0, np.full((400, 800, 3), 200, np.uint8), view)
    for pixels in (frame.image, frame.thumbnail):
        half = pixels.shape[1] // 2
        assert not pixels[:, :half].any() and pixels[:, half + 2 :].all()


def test_av1_is_read(tmp_path):
    video = write_video(tmp_path / "a.mp4", greys(40, 80, 120))
    ffmpeg("-i", video, "-c:v", "libaom-av1", "-cpu-used", 8, tmp_path / "b.webm")
    assert read(tmp_path / "b.webm") == [(0, 40), (0.1, 80), (0.2, 120)]


def transport_stream(folder, name, pictures, first_stamp):
    video = write_video(folder / f"{name}.mp4", pictures)
    ffmpeg("-i", video, "-c", "copy", "-output_ts_offset", first_stamp, "-muxdelay", 0, folder / f"{name}.ts")
    return (folder / f"{name}.ts").read_bytes()


@pytest.mark.parametrize(
    "stamps", [(2**33 / 90_000 - 0.15, 0.05), (500, 3), (3, 60_000)], ids=["wrap", "back", "far ahead"]
)
def test_stamps_that_wrap_or_jump_and_a_new_size_midway(tmp_path, stamps):
    halves = greys(40, 80), [np.full((96, 128, 3), level, np.uint8) for level in (120, 160)]
    parts = (transport_stream(tmp_path, *each) for each in zip("ab", halves, stamps, strict=True))
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert read(tmp_path / "joined.ts") == [(0, 40), (0.1, 80), (0.2, 120), (0.3, 160)]
    assert [frame.image.shape[0] for frame in Recording(tmp_path / "joined.ts").frames()] == [64, 64, 96, 96]


def test_a_cut_off_file_gives_what_it_has_or_is_named(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 64, 96, 3), np.uint8)
    for name in ("a.mkv", "b.mp4"):
        content = write_video(tmp_path / name, noise).read_bytes()
        (tmp_path / name).write_bytes(content[: len(content) // 2])
    recording = Recording(tmp_path)
    assert 15 <= len(list(recording.frames())) <= 21
    assert len(recording.problems) == 1 and "b.mp4" in recording.problems[0]


def test_too_large_a_frame_is_refused(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=8208x4336", "-frames:v", 1, "-c:v", "mjpeg", tmp_path / "a.avi")
    with pytest.raises(SourceError, match="the limit is"):
        Recording(tmp_path / "a.avi")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("%Y%m%d_%H%M%S", ["ch01_20260301_090000_20260301_090100.mp4", "a_20260301_090100.mp4"]),
        ("%Y-%m-%d/%H/%M.%S", ["2026-03-01/09/00.00.mp4", "2026-03-01/09/01.00.mp4"]),
        ("%d.%m.%y %H-%M", ["01.03.26 09-00.png", "01.03.26 09-01.png"]),
        ("%s", ["cam7-1772352000.mp4", "cam7-1772352060.mp4"]),
    ],
)
def test_starts_come_from_names_in_a_zone_with_the_clock_put_right(tmp_path, pattern, names):
    for name, picture in zip(names, greys(40, 80), strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".png"):
            Image.fromarray(picture).save(tmp_path / name)
        else:
            write_video(tmp_path / name, [picture])
    found = read(tmp_path / "**/*", pattern=pattern, zone=ZoneInfo("Europe/Berlin"), offset=-90)
    assert found == [(1772352000 - 90, 40), (1772352060 - 90, 80)]


@pytest.mark.parametrize(("name", "reason"), [("x.mp4", "holds no time"), ("20261025_0230.mp4", "ambiguous")])
def test_a_name_that_gives_no_one_time_is_refused(tmp_path, name, reason):
    with pytest.raises(SourceError, match=reason):
        Recording(
            write_video(tmp_path / name, greys(40)), pattern="%Y%m%d_%H%M", zone=ZoneInfo("Europe/Berlin")
        )


@pytest.mark.parametrize("suffix", ["mp4", "ts", "h264", "mkv"])
def test_reading_from_a_bookmark_equals_reading_through(tmp_path, suffix):
    rng = np.random.default_rng(0)
    for part in (1, 2):
        write_video(tmp_path / f"{part}.{suffix}", rng.integers(0, 256, (150, 32, 48, 3), np.uint8))
    recording, whole, marks = Recording(tmp_path), [], []
    for frame in recording.frames(7):
        whole.append((frame.number, frame.time, frame.image.sum()))
        marks.append(recording.bookmark(frame))
    for place in (0, 137, 150, 299):
        rest = Recording(tmp_path).frames(7, marks[place])
        assert [(frame.number, frame.time, frame.image.sum()) for frame in rest] == whole[place:]
