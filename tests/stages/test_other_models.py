"""Other people's models, and other people's machines."""

import os
import subprocess
import sys

import numpy as np
import openvino as ov
import pytest
import torch

from stages import cores
from stages.appearance.crops import IMAGENET_DEVIATION, IMAGENET_MEAN
from stages.appearance.embedders import SHIPPED_WEIGHTS, checkpoint_model, load_embedder
from stages.detection import yolo
from stages.detection.packing import detect, one_region, whole_frame
from stages.detection.stills import finds_people
from stages.errors import InputError
from stages.inference import Compute, network
from stages.inference.conversion import converted
from stages.inference.examples import stock_crops, stock_people
from stages.inference.openvino_backend import OpenVinoNetwork
from stages.inference.torch_backend import TorchNetwork


def rescaled(source, target, scale, shift, batch=1):
    """Saves a network that gives `source` its input × scale + shift."""
    graph = ov.Core().read_model(source)
    graph.reshape([batch, *list(graph.input(0).partial_shape)[1:]])
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().scale([1 / each for each in scale]).mean([-each for each in shift])
    ov.save_model(steps.build(), target, compress_to_fp16=False)
    return target


@pytest.mark.parametrize(
    ("scale", "shift"),
    [([1] * 3, [0] * 3), ([255] * 3, [0] * 3), (IMAGENET_DEVIATION, IMAGENET_MEAN)],
    ids=["255", "1", "usual"],
)
def test_a_model_is_given_the_pixels_that_it_expects(tmp_path, scale, shift):
    source, crops = (
        converted(checkpoint_model(SHIPPED_WEIGHTS), int8=False),
        [each for each, _ in stock_crops()],
    )
    theirs = load_embedder(rescaled(source, tmp_path / "own.xml", scale, shift), precision="f32")
    assert (theirs(crops) * load_embedder(device="cpu", precision="f32")(crops)).sum(axis=1).min() > 0.999
    # A gallery from when it was fed wrongly must not be taken for its own.
    assert ("-to" in theirs.fingerprint) == (not any(shift))


@pytest.mark.parametrize(
    "spoil", [ov.opset13.sign, lambda x: ov.opset13.sqrt(ov.opset13.negative(x))], ids=["constant", "NaN"]
)
def test_a_model_that_tells_nobody_apart_is_refused(tmp_path, spoil):
    pixels = ov.opset13.parameter([1, 3, 8, 4], np.float32)
    vectors = spoil(ov.opset13.reduce_max(ov.opset13.abs(pixels), [2, 3]))
    ov.save_model(ov.Model(vectors, [pixels]), tmp_path / "own.xml")
    with pytest.raises(InputError, match="cannot tell"):
        load_embedder(tmp_path / "own.xml")


def checkpoint(folder, architecture, weights=None):
    import ultralytics

    model = ultralytics.YOLO(f"{architecture}.yaml")
    if weights:
        model.model = weights(model.model)
    model.model.names = {0: "person"} | {number: str(number) for number in range(1, 80)}
    torch.save({"model": model.model, "train_args": {}}, folder / f"{architecture}.pt")
    return folder / f"{architecture}.pt"


@pytest.mark.parametrize("architecture", ["yolo26n-seg", "yolo26n", "yolov10n", "yolo12n"])
@pytest.mark.parametrize("fused", [False, True], ids=["plain", "fused"])
def test_each_family_of_yolo_gives_a_column_for_each_anchor(tmp_path, architecture, fused):
    """With untrained weights, since no others may be committed."""
    path = checkpoint(tmp_path, architecture, (lambda model: model.fuse(verbose=False)) if fused else None)
    outputs = TorchNetwork(yolo.yolo_model(path, False).build(), "cpu", half=False)(
        np.zeros((1, 128, 160, 3), np.uint8)
    )
    masks = architecture.endswith("-seg")
    assert outputs[0].shape == (1, 5 + 32 * masks, 420) and len(outputs) == 1 + masks


def test_a_plain_detection_checkpoint_finds_people_and_gives_no_masks(tmp_path, yolo_weights):
    import ultralytics

    def without_masks(model):
        model.fuse(verbose=False).load_state_dict(
            ultralytics.YOLO(yolo_weights).model.fuse(verbose=False).state_dict(), strict=False
        )
        return model

    detector = yolo.load_yolo(checkpoint(tmp_path, "yolo11n", without_masks), Compute("cpu", "f32"))
    photo = stock_people(320)[0]
    found = detect(detector, photo, [whole_frame(photo.shape, 1, detector.profile)], masks=True)[0]
    assert finds_people(detector) and len(found) and not found.masks


def test_an_exported_detector_that_scales_its_own_pixels_finds_people(tmp_path, yolo_weights):
    source = converted(yolo.yolo_model(yolo_weights, False), int8=True)
    assert finds_people(yolo.load_yolo(source, Compute("cpu")))


def test_no_int8_network_of_free_shape_gets_64_pixels_or_less(tmp_path, yolo_weights, monkeypatch):
    sides, infer = [], OpenVinoNetwork.__call__
    monkeypatch.setattr(
        OpenVinoNetwork, "__call__", lambda own, x, *rest: sides.extend(x.shape[1:3]) or infer(own, x, *rest)
    )
    detector, strip = yolo.load_yolo(yolo_weights, Compute("cpu")), np.zeros((30, 640, 3), np.uint8)
    detect(
        detector,
        strip,
        [whole_frame(strip.shape, 1, detector.profile), one_region(np.array([0, 0, 20, 20]), 1)],
        True,
    )
    assert len(sides) == 6 and min(sides) > 64

    pixels = ov.opset13.parameter([-1, 3, 128, 64], np.float32)
    quantised = ov.opset13.fake_quantize(pixels, *np.float32([0, 255, 0, 255]), 256)
    ov.save_model(ov.Model(ov.opset13.reduce_mean(quantised, [2, 3]), [pixels]), tmp_path / "own.xml")
    narrow = OpenVinoNetwork(tmp_path / "own.xml", Compute())
    assert (
        narrow.shape == (1, 128, 64)
        and narrow(np.full((3, 128, 64, 3), 7, np.uint8))[0].round().tolist() == [[7] * 3] * 3
    )


def test_three_processes_share_a_cold_cache(tmp_path):
    load = (
        "import sys, pathlib, numpy; from stages.inference import Compute; "
        "from stages.inference.openvino_backend import OpenVinoNetwork as Network; "
        "Network(pathlib.Path(sys.argv[1]), Compute(callers=2, streaming=True))"
        "(numpy.zeros((1, 128, 64, 3), 'uint8'))"
    )
    command = [sys.executable, "-c", load, converted(checkpoint_model(SHIPPED_WEIGHTS), int8=True)]
    processes = [subprocess.Popen(command, env=os.environ | {"REID_CACHE": str(tmp_path)}) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_a_gpu_that_pytorch_cannot_run_is_passed_over_or_named(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    monkeypatch.setattr(network.shutil, "which", str)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(network, "_automatic_cuda", network._automatic_cuda.__wrapped__)
    assert not Compute("auto").uses_cuda()
    with pytest.raises(
        InputError, match=r"cannot run on this GPU \(CUDA error: no kernel image is available\)"
    ):
        Compute("cuda").uses_cuda()


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/box", {"pod/cpu.max": "300000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        (
            "4:cpu,cpuacct:/docker/1\n3:cpuset:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, membership, files, expected):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.usable_cores() == expected
