import cv2
import numpy as np
import pytest

from stages.appearance.crops import person_crop
from stages.boxes import intersections, iou
from stages.camera import CameraOptions, CameraStages
from stages.detection.detections import Detections, Mask
from stages.detection.packing import cover, detect, pack
from stages.detection.regions import RegionScheduler
from stages.reading.frame import Frame
from stages.silhouettes import Background
from stages.tracking.buffer import MOST_SHOTS
from stages.tracking.quality import holds_two
from stages.tracking.tracker import Tracker
from tests.support.painted import BLUE, GREEN, RED, SHAPE, YELLOW, PaintDetector, PaintEmbedder, Walker, scene


def watch(walkers, seconds, fps=10, smeared=False, **options):
    """The final sightings, and the pixels that the detector was given."""
    detector = PaintDetector()
    stages, sightings = CameraStages(CameraOptions("camera", "id", **options), detector, PaintEmbedder()), []
    for index in range(round(seconds * fps)):
        frame = Frame.from_array(index + 1, index / fps, scene(walkers, index / fps))
        frame.smeared = smeared
        sightings += stages.process(frame).sightings
    return [sighting for sighting in sightings + stages.finish().sightings if sighting.final], detector.pixels


@pytest.mark.parametrize("fps", [8, 25, 60])
def test_a_walk_gives_one_sighting_with_whole_cycles_at_any_frame_rate(fps):
    (sighting,), _ = watch([Walker(RED, BLUE, enters=0.5, speed=50)], 6, fps)
    assert sighting.start == pytest.approx(0.5, abs=0.35) and sighting.end > 5.6
    assert sighting.gait.cycles >= 1 and abs(sighting.gait.view) < 20


def test_attention_finds_the_same_people_in_a_fraction_of_the_pixels():
    walkers = [Walker(RED, BLUE, enters=1), Walker(GREEN, GREEN, enters=7, x=300, speed=-70)]
    (quick, quick_pixels), (full, full_pixels) = (
        watch(walkers, 12, 25),
        watch(walkers, 12, 25, every_frame=True),
    )
    assert [each.start for each in quick] == pytest.approx([each.start for each in full], abs=0.3)
    assert len(quick) == 2 and quick_pixels < full_pixels / 6


def test_between_looks_only_those_who_need_it_are_glanced_at(monkeypatch):
    looked_for, glance = [], RegionScheduler.glance

    def noting(scheduler, frame, expected, wanted, masks):
        looked_for.append((frame.time, wanted.tolist()))
        return glance(scheduler, frame, expected, wanted, masks)

    monkeypatch.setattr(RegionScheduler, "glance", noting)
    watch([Walker(RED, BLUE, speed=25, feet=95), Walker(GREEN, GREEN, 6, speed=25, feet=195)], 11)
    assert {tuple(wanted) for time, wanted in looked_for if time > 7} == {(False, True)}
    assert not [time for time, _ in looked_for if 4.5 < time < 6]


def test_an_empty_scene_is_looked_at_once():
    assert watch([], 30)[1] == 224 * 320


def test_people_who_cross_are_not_mixed():
    sightings, _ = watch([Walker(RED, BLUE), Walker(GREEN, YELLOW, x=300, speed=-70, feet=160)], 4.2)
    for sighting in sightings:
        clean = sighting.vectors[[shot.quality > 0.7 for shot in sighting.shots]]
        assert (clean @ clean.T).min(initial=1) > 0.6
    first, second = sorted(sightings, key=lambda sighting: sighting.start)[:2]
    assert first.id in second.alongside


def test_a_track_that_jumps_to_someone_else_is_split():
    walkers = [Walker(RED, BLUE, speed=40, leaves=2), Walker(GREEN, YELLOW, speed=40, enters=2.7, x=128)]
    first, second = watch(walkers, 6)[0]
    assert first.end < 2.9 < second.end and first.appearance @ second.appearance < 0.3


def test_someone_who_stops_for_minutes_stays_one_bounded_sighting():
    walkers = [Walker(RED, BLUE, leaves=2), Walker(RED, BLUE, 2, 180, 160, 0), Walker(RED, BLUE, 180, x=160)]
    (sighting,), _ = watch(walkers, 182, 5)
    assert sighting.end > 181 and len(sighting.shots) <= MOST_SHOTS


def test_someone_who_only_steps_in_at_the_side_has_moved_but_a_figure_that_stands_there_is_still():
    visitor = [Walker(RED, BLUE, 1, 2.4, x=-4, speed=18), Walker(RED, BLUE, 2.4, 3.8, x=21, speed=-18)]
    assert len(watch(visitor, 5)[0]) == 1
    sightings, _ = watch([Walker(RED, BLUE, x=6, speed=0), Walker(GREEN, GREEN, enters=1, x=99)], 5)
    assert [each.start >= 1 for each in sightings if not each.still] == [True]


