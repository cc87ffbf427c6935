import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import openvino as ov
import pytest
import torch

from stages.appearance.embedders import SHIPPED_WEIGHTS, checkpoint_model, load_embedder
from stages.boxes import iou, window
from stages.detection.packing import detect, whole_frame
from stages.detection.yolo import YoloDetector, load_yolo, yolo_model
from stages.errors import InputError
from stages.inference import Compute
from stages.inference.branches import BranchOutput
from stages.inference.conversion import converted
from stages.inference.examples import stock_photo
from stages.inference.openvino_backend import OpenVinoNetwork
from stages.inference.torch_backend import TorchNetwork
from stages.vectors import unit
from tests.support.drawn_people import drawn_person

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
CROPS = [drawn_person(person, size=(128, 64)) for person in range(5)]


def bus():
    return cv2.resize(stock_photo("bus.jpg"), (480, 640), interpolation=cv2.INTER_AREA)


def confident_people(detector, image):
    found = detect(detector, image, [whole_frame(image.shape, 1, detector.profile)], masks=True)[0]
    return found.take(np.flatnonzero(found.scores > 0.6))


@pytest.mark.parametrize(("precision", "least"), [("f32", 0.9999), ("int8", 0.97)])
def test_openvino_agrees_with_pytorch_on_the_shipped_weights(precision, least):
    plain = TorchNetwork(checkpoint_model(SHIPPED_WEIGHTS).build(), "cpu", half=False)(np.stack(CROPS))[0]
    embedder = load_embedder(device="cpu", precision=precision)
    assert embedder.precision == precision
    assert (embedder(CROPS) * unit(plain)).sum(axis=1).min() > least


def test_waiting_calls_share_a_batch_and_each_gets_its_own_answer():
    batches, release = [], threading.Event()

    class Slow(torch.nn.Module):
        def forward(self, pixels):
            batches.append(len(pixels))
            release.wait(10)
            return (pixels.mean((1, 2, 3)),)

    network = TorchNetwork(Slow(), "cpu", half=False)
    threading.Timer(0.5, release.set).start()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(network, (np.full((2, 4, 4 + n % 2, 3), n, np.uint8) for n in range(8))))
    assert [answer[0].tolist() for answer in answers] == [[n, n] for n in range(8)]
    assert len(batches) <= 3


def test_a_model_with_a_fixed_batch_takes_any_number_of_crops(tmp_path):
    pixels = ov.opset13.parameter([2, 3, 8, 4], np.float32)
    ov.save_model(ov.Model(ov.opset13.reduce_mean(pixels, [2, 3]), [pixels]), tmp_path / "own.xml")
    colours = np.array([[255, 0, 0], [0, 255, 0], [9, 9, 200]])
    vectors = load_embedder(tmp_path / "own.xml", precision="f32")(
        [np.full((30, 9, 3), c, np.uint8) for c in colours]
    )
    assert vectors == pytest.approx(
        unit((colours / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)), abs=1e-4
    )


@pytest.mark.parametrize("name", ["junk.onnx", "junk.safetensors", "missing.onnx"])
def test_a_file_that_is_no_model_is_named(tmp_path, name):
    if name.startswith("junk"):
        (tmp_path / name).write_bytes(b"junk")
    with pytest.raises(InputError, match=name):
        load_embedder(tmp_path / name)


@pytest.mark.parametrize("export", ["yolo11n-seg.pt", "yolo11n-seg_int8_openvino_model"])
def test_our_yolo_path_agrees_with_ultralytics(yolo_weights, export):
    import ultralytics

    if not yolo_weights.with_name(export).exists():
        pytest.skip(f"REID_MODELS holds no {export}")
    plain = ultralytics.YOLO(yolo_weights).predict(
        bus()[..., ::-1], classes=[0], conf=0.6, retina_masks=True, device="cpu"
    )[0]
    ours = confident_people(load_yolo(yolo_weights.with_name(export), Compute("cpu")), bus())
    overlaps = iou(plain.boxes.xyxy.numpy(), ours.boxes)
    assert len(overlaps) >= 3 and overlaps.max(axis=1).min() > 0.9
    for box, mask, index in zip(
        plain.boxes.xyxy.int(), plain.masks.data.numpy(), overlaps.argmax(axis=1), strict=True
    ):
        area = slice(int(box[1]), int(box[3])), slice(int(box[0]), int(box[2]))
        assert (ours.masks[index].over(*area) == mask[area]).mean() > 0.93


