"""Works out which of a camera's files a replay has yet to play, and where they go in time."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pipeline.digests import digest
from pipeline.gallery.codec import as_json
from pipeline.messages import Batch, FileMark
from pipeline.service.footage import Footage, content_key, file_marks, files_of, laid_end_to_end
from pipeline.service.models import SiteModels
from stages.reading.decoding import SourceError
from stages.reading.recording import IMAGE_FPS, Recording
from stages.reading.segments import Segment


@dataclass(frozen=True)
class Cue:
    """What one camera is to play.

    Attributes:
        earlier: the batches that have been played before.
        batch, files, frames, seconds: the one to play now, if any, with about how much is left of it.
        origin: how its start is known, or None if it is not.
        more: other files wait for when that batch is finished.
        objection: why this footage cannot be taken for the output folder's own with files added.
    """

    camera: str
    earlier: list[Batch] = field(default_factory=list)
    batch: Batch | None = None
    files: list[Path] = field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0
    origin: str | None = None
    more: bool = False
    problems: list[str] = field(default_factory=list)
    objection: str | None = None


def cue_camera(camera: str, footage: Footage, known: Sequence[Batch], in_folder: Collection[str]) -> Cue:
    """Compares a camera's files with those that have been played.

    `known` are the gallery's batches of this camera, and `in_folder` the keys of the output folder's.
    """
    try:
        whole = footage.open()
    except SourceError as error:
        return Cue(camera, [each for each in known if each.key in in_folder], problems=[str(error)])
    marks, settings = file_marks(whole.files), json.loads(as_json(asdict(footage)))
    alike = [
        each for each in known if asdict(replace(Footage(**each.footage), source=footage.source)) == settings
    ]
    present = {each.key: files_of(each, marks) for each in alike}
    earlier = [each for each in alike if present[each.key] or each.key in in_folder]
    taken = {file for files in present.values() for file in files}
    new = [segment for segment in whole.segments if segment.path not in taken]
    objection = _objection([each for each in known if each.key in in_folder], present, footage, marks, taken)
    origin = whole.start_origin if whole.start is not None else None
    played = [each for each in earlier if each.state != "playing"]
    cue = Cue(camera, played, origin=origin, problems=whole.problems, objection=objection)

    if batch := next((each for each in earlier if each.state == "playing"), None):
        files, more = present[batch.key], bool(new)
        if len(files) < max(1, len(batch.files)):
            return replace(cue, problems=[f"files of the unfinished run have left {footage.source}"])
    elif new:
        files, more = [each.path for each in new], False
        batch = _new_batch(camera, settings, whole, new[0], [marks[file] for file in files], played)
    else:
        return cue
    chosen = set(files)
    own = [segment for segment in whole.segments if segment.path in chosen]
    left = max(0, sum(segment.frames for segment in own) - batch.frames)
    rate = footage.fps or next((each.frames / each.seconds for each in own if each.seconds), IMAGE_FPS)
    return replace(cue, batch=batch, files=files, frames=left, seconds=left / (rate or IMAGE_FPS), more=more)


def _new_batch(
    camera: str, settings: dict, whole: Recording, first: Segment, files: list[FileMark], earlier: list[Batch]
) -> Batch:
    """Without its key."""
    ends = (batch.frames_before + shift + batch.frames for batch, shift in laid_end_to_end(earlier))
    start = _start(whole, first, earlier)
    return Batch(
        *("", camera, settings, files, content_key(files)),
        start=start,
        played_before=_played_since(start, whole, first, earlier),
        timed=whole.start is not None or any(each.timed for each in earlier),
        stamp=first.start if whole.starts else None,
        frames_before=max(ends, default=0),
    )


def _played_since(
    start: float, whole: Recording, first: Segment, earlier: Sequence[Batch]
) -> list[list[float]]:
    """What new files may repeat, where their times are sure enough to leave it out."""
    sure = whole.starts and whole.starts.filmed and whole.starts.resolution <= 1
    # Another file with the same start may be the next part of one export.
    parts = (each for each in earlier if each.stamp == first.start and each.files[0].name != first.path.name)
    if not sure or any(parts):
        return []
    return sorted([span.start, span.end] for each in earlier for span in each.spans if span.end >= start)


def _start(whole: Recording, first: Segment, earlier: Sequence[Batch]) -> float:
    """Files that give no time of their own follow the earlier ones. NaN if nothing says when they begin."""
    if whole.starts and first.start is not None and whole.start is not None:
        known = (each.start - each.stamp for each in earlier if each.stamp is not None)
        return first.start + next(known, whole.start - (whole.segments[0].start or 0))
    if earlier:
        last = max(earlier, key=lambda each: each.end)
        return last.end + 1 / last.fps
    return math.nan if whole.start is None else whole.start


def _objection(
    in_folder: Sequence[Batch],
    present: dict[str, list[Path]],
    footage: Footage,
    marks: dict,
    taken: set[Path],
) -> str | None:
    if any(each.key not in present for each in in_folder):
        return "its settings have changed"
    at_hand: set[FileMark] = {marks[file] for file in taken}
    missing = {mark.name for each in in_folder for mark in each.files if mark not in at_hand}
    if changed := [file.name for file in marks if file not in taken and file.name in missing]:
        return f"{changed[0]} is not the file that was played under that name"
    # Earlier exports may have been cleared away, but not if that leaves nothing to go by.
    lost = [each for each in in_folder if not present[each.key]]
    moved = len(lost) == len(in_folder) and all(each.footage["source"] != footage.source for each in lost)
    if lost and (moved or not all(each.files for each in lost)):
        return "its earlier footage is not there"
    return None


def finished_cues(cues: Sequence[Cue], site: SiteModels) -> list[Cue]:
    """Gives each new batch its key. One whose start is unknown starts with the earliest of the others."""
    starts = [cue.batch.start for cue in cues if cue.batch and cue.batch.timed]

    def finished(batch: Batch) -> Batch:
        settings, start = site.settings, min(starts, default=0.0) if math.isnan(batch.start) else batch.start
        # The same footage, seen the same way, gives the same sighting ids.
        footage = replace(Footage.of(settings.cameras[batch.camera]), source="")
        how = footage, site.detector_name, settings.detector.every_frame
        return replace(
            batch, key=digest(batch.camera, batch.content, how, settings.gait.enabled), start=start, end=start
        )

    return [
        replace(cue, batch=finished(cue.batch)) if cue.batch and not cue.batch.key else cue for cue in cues
    ]