def test_someone_who_stands_for_the_whole_clip_is_tracked_throughout():
    (sighting,), _ = watch([Walker(RED, BLUE, x=100, speed=0)], 20)
    assert sighting.still and sighting.start == 0 and sighting.end > 19.5


def test_small_people_are_found_in_a_very_large_frame():
    stages = CameraStages(CameraOptions("camera", "id"), PaintDetector(), PaintEmbedder())
    walkers = Walker(RED, BLUE, x=900, feet=700, height=50), Walker(GREEN, GREEN, x=3000, speed=0, height=50)
    for index in range(20):
        stages.process(Frame.from_array(index + 1, index / 10, scene(walkers, index / 10, (2160, 3840))))
    assert sorted((each.still, each.start < 0.3) for each in stages.finish().sightings) == [(0, 1), (1, 1)]


def test_a_box_around_two_people_is_told_from_a_box_around_one():
    pair, left, right, head = [0, 0, 60, 80], [0, 0, 28, 80], [32, 4, 60, 80], [5, 0, 20, 20]
    boxes = np.array([pair, left, right, head], np.float32)
    assert holds_two(boxes, boxes).tolist() == [True, False, False, False]
    assert not holds_two(boxes[:1], boxes[[0, 1, 3]]).any()


@pytest.mark.parametrize(("top", "bottom", "height"), [(20, 124, 104), (150, 200, 100), (60, 112, 104)])
def test_someone_seen_from_the_waist_up_keeps_a_whole_persons_proportions(top, bottom, height):
    picture = np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), np.uint8)
    crop = person_crop(picture, np.array([50, top, 90, bottom], np.float32))
    assert crop.shape == (height, 40, 3) and (crop[: bottom - top] == picture[top:bottom, 50:90]).all()


def test_appearance_decides_a_link_that_motion_leaves_open():
    tracker, looks = Tracker(0.5, 0.3), np.eye(2, dtype=np.float32)
    for step, (lefts, people) in enumerate([([100, 112], [0, 1])] * 4 + [([105, 107], [1, 0])]):
        boxes = np.array([[left, 50, left + 30, 130] for left in lefts], np.float32)
        seen = np.ones(len(tracker.predict(step / 3)), bool)
        update = tracker.update(Detections(boxes, np.full(2, 0.9)), seen, SHAPE, looks[people].__getitem__)
        for link in update.links:
            link.track.remember(looks[people[link.detection]], 1)
    assert [(link.track.number, link.detection) for link in update.links] == [(1, 1), (2, 0)]


@pytest.mark.parametrize("seed", range(6))
def test_gaps_between_frames_may_carry_people_out_of_the_picture(seed):
    rng, found = np.random.default_rng(seed), set()
    walkers = [Walker(RED, BLUE, 3 * n, x=160, speed=rng.choice([-120, 120])) for n in range(12)]
    stages = CameraStages(CameraOptions("camera", "id"), PaintDetector(), PaintEmbedder())
    for number, time in enumerate(np.cumsum(rng.choice([0.1, 1.5], 150, p=[0.9, 0.1])), 1):
        found |= {
            s.id for s in stages.process(Frame.from_array(number, time, scene(walkers, time))).sightings
        }
    assert len(found) >= 3


def test_smeared_frames_are_never_enrolled():
    assert watch([Walker(RED, BLUE)], 3, smeared=True)[0] == []


def alike(indices):
    return np.ones((len(indices), 1))


def test_a_doubtful_detection_continues_a_track_but_starts_none():
    tracker = Tracker(confident_score=0.5, threshold=0.3)
    for step in range(8):
        boxes = np.array([[20 + 6 * step, 50, 50 + 6 * step, 130], [250, 50, 280, 130]], np.float32)
        seen = np.ones(len(tracker.predict(step / 10)), bool)
        update = tracker.update(
            Detections(boxes, np.array([0.9 if step < 3 else 0.2, 0.2])), seen, SHAPE, alike
        )
        assert [(link.track.number, link.detection) for link in update.links] == [(1, 0)]


@pytest.mark.parametrize("seed", range(20))
def test_packed_regions_are_all_held_and_never_overlap(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 900, (rng.integers(1, 9), 2))
    regions = np.column_stack([corners, corners + rng.uniform(20, 130, corners.shape)]).round()
    (layout,) = cover(regions, rng.uniform(0.3, 1.3, len(regions)), (1080, 1920))
    assert layout.height % 32 == layout.width % 32 == 0
    assert (layout.places >= 0).all() and (layout.places[:, 2:] <= (layout.width, layout.height)).all()
    assert np.count_nonzero(intersections(layout.places, layout.places)) == len(layout.places)
    assert (
        intersections(regions, layout.regions).max(axis=1) == np.diag(intersections(regions, regions))
    ).all()