def test_windows_of_the_mask_branch_equal_the_whole_of_it(yolo_weights):
    path, image = converted(yolo_model(yolo_weights, cuda=False), int8=True), bus()[None, 200:424, :320]
    (table, whole), (same_table, (windows,)) = (
        OpenVinoNetwork(path, Compute("cpu"), exact_floats=True, windowed=each)(image)
        for each in (False, True)
    )
    assert isinstance(windows, BranchOutput) and windows.shape == whole.shape[1:]
    assert same_table == pytest.approx(table, abs=1e-3)
    rng = np.random.default_rng(0)
    for _ in range(30):
        ends = (np.sort(rng.choice(side + 1, 2, replace=False)) for side in windows.shape[1:])
        window = slice(None), *(slice(*each) for each in ends)
        assert np.abs(windows[window] - whole[0][window]).max() < 1e-3


def test_the_gpus_form_of_the_detector_changes_no_box_or_mask(yolo_weights):
    plain = load_yolo(yolo_weights, Compute("cpu", "f32"))
    network = TorchNetwork(yolo_model(yolo_weights, cuda=True).build(), "cpu", half=False, windowed=True)
    ours, expected = (
        confident_people(each, bus()) for each in (YoloDetector("", network, plain.profile), plain)
    )
    assert len(ours) >= 3 and ours.boxes == pytest.approx(expected.boxes, abs=0.1)
    for box, *masks in zip(ours.boxes, ours.masks, expected.masks, strict=True):
        assert np.equal(*(mask.over(*window(box, (640, 480))) for mask in masks)).mean() > 0.999


@needs_cuda
def test_cuda_and_the_cpu_agree_on_appearance():
    on_cuda, on_cpu = load_embedder(device="cuda"), load_embedder(device="cpu", precision="f32")
    assert on_cuda.precision == "f16" and on_cuda.fingerprint == on_cpu.fingerprint
    assert (on_cuda(CROPS) * on_cpu(CROPS)).sum(axis=1).min() > 0.995


@needs_cuda
def test_cuda_and_the_cpu_agree_on_people(yolo_weights):
    on_cuda, on_cpu = (
        confident_people(load_yolo(yolo_weights, c), bus()) for c in (Compute("cuda"), Compute("cpu", "f32"))
    )
    assert len(on_cuda) == len(on_cpu) >= 3
    overlaps = iou(on_cuda.boxes, on_cpu.boxes)
    assert overlaps.max(axis=1).min() > 0.95
    area = window(on_cuda.boxes[0], (640, 480))
    assert (on_cuda.masks[0].over(*area) == on_cpu.masks[overlaps[0].argmax()].over(*area)).mean() > 0.97


@needs_cuda
def test_replayed_work_equals_plain_work_as_sizes_and_batches_change(yolo_weights):
    plain, replayed = (
        TorchNetwork(yolo_model(yolo_weights, cuda=True).build(), "cuda", half=False, replay=replay)
        for replay in (False, True)
    )
    for turn, (count, height) in enumerate([(1, 640), (3, 320), (1, 640), (2, 320), (5, 480), (1, 640)]):
        images = np.stack([np.roll(bus(), 9 * (turn + index), 1)[:height] for index in range(count)])
        # Of anchors with nearly equal scores, either may come first.
        for ours, expected in zip(
            *((table[..., 4], masks) for table, masks in (replayed(images), plain(images))), strict=True
        ):
            assert np.linalg.norm(ours - expected) < 0.005 * np.linalg.norm(expected)
