"""Runs all the stages of one camera: frames in, sightings out."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from stages.appearance.crops import person_crop
from stages.appearance.embedders import Embedder
from stages.backdrop import Backdrop
from stages.boxes import clipped, covered, feet, sizes
from stages.detection.detections import Detections, Detector, DetectorProfile
from stages.detection.regions import GivenDetections, RegionScheduler
from stages.reading.frame import Frame
from stages.reading.vigil import Vigil
from stages.records import Shot, Sighting, Trail
from stages.silhouettes import Background
from stages.tracking import quality, walk
from stages.tracking.buffer import SHORTEST_STILL_SECONDS, Crop, Scene, TrackBuffer, as_jpeg
from stages.tracking.tracker import CLEAR_LEAD, Track, Tracker, TrackLink

# Seconds between looks at everyone. In between there are glances at those who are new, cross, or give gait.
_LOOK_SECONDS = 0.2
# Frames further apart than this have nothing in common. Nor can a track go on if the clock is set back.
_BREAK_SECONDS = 3.0
_WALKING_SPEED = 0.1
_CONFUSING_OVERLAP = 0.3
_CONFUSING_GAP_SECONDS = 0.5
_SWAP_MARGIN = 0.03
_SMALLEST_BOX = 2
_GIVEN_BOXES = DetectorProfile(side=0, confident_score=0.4, person_height=None, interval=0)


@dataclass
class Findings:
    """New revisions, the trails of the sightings that have ended, and now and then the empty scene."""

    sightings: list[Sighting] = field(default_factory=list)
    trails: list[Trail] = field(default_factory=list)
    backdrop: bytes | None = None

    @property
    def news(self) -> bool:
        return bool(self.sightings or self.backdrop)


@dataclass(frozen=True)
class CameraOptions:
    """How one camera is processed.

    Attributes:
        id_prefix: makes this run's sighting ids unique within a gallery.
        timed: the frames' times are true times, comparable with other cameras'.
        every_frame: runs the detector on the whole of every frame.
        keep_trails: gives every sighting's trail, and not only a long one's.
    """

    name: str
    id_prefix: str
    timed: bool = True
    gait: bool = True
    every_frame: bool = False
    keep_trails: bool = False


class CameraStages:
    """Takes one camera's frames in order. Without a detector, each must come with its detections.

    Attributes:
        counts: what was tracked and what was skipped.
        seconds: the time spent in all stages, and the shares of it for detecting and embedding.
        in_view: the latest box of each sighting.
        zones: polygons in fractions of the frame. Someone who crosses an edge is reported at once.
        sighting_of: the sighting's id for each detection of the latest look that is on a track.
        vigil: tells a reader when it need not decode.
    """

    def __init__(self, options: CameraOptions, detector: Detector | None, embedder: Embedder) -> None:
        self._options, self._detector, self._embedder = options, detector, embedder
        self._profile = detector.profile if detector else _GIVEN_BOXES
        self.counts: Counter[str] = Counter()
        self.seconds = dict.fromkeys(("all", "detect", "embed"), 0.0)
        self.in_view: dict[str, np.ndarray] = {}
        self.sighting_of: dict[int, str] = {}
        self.vigil = Vigil()
        self.zones: Sequence[np.ndarray] = ()
        self._tracker = Tracker(self._profile.confident_score, embedder.threshold)
        self._buffers: dict[Track, TrackBuffer] = {}
        self._shape: tuple[int, int] | None = None
        self._time = self._looked_at = self._glanced_at = -np.inf
        self._step = 0.0
        self._crossing: set[Track] = set()
        self._ids = self._frame_number = 0
        # Those of the present look's detections that have been embedded.
        self._vectors: dict[int, np.ndarray] = {}

    def process(self, frame: Frame, given: Detections | None = None) -> Findings:
        step, findings = frame.time - self._time, Findings()
        if frame.shape != self._shape or not 0 <= step <= _BREAK_SECONDS:
            findings, self._looked_at, self._glanced_at, step = self.finish(), -np.inf, -np.inf, 0
            self._shape, self._background = frame.shape, Background(frame.shape)
            self._backdrop = Backdrop(frame.time)
            self._regions = (
                RegionScheduler(self._detector, frame, self._options.every_frame)
                if self._detector
                else GivenDetections(frame)
            )
        self._time, self._frame_number, self._step = frame.time, frame.number, step
        if frame.still:
            self.vigil.note(frame.time, stirring=False)
            findings.backdrop = self._backdrop.take(frame, self._background)
            return findings
        if isinstance(self._regions, GivenDetections):
            self._regions.latest = given or Detections()
        always = self._options.every_frame or not self._detector
        if not (always or self._is_due(self._glanced_at, self._profile.interval)):
            return findings
        everyone = always or self._is_due(self._looked_at, _LOOK_SECONDS)
        if everyone or any(map(self._needs_a_glance, self._tracker.tracks)):
            with self._timed("all"):
                self._look_at(frame, everyone, findings)
            self.vigil.note(frame.time, self._is_stirring())
        return findings

    def _is_due(self, last: float, interval: float) -> bool:
        """Of the frames around the due time, the nearest is taken."""
        return self._time - last + 0.45 * self._step >= interval

    def _is_stirring(self) -> bool:
        """Whether the next frames are wanted even if they show no change."""
        unsettled = any(track.restless or buffer.moved for track, buffer in self._buffers.items())
        return unsettled or self._options.every_frame or not self._detector

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - began

    def _look_at(self, frame: Frame, everyone: bool, findings: Findings) -> None:
        self._glanced_at = frame.time
        walking = {track for track in self._tracker.tracks if self._wants_gait(track)}
        wanted = np.array([self._needs_a_glance(track) for track in self._tracker.tracks], bool)
        tracks, expected = list(self._tracker.tracks), self._tracker.predict(frame.time)
        with self._timed("detect"):
            if everyone or isinstance(self._regions, GivenDetections):
                self._looked_at, restless = frame.time, np.array([track.restless for track in tracks], bool)
                look = self._regions.look(frame, expected, restless, masks=bool(walking))
            else:
                look = self._regions.glance(frame, expected, wanted, masks=bool(walking))
        if look is None:
            findings.backdrop = self._backdrop.take(frame, self._background)
            return
        self.counts["looks"] += 1
        self.counts["detections"] += int((look.detections.scores >= self._profile.confident_score).sum())
        self._vectors = {}
        describe = partial(self._describe, frame, look.detections)
        update = self._tracker.update(look.detections, look.seen, frame.shape, describe)
        for track in update.ended:
            self._close(self._buffers.pop(track), findings)
        detected = {link.track for link in update.links}
        unseen = {
            t: box
            for t, box in zip(tracks, expected, strict=True)
            if t in self._buffers and t not in detected
        }
        if everyone and (self._options.gait or self._backdrop.is_near(frame.time)):
            if self._regions.motion.upheaval:
                self._background = Background(frame.shape)
            people = np.concatenate([look.detections.boxes, expected])
            self._background.refresh(frame.image, frame.time, people, self._regions.motion.moving)
        findings.backdrop = self._backdrop.take(frame, self._background)
        self._gather(frame, update.links, look.detections, unseen, walking, findings)

    def finish(self) -> Findings:
        """Ends every open track."""
        findings = Findings()
        for track, buffer in self._buffers.items():
            if track.standing and track.missed_since is None:
                buffer.stay(self._time, self._frame_number)
            self._close(buffer, findings)
        self._tracker = Tracker(self._profile.confident_score, self._embedder.threshold)
        self._buffers, self.in_view = {}, {}
        return findings

    def _describe(self, frame: Frame, detections: Detections, indices: Sequence[int]) -> np.ndarray:
        """The tracker and the buffers may ask for the same detection, which is embedded once."""
        if new := [index for index in indices if index not in self._vectors]:
            with self._timed("embed"):
                vectors = self._embedder([person_crop(frame.image, detections.boxes[index]) for index in new])
            self._vectors.update(zip(new, vectors, strict=True))
            self.counts["crops"] += len(new)
        return np.array([self._vectors[index] for index in indices])

    def _wants_gait(self, track: Track) -> bool:
        buffer = self._buffers[track]
        fit = (
            track.size[1] >= walk.SMALLEST_HEIGHT
            and track.speed >= _WALKING_SPEED
            and track.missed_since is None
            and self._step <= walk.LONGEST_STEP_SECONDS
            and self._time - buffer.outlined_at <= walk.LONGEST_GAP_SECONDS
        )
        return self._options.gait and fit and buffer.walk.wants_more and not buffer.doubt

    def _needs_a_glance(self, track: Track) -> bool:
        return track.hits < 3 or (track in self._crossing and not track.standing) or self._wants_gait(track)

    def _gather(
        self,
        frame: Frame,
        links: list[TrackLink],
        detections: Detections,
        unseen: dict[Track, np.ndarray],
        walking: set[Track],
        findings: Findings,
    ) -> None:
        """Adds what this frame shows of each detected track to its buffer."""
        tracks = [link.track for link in links]
        for track in tracks:
            if track not in self._buffers:
                scene = Scene(self._options.name, self._options.timed, frame.source_size)
                self._buffers[track] = TrackBuffer(
                    self._new_id(), scene, frame.time, self._options.keep_trails
                )
        people = detections.take(np.array([link.detection for link in links], int))
        others = np.array([*unseen.values()], np.float32).reshape(-1, 4)
        hidden = quality.hidden_shares(people.boxes, others)
        confident = people.scores >= self._profile.confident_score
        to_side, to_end = quality.margins(people.boxes, frame.shape)
        qualities = quality.crop_qualities(people.boxes, confident, hidden, to_side, to_end) * (
            not frame.smeared
        )
        qualities[quality.holds_two(people.boxes, np.concatenate([detections.boxes, others]))] = 0
        overlaps = covered(people.boxes, np.concatenate([people.boxes, others]))
        at_side = (to_side < quality.CUT_MARGIN).tolist()
        whole = np.array([link.box for link in links], np.float32).reshape(-1, 4)
        source_boxes, shots = frame.to_source(clipped(whole, frame.shape)), {}
        buffers, self._crossing = [self._buffers[track] for track in (*tracks, *unseen)], set()
        for index, (track, link) in enumerate(zip(tracks, links, strict=True)):
            buffer, box, fitness = buffers[index], people.boxes[index], float(qualities[index])
            near = {buffers[i] for i in np.flatnonzero(overlaps[index] > _CONFUSING_OVERLAP)} - {buffer}
            gap = frame.time - buffer.end > _CONFUSING_GAP_SECONDS and not track.standing
            if near:
                self._crossing.add(track)
            buffer.weakest = min(buffer.weakest, (link.lead, frame.time))
            if gap or (near and link.lead < CLEAR_LEAD):
                buffer.doubt = True
                buffer.confused_with |= near
            buffer.alongside.update(
                other.id for other in buffers[: len(tracks)] if other is not buffer and other not in near
            )
            buffer.observe(
                frame.time, frame.number, source_boxes[index], fitness, at_side[index], confident[index]
            )
            if outlined := fitness >= quality.CLEAN and hidden[index] < quality.CLEAR_OUTLINE:
                buffer.outlined_at = frame.time
            if outlined and track in walking:
                mask = people.masks[index] if people.masks else None
                buffer.walk.add(self._background.silhouette(frame.image, box, mask), frame.time, box)
            if track.confirmed and buffer.wants_shot(frame.time, fitness, track.standing):
                shot = Shot(frame.time, frame.number, tuple(source_boxes[index].tolist()), fitness)
                pixels = person_crop(frame.image, box)
                if not buffer.passes_over(frame.time, quality.sharpness(pixels)):
                    shots[index] = shot, as_jpeg(pixels)

        vectors = self._describe(frame, detections, [links[index].detection for index in shots])
        for (index, (shot, picture)), vector in zip(shots.items(), vectors, strict=True):
            self._add_crop(tracks[index], Crop(shot, vector, picture), findings)
        if zones := self.zones:
            spots = (feet(source_boxes, frame.source_size) / frame.source_size).tolist()
            for track, spot in zip(tracks, spots, strict=True):
                self._buffers[track].note_zones(
                    [cv2.pointPolygonTest(each, spot, False) >= 0 for each in zones]
                )
        self.sighting_of = {link.detection: self._buffers[link.track].id for link in links}
        findings.sightings += filter(None, (self._buffers[t].revise(False, t.standing) for t in tracks))
        standing = [
            (track, frame.to_source(box)) for track, box in unseen.items() if track.missed_since is None
        ]
        self.in_view = {
            self._buffers[t].id: box for t, box in (*zip(tracks, source_boxes, strict=True), *standing)
        }

    def _add_crop(self, track: Track, crop: Crop, findings: Findings) -> None:
        """Each clean crop shows whether the track kept its person. If not, it is cut at its weakest link."""
        buffer = self._buffers[track]
        if crop.shot.quality >= quality.CLEAN:
            (lead, weakest), rivals = buffer.weakest, buffer.confused_with
            buffer.weakest, buffer.doubt, buffer.confused_with = (np.inf, np.inf), False, set()
            earlier = buffer.crops and weakest > buffer.start
            if earlier and self._is_someone_else(crop.vector, buffer, lead, rivals):
                self._buffers[track], track.look = buffer.split(self._new_id(), weakest), None
                self.counts["split_tracks"] += 1
                self._close(buffer, findings)
        self._buffers[track].add_crop(crop)
        track.remember(crop.vector, crop.shot.quality)

    def _is_someone_else(
        self, vector: np.ndarray, buffer: TrackBuffer, lead: float, rivals: set[TrackBuffer]
    ) -> bool:
        best_rival = max(
            (vector @ rival.appearance - _SWAP_MARGIN for rival in rivals if rival.crops), default=-1
        )
        cosine = float(vector @ buffer.appearance)
        return bool(cosine < best_rival) or not self._tracker.upholds(lead, cosine)

    def _new_id(self) -> str:
        self._ids += 1
        return f"{self._options.id_prefix}-{self._ids}"

    def _close(self, buffer: TrackBuffer, findings: Findings) -> None:
        buffer.confused_with = set()
        sighting = buffer.revise(final=True)
        if sighting is None:
            self.counts[_reason_skipped(buffer)] += 1
            return
        self.counts["tracks"] += 1
        self.counts["tracks_with_gait"] += sighting.gait is not None
        findings.sightings.append(sighting)
        if self._options.keep_trails or buffer.outlasts_its_path:
            findings.trails.append(buffer.trail())


def in_view(given: Detections, frame: Frame) -> tuple[Detections, np.ndarray]:
    """Moves boxes from the source's pixels into a frame's image. Gives those inside, and their indices."""
    inside = clipped(frame.from_source(given.boxes), frame.shape)
    usable = np.flatnonzero((sizes(inside) >= _SMALLEST_BOX).all(axis=1))
    return Detections(inside[usable], given.scores[usable]), usable


def _reason_skipped(buffer: TrackBuffer) -> str:
    if buffer.tallest < quality.SMALLEST_HEIGHT:
        return "too_small"
    if buffer.end - buffer.start < SHORTEST_STILL_SECONDS:
        return "too_brief"
    return "never_moved" if buffer.crops else "never_clear"
