import os
import signal
import subprocess
from contextlib import closing

import psutil
import pytest

from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import read_head
from pipeline.runtime import side_processes
from pipeline.runtime.side_processes import shares
from tests.support.painted import write_settings
from tests.support.runs import ROOT, command, events, replay, summary
from tests.support.servers import wait_until


@pytest.mark.parametrize(
    ("cores", "frames", "asked", "expected"),
    [
        (2, [900, 900], None, ["a", "b"]),
        (2, [90, 90], None, ["ab"]),
        (2, [900] * 4, None, ["abcd"]),
        (4, [9000, 900, 8000, 500, 400], None, ["ae", "cbd"]),
        (64, [900] * 5, None, ["ae", "b", "c", "d"]),
        (1, [0, 0], 3, ["a", "b"]),
        (8, [], None, [""]),
    ],
)
def test_cameras_are_shared_out_by_length_where_that_pays(monkeypatch, cores, frames, asked, expected):
    monkeypatch.setattr(side_processes, "usable_cores", lambda: cores)
    assert ["".join(group) for group in shares(dict(zip("abcde", frames, strict=False)), asked)] == expected


@pytest.mark.parametrize("trouble", [None, "Ctrl-C", "the side is killed", "the first is killed"])
def test_two_processes_end_together_and_give_the_results_of_one(tmp_path, cameras, trouble):
    replay(tmp_path, cameras, "alone")
    out, file = tmp_path / "out", write_settings(tmp_path, cameras, inference={"processes": 2})
    words = command("run-pipeline", "--cameras", file, "--out", out)
    slow = os.environ | {"DETECTOR_SECONDS": "0.05"}
    with subprocess.Popen(
        words, cwd=ROOT, env=slow, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        wait_until(lambda: (out / "events.jsonl").exists())
        (side,) = (each for each in psutil.Process(run.pid).children() if "spawn_main" in str(each.cmdline()))
        with closing(open_store(out)) as store:
            wait_until(lambda: read_head(store).sightings > 1)
        if trouble == "Ctrl-C":
            os.killpg(run.pid, signal.SIGINT)
        elif trouble:
            (side if "side" in trouble else run).kill()
        # The side holds the same pipe, so this waits for both.
        said = run.communicate(timeout=30)[1]
    assert "Traceback" not in said and (run.returncode == 0) == (trouble is None)
    if trouble == "Ctrl-C":
        assert "Stopped early" in said and summary(out)["cameras"]["east"]["frames"] < 90
    if trouble == "the side is killed":
        assert "plays east was killed" in said and run.returncode == 1
    subprocess.run(words, cwd=ROOT, check=True, capture_output=True)
    assert events(out) == events(tmp_path / "alone") != []
    assert (out / "mot/east.txt").read_text() == (tmp_path / "alone/mot/east.txt").read_text()
