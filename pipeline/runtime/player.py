"""Plays one recording through its stages, and gives the messages for the matcher.

Every five minutes there is a rest, at which the stages start afresh and the batch's progress is sent. So a
run that was stopped or killed goes on from that frame, and finds the same sightings.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pipeline.box_files import DetectionFile
from pipeline.messages import Batch, Ending, FootageSpan, Heartbeat, Message, frame_rate
from pipeline.runtime.cues import Cue
from pipeline.runtime.report import recording_summary
from pipeline.service.footage import batch_frames, first_mark, open_batch
from pipeline.service.models import SiteModels
from stages.camera import CameraStages, in_view
from stages.reading.recording import Recording

REST_SECONDS = 300.0
_BOOKMARK_SECONDS = 30.0
_GAP_SECONDS = 1.0


def play(site: SiteModels, cue: Cue, halted: Callable[[], bool]) -> Iterator[Message]:
    """Gives the messages of a cue's batch. The last has an `ending`."""
    if (batch := cue.batch) is None:
        yield Message(cue.camera, -1e11, ending=_ending(cue, None, interrupted=False))
        return
    yield opening(batch)
    for message in play_stretch(site, batch, open_batch(batch, cue.files), halted):
        yield concluded(cue, message)


def opening(batch: Batch) -> Message:
    return Message(batch.camera, batch.start + first_mark(batch).elapsed, batch=batch)


def concluded(cue: Cue, message: Message) -> Message:
    """Fills in the `ending` of a message that has one."""
    if not message.ending:
        return message
    last = replace(message, ending=_ending(cue, message.batch, message.ending.interrupted))
    # Tracks that a stop has cut short stay open in the gallery, for the next run to go on with.
    return replace(last, sightings=[], batch=None) if message.ending.interrupted else last


def play_stretch(
    site: SiteModels, batch: Batch, recording: Recording, halted: Callable[[], bool], to_rest: bool = False
) -> Iterator[Message]:
    """Plays from the batch's last bookmark to the end, or only `to_rest`."""
    camera, mark = batch.camera, first_mark(batch)
    now = told_at = began = marked_at = batch.start + mark.elapsed
    stages, marks, view = (
        _stages(site, batch, mark.number if batch.bookmarks else 0),
        list(batch.bookmarks),
        batch.view,
    )
    untold, interrupted, spans = 0, False, list(batch.spans)
    heartbeat, recording.vigil = Heartbeat(), lambda: stages.vigil
    file = site.settings.cameras[camera].detections
    given = DetectionFile(file) if file else None
    for frame in batch_frames(batch, recording, mark):
        if interrupted := halted():
            break
        # Only a decoded frame can be found again.
        stages.vigil.wake_at = began + REST_SECONDS
        resting = frame.time >= stages.vigil.wake_at and not frame.still
        if not frame.still and (resting or frame.time - marked_at >= _BOOKMARK_SECONDS):
            marked_at = frame.time
            marks.append(recording.bookmark(frame))
        if resting:
            findings = stages.finish()
            batch = _advanced(
                batch, recording, stages, end=now, bookmarks=marks[:], view=view, spans=spans[:]
            )
            yield Message.of(camera, now, findings, frames=untold, batch=batch)
            if to_rest:
                return
            stages, began, told_at, untold = _stages(site, batch, frame.number), frame.time, frame.time, 0
            heartbeat = Heartbeat()
        now, untold = frame.time, untold + 1
        view = view or frame.to_source(np.array([0, 0, *frame.shape[::-1]])).tolist()
        stages.counts["frames"] += 1
        _extend(spans, FootageSpan(frame.number, frame.time, frame.number, frame.time))
        findings = stages.process(frame, in_view(given.at(frame.number), frame)[0] if given else None)
        if heartbeat.is_due(now, stages.in_view, findings.news or now > told_at + 1):
            yield Message.of(camera, now, findings, frames=untold, in_view=list(stages.in_view))
            told_at, untold = now, 0
    findings = stages.finish()
    batch = _advanced(
        batch, recording, stages, end=now, bookmarks=marks, view=view, spans=spans, state="played"
    )
    yield Message.of(camera, now, findings, frames=untold, batch=batch, ending=Ending({}, [], interrupted))


def joined(before: Batch, stretch: Batch) -> Batch:
    """A batch with a stretch of it that was played as if nothing came before."""
    spans = list(before.spans)
    for span in stretch.spans[:1]:
        _extend(spans, span)
    return replace(
        _tallied(before, Counter(stretch.counts), stretch),
        state=stretch.state,
        end=stretch.end,
        bookmarks=before.bookmarks + stretch.bookmarks[bool(before.bookmarks) :],
        view=before.view or stretch.view,
        spans=spans + stretch.spans[1:],
    )


def _extend(spans: list[FootageSpan], new: FootageSpan) -> None:
    last = spans[-1] if spans else None
    # After a single frame the rate is not known yet.
    unknown_rate = last and last.first_frame == last.last_frame
    if last and (unknown_rate or new.start - last.end < _GAP_SECONDS + 2 / frame_rate([last])):
        spans[-1] = last._replace(last_frame=new.last_frame, end=new.end)
    else:
        spans.append(new)


def _stages(site: SiteModels, batch: Batch, first_frame: int) -> CameraStages:
    own_boxes = site.settings.cameras[batch.camera].detections is not None
    return site.stages(batch.camera, f"{batch.key}-{first_frame}", batch.timed, True, own_boxes)


def _advanced(batch: Batch, recording: Recording, stages: CameraStages, **facts: object) -> Batch:
    counts = stages.counts + recording.counts
    recording.counts.clear()
    return replace(_tallied(batch, counts, recording), **facts)  # type: ignore[arg-type]


def _tallied(batch: Batch, counts: Counter[str], source: Batch | Recording) -> Batch:
    return replace(
        batch,
        counts={name: int(count) for name, count in (Counter(batch.counts) + counts).items()},
        problems=list(dict.fromkeys([*batch.problems, *source.problems])),
        notes=list(dict.fromkeys([*batch.notes, *source.notes])),
    )


def _ending(cue: Cue, batch: Batch | None, interrupted: bool) -> Ending:
    batches = [*cue.earlier, *([batch] if batch else [])]
    problems = list(dict.fromkeys([*cue.problems, *(batch.problems if batch else ())]))
    new_frames = batch.frames - cue.batch.frames if batch and cue.batch else 0
    summary = recording_summary(batches, problems, batch.notes if batch else [], new_frames)
    return Ending(summary, [each.key for each in batches], interrupted)
