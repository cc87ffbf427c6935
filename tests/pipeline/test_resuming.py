import os
import re
from itertools import islice

import pytest

from pipeline.runtime import player
from pipeline.service import event_file
from pipeline.service.event_file import EventFile
from stages.reading.recording import Recording
from tests.support.painted import BLUE, GREEN, RED, YELLOW, Walker, film, write_settings
from tests.support.runs import events, replay, started, summary
from tests.support.servers import wait_until


@pytest.mark.parametrize("named", [False, True])
def test_a_killed_replay_goes_on_without_doubling_an_event(tmp_path, monkeypatch, named):
    clothes = [(RED, BLUE), (GREEN, GREEN), (YELLOW, YELLOW), (BLUE, RED), (RED, BLUE), (GREEN, GREEN)]
    cameras = {
        name: str(
            film(tmp_path / f"{name}.mp4", [Walker(*c, 10 * n + late) for n, c in enumerate(clothes)], 60)
        )
        for name, late in (("west", 0), ("east", 5))
    }
    monkeypatch.setattr(player, "REST_SECONDS", 8)
    replay(tmp_path, cameras, "unbroken")
    out, log = tmp_path / "out", tmp_path / "log"
    words = ["run-pipeline", "--cameras", write_settings(tmp_path, cameras), "--out", out]
    words += ["--gallery", tmp_path / "case.gallery"] * named
    with started(log, *words, REST_SECONDS="8", DETECTOR_SECONDS="0.01") as run:
        wait_until(lambda: len(events(out)) >= 3)
        assert run.poll() is None
    with (out / "events.jsonl").open("a") as file:
        file.write('{"id": "cut off')

    first_frames, frames = [], Recording.frames

    def noting(recording, start, mark, since):
        first_frames.append(mark.number)
        return frames(recording, start, mark, since)

    monkeypatch.setattr(Recording, "frames", noting)
    assert replay(tmp_path, cameras, gallery=tmp_path / "case.gallery" if named else None)
    assert min(first_frames) > 80
    assert events(out) == events(tmp_path / "unbroken")
    assert (out / "mot/east.txt").read_text() == (tmp_path / "unbroken/mot/east.txt").read_text()
    assert (summary(out)["handoffs"], summary(out)["cameras"]["west"]["frames"]) == (8, 600)
    assert not re.search("Traceback", log.read_text())


def test_the_event_file_keeps_to_its_size_and_age(tmp_path, monkeypatch):
    monkeypatch.setattr(event_file, "MAX_BYTES", 2000)
    file = EventFile(tmp_path)
    for second in range(40):
        file.append(
            {"id": str(second), "type": "handoff", "time": f"1970-01-01T00:00:{second:02d}+00:00"}, b"picture"
        )
    assert file.trim() == 11 and next(iter(file))["id"] == "11"
    file.retract(set(map(str, range(20))), before=38)
    for second in range(20, 38):
        os.utime(tmp_path / f"alerts/{second}.jpg", (second, second))
    file.expire_files(38)
    assert [event["id"] for event in islice(file, 5)] == ["38", "39"]
    assert sorted(picture.stem for picture in tmp_path.glob("alerts/*")) == ["38", "39"]
