"""Films and reports, frame by frame."""

import csv
import hashlib
import io
import shutil
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from pipeline.service import export
from pipeline.service.films import Film, contents
from pipeline.service.gallery_service import GalleryService
from pipeline.service.mosaic import identity_colour
from pipeline.service.scenes import choose_scenes
from stages.reading.recording import Recording
from tests.support.painted import BLUE, GREEN, RED, Walker, film, scene, write_video
from tests.support.runs import live_sink, people, replay, shown_events
from tests.support.servers import program
from tests.support.sightings import sighting, straight_path

NOON = 1_772_366_400
CAPTION = 28


def frames_of(content):
    with av.open(io.BytesIO(content)) as container:
        return [frame.to_ndarray(format="rgb24")[CAPTION:] for frame in container.decode(video=0)]


def play(service, at=0, **subject):
    return frames_of(b"".join(Film(service.store).mp4(choose_scenes(service.store, **subject), at)))


def columns(frame, colour):
    """The first and last that hold some of it."""
    found = np.flatnonzero(
        cv2.inRange(frame, np.subtract(colour, 49), np.add(colour, 49)).sum(axis=0) > 3 * 255
    )
    return (found[0], found[-1]) if len(found) else None


def is_boxed(frame, identity):
    coat, box = columns(frame, RED), columns(frame, identity_colour(identity))
    return coat and box and box[0] - 14 <= coat[0] <= coat[1] <= box[1] + 14 and box[1] - box[0] < 110


def case(service, *identities, **options):
    export.export_case(service, "ada", identities, file := io.BytesIO(), **options)
    archive = zipfile.ZipFile(file)
    rows = list(csv.DictReader(io.StringIO(archive.read("sightings.csv").decode("utf-8-sig"))))
    return archive, rows, archive.read("report.html").decode()


def test_a_journey_has_its_person_boxed_in_every_frame_and_its_masks(site):
    red = shown_events(site, types=["handoff"])[0]["identity"]
    frames, listed = play(site, identity=red), contents(choose_scenes(site.store, identity=red))
    cut = round(10 * listed["scenes"][1]["at"])
    assert len(frames) == 10 * listed["seconds"] and [each["camera"] for each in listed["scenes"]] == [
        "west",
        "east",
    ]
    assert all(is_boxed(frame, red) for frame in frames if columns(frame, RED))
    assert sum(bool(columns(frame, RED)) for frame in frames) >= len(frames) - 2
    assert [frame[10:40, 100:150].max() < 20 for frame in frames] == [True] * cut + [False] * (
        len(frames) - cut
    )
    assert columns(play(site, at=5, identity=red)[0], RED) == pytest.approx(columns(frames[50], RED), abs=2)


def test_without_video_the_path_is_drawn_on_the_empty_scene(tmp_path, cameras):
    replay(tmp_path, {"west": str(shutil.copy(cameras["west"]["source"], tmp_path))})
    (tmp_path / "west.mp4").unlink()
    with closing(GalleryService(tmp_path / "out")) as service:
        frames = play(service, identity=1)
        assert case(service, 1)[1][0]["clip"] == ""
    first, last = columns(frames[0][290:310].repeat(2, axis=0), identity_colour(1))
    assert last - first > 500 and not any(columns(frame, RED) or columns(frame, GREEN) for frame in frames)
    assert np.median(frames[0]) == pytest.approx(170, abs=5)


