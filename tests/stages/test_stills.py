import io

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from stages.boxes import iou
from stages.detection.choice import load_detector
from stages.errors import InputError
from stages.files import encode_jpeg, read_image
from stages.inference.examples import stock_people, stock_photo
from stages.probes import SeveralPeople, read_probes
from tests.support.painted import RED, PaintDetector, PaintEmbedder, scene

RGB = stock_people(160)[0]
COLOUR, GREY = Image.fromarray(RGB), Image.fromarray(RGB).convert("L")
LEVELS = np.asarray(GREY)
CUT_OUT = np.dstack([RGB, np.where(np.arange(RGB.shape[1]) < 60, 255, 0) * np.ones((160, 1))]).astype(
    np.uint8
)
LAB = ImageCms.profileToProfile(COLOUR, *map(ImageCms.createProfile, ("sRGB", "LAB")), outputMode="LAB")


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    ("image", "kind", "twin"),
    [
        (Image.fromarray(LEVELS.astype(np.uint16) * 257), "PNG", GREY),
        (Image.fromarray(LEVELS.astype(np.uint16) * 16), "TIFF", GREY),
        (Image.fromarray(LEVELS.astype(np.int32)), "TIFF", GREY),
        (Image.fromarray(LEVELS.astype(np.float32) / 255), "TIFF", GREY),
        (GREY.convert("LA"), "PNG", GREY),
        (COLOUR.quantize(), "GIF", COLOUR.quantize()),
        (COLOUR.convert("CMYK"), "JPEG", COLOUR),
        (COLOUR.convert("RGBA"), "WEBP", COLOUR),
        (LAB, "TIFF", COLOUR),
        (COLOUR, "AVIF", COLOUR),
        (COLOUR, "JPEG2000", COLOUR),
        (
            Image.fromarray(CUT_OUT),
            "PNG",
            Image.fromarray(np.where(CUT_OUT[..., 3:], RGB, 255).astype(np.uint8)),
        ),
    ],
    ids=lambda each: getattr(each, "mode", each),
)
def test_every_ordinary_still_reads_as_its_rgb_twin(image, kind, twin):
    pixels = read_image(saved(image, kind, quality=98) if kind != "TIFF" else saved(image, kind))
    assert np.abs(pixels - np.asarray(twin.convert("RGB"), int)).mean() < 3.5


@pytest.mark.parametrize("mode", ["RGB", "RGB;16"])
def test_heic_is_read(mode):
    content = RGB if mode == "RGB" else RGB.astype(np.uint16) * 257
    pillow_heif.from_bytes(mode, COLOUR.size, content.tobytes()).save(
        file := io.BytesIO(), quality=95, chroma=444
    )
    assert np.abs(read_image(io.BytesIO(file.getvalue())) - RGB.astype(int)).mean() < 3.5


@pytest.mark.parametrize("side", [8200, 13000, 20000])
def test_a_small_file_of_very_many_pixels_is_refused_before_it_is_decoded(side):
    content = saved(Image.new("1", (side, side)), "PNG").getvalue()
    # Without its pixels, any attempt to decode it would fail in another way.
    with pytest.raises(InputError, match=r"a\.png has more pixels"):
        read_probes([("a.png", content[:200])], None, None)


@pytest.fixture(scope="module")
def probe(yolo_weights):
    detector = load_detector(yolo_weights)
    return lambda picture: read_probes([("a.jpg", encode_jpeg(picture))], lambda: detector, PaintEmbedder())[
        0
    ]


def test_an_upright_photo_is_cut_to_its_person_and_a_crop_is_left_whole(probe):
    photo, boxes = stock_people(540)
    assert (
        iou(np.array([probe(photo[:, :116]).shots[0].box]), np.minimum(boxes[:1], (999, 999, 116, 999))) > 0.8
    )
    assert probe(cv2.resize(photo[200:432, 108:174], (40, 128))).shots[0].box == (0, 0, 40, 128)


@pytest.mark.parametrize("part", [np.s_[:380, 300:450], np.s_[880:, 300:380]], ids=["wall", "road"])
def test_a_picture_of_something_else_is_refused(probe, part):
    with pytest.raises(InputError, match="Nobody was found"):
        probe(stock_photo("bus.jpg")[part])


def test_a_hand_that_reaches_into_the_picture_is_nobody():
    picture = scene([], 0)
    picture[:70, 100:190] = RED
    with pytest.raises(InputError, match="Nobody was found"):
        read_probes([("a.jpg", encode_jpeg(picture))], PaintDetector, PaintEmbedder())


def test_small_people_are_found_in_a_4k_still(probe):
    still, (photo, boxes) = np.full((2160, 3840, 3), 110, np.uint8), stock_people(200)
    still[900:1100, 2000:2150] = photo
    with pytest.raises(SeveralPeople) as several:
        probe(still)
    found = np.array([choice.box for choice in several.value.choices]) - (2000, 900, 2000, 900)
    assert len(found) <= 3 and (iou(boxes[:2], found).max(axis=1) > 0.6).all()
