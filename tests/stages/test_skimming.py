"""Skimming gives the frames that decoding everything does, wherever anything moves."""

from collections import Counter

import av
import numpy as np
import pytest

from pipeline.runtime import player
from stages.reading import skimming
from stages.reading.recording import Recording
from stages.reading.vigil import Vigil
from tests.support.noisy import ENCODINGS, FPS, noisy_film
from tests.support.painted import BLUE, GREEN, RED, Walker
from tests.support.runs import events, replay, running, summary
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, wait_until

# Between two key frames of every encoding.
CROSSER = Walker(RED, BLUE, enters=24.3, leaves=25.8, x=200, feet=300, height=70)


def skimmed(path):
    recording, vigil = Recording(path), Vigil()
    recording.vigil = lambda: vigil
    for frame in recording.frames():
        vigil.note(frame.time, stirring=False)
        yield frame


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_frame_keeps_its_time_and_someone_between_key_frames_is_decoded(tmp_path, name):
    path, counts = noisy_film(tmp_path / name, [CROSSER], 40, ENCODINGS[name]), Counter()
    for plain, frame in zip(Recording(path).frames(), skimmed(path), strict=True):
        assert (frame.number, frame.time) == (plain.number, pytest.approx(plain.time))
        assert frame.still or (np.array_equal(frame.image, plain.image) and not frame.smeared)
        counts[frame.still, CROSSER.enters <= frame.time < CROSSER.leaves] += 1
    assert counts[True, True] == 0 and counts[True, False] > 100


def test_a_damaged_packet_in_an_empty_stretch_is_counted_and_what_follows_is_smeared(tmp_path):
    with (
        av.open(noisy_film(tmp_path / "a.mp4", [], 20)) as source,
        av.open(tmp_path / "b.mkv", "w") as target,
    ):
        stream = target.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(each for each in source.demux(video=0) if each.size):
            packet.stream = stream
            target.mux([] if index == 125 else packet)
    frames = list(skimmed(tmp_path / "b.mkv"))
    assert [frame.number for frame in frames if frame.smeared] == list(range(126, 140))
    assert any(frame.still for frame in frames[:125])


def test_a_replay_finds_the_same_people_and_goes_on_exactly_after_a_stop(tmp_path, monkeypatch):
    walkers = [CROSSER, Walker(GREEN, GREEN, enters=45.1, leaves=48, feet=400)]
    cameras = {"yard": str(noisy_film(tmp_path / "a.mp4", walkers, 60))}
    monkeypatch.setattr(player, "REST_SECONDS", 17.0)
    replay(tmp_path, cameras, "unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(skimming, "LEAST_PIXELS", np.inf)
        replay(tmp_path, cameras, "plain")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        extend = player._extend

        def fail(spans, new):
            if new.start > 42:
                raise MemoryError
            extend(spans, new)

        patch.setattr(player, "_extend", fail)
        replay(tmp_path, cameras, "resumed")
    replay(tmp_path, cameras, "resumed")
    unbroken, plain, resumed = (
        np.loadtxt(tmp_path / each / "mot/yard.txt", delimiter=",")
        for each in ("unbroken", "plain", "resumed")
    )
    assert (
        np.array_equal(unbroken, resumed)
        and summary(tmp_path / "resumed")["cameras"]["yard"]["new_frames"] < 300
    )
    assert (
        set(unbroken[:, 1]) == set(plain[:, 1]) == {1, 2} and len(set(unbroken[:, 0]) ^ set(plain[:, 0])) <= 4
    )
    assert summary(tmp_path / "unbroken")["cameras"]["yard"]["undecoded"] > 150


def test_a_live_camera_wakes_in_time_and_drops_nothing(tmp_path, rtsp_server):
    clip = noisy_film(tmp_path / "a.mp4", [Walker(RED, BLUE, enters=15.3, leaves=17.8, feet=300)], 30)
    yard = {"source": rtsp_server.url("a"), "username": CAMERA_USER, "password": CAMERA_PASSWORD}
    out, rules = tmp_path / "out", {"rules": {"comes": {"enters": "yard"}}}
    with running(tmp_path, {"yard": yard}, tmp_path / "gallery", rules):
        rtsp_server.publish("a", clip)
        (alert,) = wait_until(lambda: events(out, "rule"))
    counts = summary(out)["cameras"]["yard"]
    assert counts["undecoded"] >= 40 and (counts["dropped"], counts["tracks"]) == (0, 1)
    assert counts["frames"] - alert["to"]["frame"] < 4 * FPS
