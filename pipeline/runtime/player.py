"""Plays one recording through its stages, and gives the messages for the matcher.

Now and then the stages start afresh, at a moment when nobody is in view if there is one. The batch's progress
is sent there, so a run that was stopped or killed goes on from that frame and finds the same sightings.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pipeline.box_files import DetectionFile
from pipeline.messages import Batch, Ending, FootageSpan, Heartbeat, Message, frame_rate
from pipeline.runtime.cues import Cue
from pipeline.runtime.report import recording_summary
from pipeline.service.footage import batch_frames, open_batch
from pipeline.service.models import SiteModels
from stages.camera import CameraStages, in_view
from stages.reading.frame import Frame
from stages.reading.recording import Bookmark, Recording

REST_SECONDS = 300.0
_LONGEST_WAIT_FOR_REST = 6
_BOOKMARK_SECONDS = 30.0
_GAP_SECONDS = 1.0


def play(site: SiteModels, cue: Cue, halted: Callable[[], bool]) -> Iterator[Message]:
    """Gives the messages of a cue's batch. The last has an `ending`."""
    if (batch := cue.batch) is None:
        yield Message(cue.camera, -1e11, ending=_ending(cue, None, interrupted=False))
        return
    recording, mark = open_batch(batch, cue.files), next(reversed(batch.bookmarks), None)
    now = told_at = began = marked_at = batch.start + (Bookmark(*mark).elapsed if mark else 0)
    stages, marks, view = _stages(site, batch, mark[0] if mark else 0), list(batch.bookmarks), batch.view
    untold, interrupted, spans = 0, False, list(batch.spans)
    heartbeat, recording.vigil = Heartbeat(), lambda: stages.vigil
    file = site.settings.cameras[cue.camera].detections
    given = DetectionFile(file) if file else None
    yield Message(cue.camera, now, batch=batch)
    for frame in batch_frames(batch, recording, mark):
        if interrupted := halted():
            break
        resting = frame.time - began >= REST_SECONDS * (1 if stages.idle else _LONGEST_WAIT_FOR_REST)
        if resting and frame.still:
            # Only a decoded frame can be found again.
            stages.vigil.rouse()
            resting = False
        if not frame.still and (resting or frame.time - marked_at >= _BOOKMARK_SECONDS):
            marked_at = frame.time
            marks.append(recording.bookmark(frame))
        if resting:
            findings = stages.finish()
            batch = _advanced(
                batch, recording, stages, end=now, bookmarks=marks[:], view=view, spans=spans[:]
            )
            yield Message.of(cue.camera, now, findings, frames=untold, batch=batch)
            stages, began, told_at, untold = _stages(site, batch, frame.number), frame.time, frame.time, 0
            heartbeat = Heartbeat()
        now, untold = frame.time, untold + 1
        view = view or frame.to_source(np.array([0, 0, *frame.shape[::-1]])).tolist()
        stages.counts["frames"] += 1
        _extend(spans, frame)
        findings = stages.process(frame, in_view(given.at(frame.number), frame)[0] if given else None)
        if heartbeat.is_due(now, stages.in_view, findings.news or now > told_at + 1):
            yield Message.of(cue.camera, now, findings, frames=untold, in_view=list(stages.in_view))
            told_at, untold = now, 0
    findings = stages.finish()
    batch = _advanced(
        batch, recording, stages, end=now, bookmarks=marks, view=view, spans=spans, state="played"
    )
    last = Message(
        cue.camera, now, frames=untold, trails=findings.trails, ending=_ending(cue, batch, interrupted)
    )
    # Tracks that a stop has cut short stay open in the gallery, for the next run to go on with.
    yield last if interrupted else replace(last, sightings=findings.sightings, batch=batch)


def _extend(spans: list[FootageSpan], frame: Frame) -> None:
    last = spans[-1] if spans else None
    # After a single frame the rate is not known yet.
    unknown_rate = last and last.first_frame == last.last_frame
    if last and (unknown_rate or frame.time - last.end < _GAP_SECONDS + 2 / frame_rate([last])):
        spans[-1] = last._replace(last_frame=frame.number, end=frame.time)
    else:
        spans.append(FootageSpan(frame.number, frame.time, frame.number, frame.time))


def _stages(site: SiteModels, batch: Batch, first_frame: int) -> CameraStages:
    own_boxes = site.settings.cameras[batch.camera].detections is not None
    return site.stages(batch.camera, f"{batch.key}-{first_frame}", batch.timed, True, own_boxes)


def _advanced(batch: Batch, recording: Recording, stages: CameraStages, **facts: object) -> Batch:
    counts = Counter(batch.counts) + stages.counts + recording.counts
    recording.counts.clear()
    said = {
        n: list(dict.fromkeys([*getattr(batch, n), *getattr(recording, n)])) for n in ("problems", "notes")
    }
    return replace(batch, counts={name: int(count) for name, count in counts.items()}, **said, **facts)  # type: ignore[arg-type]


def _ending(cue: Cue, batch: Batch | None, interrupted: bool) -> Ending:
    batches = [*cue.earlier, *([batch] if batch else [])]
    problems = list(dict.fromkeys([*cue.problems, *(batch.problems if batch else ())]))
    new_frames = batch.frames - cue.batch.frames if batch and cue.batch else 0
    summary = recording_summary(batches, problems, batch.notes if batch else [], new_frames)
    return Ending(summary, [each.key for each in batches], interrupted)