def test_packed_detections_return_to_their_places_and_cut_ones_are_set_apart():
    image = scene([Walker(RED, BLUE, x=x) for x in (50, 160, 270)], 0)
    truth = PaintDetector()(image, False).boxes
    layout = pack(
        np.array([[20, 40, 90, 170], [230, 50, 310, 170], [120, 40, 200, 110]]),
        np.array([1.3, 0.6, 1]),
    )
    whole, cut = detect(PaintDetector(), image, [layout], False)
    assert (iou(truth[[0, 2]], whole.boxes).max(axis=1) > 0.85).all()
    assert (len(whole), len(cut)) == (2, 1)


def test_a_mask_window_equals_the_whole_mask_enlarged():
    rng = np.random.default_rng(0)
    basis, weights = rng.standard_normal((8, 30, 40), np.float32), rng.standard_normal(8, np.float32)
    plain = cv2.resize(np.tensordot(weights, basis, 1), (160, 120)) > 0
    mask = Mask(weights, basis, np.full(2, 0.25), np.zeros(2)).for_picture(np.ones(2), np.array([10, 5]))
    assert (mask.over(slice(20, 90), slice(30, 70)) == plain[25:95, 40:80]).mean() > 0.99
    assert (mask.over(slice(20, 90, 3), slice(30, 70, 3)) == plain[25:95:3, 40:80:3]).mean() > 0.99


def test_the_background_parts_legs_that_the_mask_fuses():
    empty, picture = scene([], 0), scene([Walker(RED, BLUE, x=100)], 0.275)
    truth = (picture != empty).any(axis=2)
    box = PaintDetector()(picture, False).boxes[0]
    fused = np.full((1, *SHAPE), -1, np.float32)
    cv2.fillConvexPoly(fused[0], cv2.convexHull(cv2.findNonZero(truth.view(np.uint8))), 1)
    mask, background = Mask(np.ones(1, np.float32), fused, np.ones(2), np.zeros(2)), Background(SHAPE)
    assert background.silhouette(picture, box, None) is None

    def leg_pixels(outline):
        return outline[-20:].sum()

    rough = background.silhouette(picture, box, mask)
    background.refresh(empty, 0, np.empty((0, 4)), np.zeros((20, 32), np.uint8))
    for each in (mask, None):
        assert leg_pixels(background.silhouette(picture, box, each)) < 0.7 * leg_pixels(rough)
    assert background.silhouette(picture, box, None).sum() == pytest.approx(truth.sum(), rel=0.1)


@pytest.mark.parametrize("change", ["infrared", "moved"])
def test_the_background_is_learned_again_after_the_view_changes(change):
    def outlines(changes):
        ground = cv2.resize(np.random.default_rng(0).integers(90, 250, (20, 40), np.uint8), (400, 200))
        stages, walker = (
            CameraStages(CameraOptions("camera", "id"), PaintDetector(), PaintEmbedder()),
            Walker(RED, BLUE, 2.2, speed=50),
        )
        for index in range(70):
            after = index >= 20 or not changes
            view = ground[:, 37:357] if after and change == "moved" else ground[:, :320]
            picture = np.dstack([view // 2 if after and change == "infrared" else view] * 3)
            walker.paint(picture, index / 10)
            stages.process(Frame.from_array(index + 1, index / 10, picture))
        return stages.finish().sightings[0].gait.vector

    assert outlines(changes=True) @ outlines(changes=False) > 0.97


def test_blurred_moments_are_not_enrolled():
    stages = CameraStages(CameraOptions("camera", "id"), PaintDetector(), PaintEmbedder())
    for index in range(45):
        picture = scene([Walker(RED, BLUE, speed=50)], index / 10)
        if 6 <= index < 14:
            picture = cv2.GaussianBlur(picture, (0, 0), 3)
        stages.process(Frame.from_array(index + 1, index / 10, picture))
    (sighting,) = stages.finish().sightings
    assert len(sighting.shots) > 4 and not [shot for shot in sighting.shots if 6 < shot.frame <= 14]


def test_doubtful_detections_alone_do_not_keep_a_track_for_ever():
    tracker, box = Tracker(confident_score=0.5, threshold=0.3), np.array([[50, 50, 80, 130]], np.float32)
    alive = []
    for second in range(20):
        seen = np.ones(len(tracker.predict(second)), bool)
        tracker.update(Detections(box, np.array([0.9 if second < 3 else 0.2])), seen, SHAPE, alike)
        alive.append(len(tracker.tracks))
    assert (alive[6], alive[-1]) == (1, 0)
