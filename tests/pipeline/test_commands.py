"""The installed commands, with the real models on real footage."""

import json
import subprocess
import sys
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from pipeline.runtime.demo import demo_footage
from stages.boxes import iou
from stages.detection.choice import load_detector
from stages.detection.packing import detect, whole_frame
from stages.inference.examples import stock_photo
from stages.reading.recording import Recording
from tests.support.painted import write_settings, write_video
from tests.support.servers import wait_until

RUN, REID = (str(Path(sys.executable).with_name(name)) for name in ("run-pipeline", "reid"))
# A run on the CPU needs none of these once its models are converted.
RESEARCH = {"transformers", "timm", "numba", "sklearn", "matplotlib", "nncf"}
HEAVY = "torch", "numpy", "cv2", "openvino", "av", "faiss", "pydantic"


def call(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def two_cameras(source):
    return {
        "west": {"source": str(source), "crop": [0, 0, 0.4583, 1]},
        "east": {"source": str(source), "crop": [0.5417, 0, 1, 1]},
    }


@pytest.fixture(params=["yolo", "detr"])
def detector(request):
    model = request.getfixturevalue("yolo_weights") if request.param == "yolo" else "facebook/detr-resnet-50"
    return {"model": str(model)}


def test_a_real_walker_is_handed_from_one_camera_to_the_other(tmp_path, detector):
    """In these nine seconds a woman in a light blue coat walks from east to west."""
    frames = islice(Recording(demo_footage()).frames(), 125, 215)
    clip = write_video(tmp_path / "clip.mp4", (frame.image for frame in frames))
    settings = write_settings(tmp_path, two_cameras(clip), detector=detector)
    result = call(RUN, "--cameras", settings, "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert "east -> west" in result.stdout
    cameras = json.loads((tmp_path / "out/summary.json").read_text())["cameras"]
    assert [camera["frames"] for camera in cameras.values()] == [90, 90]
    assert cameras["east"]["tracks"] >= 4
    doctor = call(REID, "doctor", "--cameras", settings, "--pictures", tmp_path, "--seconds", 1)
    assert doctor.returncode == 0 and "pixels tall" in doctor.stdout


@pytest.mark.parametrize("width", [600, 650, 810])
def test_boxes_fit_their_people_in_a_frame_of_any_shape(detector, width):
    found, photo = load_detector(detector["model"]), stock_photo("bus.jpg")[:, :width]
    boxes = detect(found, photo, [whole_frame(photo.shape, 0.45, found.profile)], False)[0].boxes
    people = np.array([(49, 398, 245, 903), (221, 405, 345, 858)])
    assert iou(people, boxes).max(axis=1).min() > 0.85


def test_sigterm_leaves_whole_files_and_going_on_gives_the_events_of_an_unbroken_run(tmp_path, yolo_weights):
    frames = islice(Recording(demo_footage()).frames(), 100, 300)
    clip = write_video(tmp_path / "clip.mp4", (frame.image for frame in frames))
    settings, out = (
        write_settings(tmp_path, two_cameras(clip), detector={"model": str(yolo_weights)}),
        tmp_path / "out",
    )
    with subprocess.Popen(
        [RUN, "--cameras", settings, "--out", out], stderr=subprocess.PIPE, text=True
    ) as run:
        wait_until(lambda: run.poll() is not None or list(out.glob("alerts/*")), 400)
        run.terminate()
        assert "Stopped early" in run.communicate()[1]
    summary = json.loads((out / "summary.json").read_text())
    frames = summary["cameras"]["east"]["frames"]
    assert run.returncode == 1 and summary["interrupted"] and 0 < frames < 200
    assert np.loadtxt(out / "mot/east.txt", delimiter=",")[-1, 0] >= frames - 3
    assert (
        len([json.loads(line) for line in (out / "events.jsonl").read_text().splitlines()])
        >= summary["handoffs"]
        > 0
    )
    assert call(RUN, "--cameras", settings, "--out", out).returncode == 0
    unbroken = call(
        sys.executable, "-X", "importtime", RUN, "--cameras", settings, "--out", tmp_path / "unbroken"
    )
    imported = {line.rpartition("|")[2].strip() for line in unbroken.stderr.splitlines()}
    assert unbroken.returncode == 0 and "av" in imported and not imported & RESEARCH
    for name in ("events.jsonl", "mot/east.txt"):
        assert (out / name).read_text() == (tmp_path / "unbroken" / name).read_text()


def test_exit_statuses(tmp_path):
    (tmp_path / "wrong.yaml").write_text("cameras:\n  a:\n    sorce: a.mp4\n")
    wrong = call(RUN, "--cameras", tmp_path / "wrong.yaml")
    missing = call(RUN, "--cameras", write_settings(tmp_path, {"a": "gone.mp4"}), "--out", tmp_path / "out")
    assert (wrong.returncode, len(wrong.stderr.splitlines())) == (2, 1) and "line 3" in wrong.stderr
    assert missing.returncode == 1 and "gone.mp4" in missing.stderr and not (tmp_path / "out").exists()


def test_both_commands_give_the_version():
    assert {call(each, "--version").stdout for each in (RUN, REID)} == {
        f"reid-pipeline {version('reid-pipeline')}\n"
    }


def test_the_command_line_imports_nothing_heavy():
    loaded = call(sys.executable, "-c", "import sys, pipeline.cli; print(*sys.modules)").stdout.split()
    assert "typer" in loaded and not set(HEAVY) & set(loaded)