def test_a_live_camera_plays_from_its_recorders_folder(tmp_path, gallery_address):
    walker = Walker(RED, BLUE, enters=18, x=20, speed=70)
    for index in range(4):
        # The recorder's clock is 5 s slow, and its stream is twice the size.
        (folder := tmp_path / "nvr/2026-03-01/12/west").mkdir(parents=True, exist_ok=True)
        pictures = (scene([walker], 10 * index + n / 10).repeat(2, 0).repeat(2, 1) for n in range(100))
        write_video(folder / f"00.{10 * index:02d}.mp4", pictures)
    (folder / "00.40.mp4").write_bytes(b"still being written")
    west = {"source": "rtsp://127.0.0.1:9/", "recordings": "nvr/*/*/west", "clock_offset": 5}
    path = straight_path(NOON + 23, 4, (20, 150), (300, 150), height=84)
    with live_sink(tmp_path, gallery_address, cameras={"west": west}) as sink:
        for key, start in (("recorded", NOON + 23), ("too-early", NOON - 100)):
            sink.writer.add(sighting(key, 1, "west", start, 4, path=path))
    with closing(GalleryService(gallery_address)) as service:
        frames = play(service, sighting="recorded")
        assert len(frames) == 41 and all(is_boxed(frame, 1) for frame in frames)
        assert not any(columns(frame, RED) for frame in play(service, sighting="too-early"))
        report = case(service, 1)[2]
    assert [name in report for name in ("00.00.mp4", "00.10.mp4", "00.20.mp4")] == [False, True, True]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c:v libx264 -g 70 -bf 3"),
        ("a.mkv", "-c:v libx264 -x264-params open-gop=1:keyint=30"),
        ("a.ts", "-c:v libx265 -x265-params keyint=40:log-level=none"),
        ("a.avi", "-c:v mpeg4 -g 50"),
        ("a.h264", "-c:v libx264 -g 50"),
    ],
)
def test_hurrying_to_a_time_gives_the_frames_that_reading_on_would(tmp_path, name, options):
    source = "-f lavfi -i testsrc=size=96x64:rate=10:duration=150"
    subprocess.run(
        [program("ffmpeg"), "-v", "error", *source.split(), *options.split(), tmp_path / name], check=True
    )
    recording, every, marks = Recording(tmp_path / name), {}, [None]
    for frame in recording.frames():
        every[round(frame.time, 2)] = frame.image
        marks += [recording.bookmark(frame)] * (frame.number == 333)
    for mark, number in ((marks[0], 0), (marks[0], 211), (marks[0], 1201), (marks[1], 332), (marks[1], 600)):
        since = list(every)[number]
        frames = list(recording.frames(mark=mark, since=since))
        later = {round(frame.time, 2): frame.image for frame in frames if frame.time > since - 0.01}
        assert list(later) == list(every)[number:] and all((every[t] == later[t]).all() for t in later)
        assert len(frames) - len(later) < 100 or name == "a.h264"


def test_a_report_says_who_vouched_for_each_link_and_hashes_its_sources(site, cameras):
    (alert,) = shown_events(site, types=["handoff"])
    red = alert["identity"]
    green, yellow = (each for each in people(site) if each != red)
    assert [row["link"] for row in case(site, red)[1]] == ["first", "automatic"]
    site.edit("ben", "merge", identity=green, absorbed=yellow)
    confirmation = site.edit("cy", "judge", event=alert["id"], same=True)["decision"]
    archive, rows, report = case(site, red, yellow, notes="Seen <twice>.")
    assert [row["link"] for row in rows[:2]] == ["first", "confirmed"] and "merged" in [
        row["link"] for row in rows[2:]
    ]
    assert rows[0]["start"] == "2026-03-01T08:00:00.000+09:00"
    for words in (
        *("Report on 2 people", "Seen &lt;twice&gt;.", "in the zone Asia/Tokyo", "2026-03-01 08:00:00.0"),
        *(f"Merged in from person {yellow}, by ben", "Confirmed as the same person as sighting 1, by cy"),
        *(hashlib.sha256(Path(each["source"]).read_bytes()).hexdigest() for each in cameras.values()),
        *(hashlib.sha256(archive.read(row["clip"])).hexdigest() for row in rows),
    ):
        assert words in report
    site.undo("cy", confirmation)
    assert [row["link"] for row in case(site, red)[1]] == ["first", "automatic"]


def test_a_long_clip_is_whole_or_says_that_it_is_cut_around_its_picture(tmp_path, monkeypatch):
    replay(tmp_path, {"west": str(film(tmp_path / "slow.mp4", [Walker(RED, BLUE, speed=7)], 40))})
    with closing(GalleryService(tmp_path / "out")) as service:
        archive, (row,), report = case(service, 1)
        frames = frames_of(archive.read(row["clip"]))
        assert len(frames) > 390 and all(is_boxed(frame, 1) for frame in frames) and "Only the" not in report
        monkeypatch.setattr(export, "LONGEST_CLIP_SECONDS", 4)
        archive, (row,), report = case(service, 1)
    frames, middle = frames_of(archive.read(row["clip"])), float(row["left"]) + float(row["right"])
    assert len(frames) == 41 and "Only the 4 s around its picture" in report
    assert np.mean(columns(frames[0], RED)) - 6 <= middle <= np.mean(columns(frames[-1], RED)) + 6
