"""Runs recorded footage. Cameras play side by side, and only the files that the gallery has not seen."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from pipeline.box_files import DetectionFile
from pipeline.digests import digest
from pipeline.events import iso_time
from pipeline.gallery.folders import folder_at
from pipeline.gallery.opening import REPLAY_GALLERY
from pipeline.gallery.reading import is_spent, read_batches
from pipeline.messages import Batch, Ending
from pipeline.monitoring import Monitor
from pipeline.runtime.cues import Cue, cue_camera, finished_cues
from pipeline.runtime.matcher_sink import MatcherSink
from pipeline.runtime.output import REPLAY, Output
from pipeline.runtime.plan import Plan
from pipeline.runtime.replay_video import write_video
from pipeline.runtime.sinks import Sink, conclude, open_sink
from pipeline.runtime.stretches import play_on, stretch_count
from pipeline.runtime.transport import (
    Stream,
    clear_streams,
    in_footage_order,
    in_groups,
    redis_stream,
)
from pipeline.runtime.workers import Workers, process_count
from pipeline.service.footage import Footage
from pipeline.service.gallery_service import open_gallery
from pipeline.service.ingest import patiently
from pipeline.service.models import SiteModels, limit_threads
from pipeline.service.outputs import write_tracks
from pipeline.terminal import progress_bar
from stages.cores import usable_cores
from stages.errors import ReidError

log = logging.getLogger(__name__)

# Fewer frames do not repay the start of a process.
_FRAMES_PER_PROCESS = 400
# A replay's own matcher commits what has come in this time, or so many messages, in one transaction.
_COMMIT_SECONDS, _MOST_UNCOMMITTED = 1.0, 512


def run_replay(site: SiteModels, plan: Plan) -> bool:
    """Plays what is new of a site's recordings. True if every one was read to its end."""
    limit_threads()
    cameras, (cues, objection) = site.cameras, _cues(site, plan)
    with ExitStack() as stack:
        workers, at_once = _spread(site, cues, plan)
        stack.callback(workers.close)
        workers.load_models()
        cues = finished_cues(cues, site)
        output = stack.enter_context(closing(Output(plan, _run_key(site, plan), objection)))
        sink = open_sink(site, plan, output, Monitor(), stack)
        _introduce(site, plan, cues)
        if isinstance(sink, MatcherSink) and not plan.gallery:
            # A case's earlier footage is not played again for a new rule.
            profile = site.profile()
            sink.writer.apply_rules(digest(profile.rules, profile.cameras, profile.timezone))
        began = time.monotonic()
        if plan.role == "matcher" and isinstance(sink, MatcherSink):
            streams = [redis_stream(sink.inbox, name, plan.stop) for name in site.settings.cameras]
        else:
            longest_first = sorted(cues, key=lambda cue: -cue.frames)
            started = {cue.camera: play_on(workers, cue, at_once[cue.camera], stack) for cue in longest_first}
            streams = [started[cue.camera] for cue in cues]
        endings = _play(in_footage_order(streams), sink, plan, sum(cue.frames for cue in cues))
        whole = _conclude(site, plan, sink, endings, began)
    if plan.stop.is_set() or not any(cue.more for cue in cues):
        return whole
    if plan.role != "whole":
        log.warning("The unfinished run is done. The same command now plays the files that were added since.")
        return False
    site.cameras = cameras
    return run_replay(site, replace(plan, overwrite=False)) and whole


def _cues(site: SiteModels, plan: Plan) -> tuple[list[Cue], str | None]:
    """What each camera is to play, and why the output folder's results cannot be added to, if they cannot."""
    known, in_folder = patiently(partial(_played_before, plan), plan.stop if plan.role == "worker" else None)
    cues = [
        cue_camera(
            name, Footage.of(site.settings.cameras[name]), [b for b in known if b.camera == name], in_folder
        )
        for name in site.cameras
    ]
    for name in site.cameras:
        # A mistake in it is better found before anything is played.
        if file := site.settings.cameras[name].detections:
            DetectionFile(file)
    unreadable = [cue for cue in cues if cue.problems and not (cue.batch or cue.earlier)]
    for cue in unreadable:
        log.error("%s: %s", cue.camera, cue.problems[0])
    if plan.role == "whole" and len(unreadable) == len(cues):
        raise ReidError("No recording can be read.")
    gone = {each.camera for each in known if each.key in in_folder} - site.settings.cameras.keys()
    objections = [f"it also had the camera {name}" for name in sorted(gone)]
    objections += [f"for {cue.camera}, {cue.objection}" for cue in cues if cue.objection]
    return cues, next(iter(objections), None)


def _played_before(plan: Plan) -> tuple[list[Batch], set[str]]:
    """The gallery's batches, and the keys of those whose results the output folder keeps."""
    address = plan.gallery or plan.out / REPLAY_GALLERY
    if not (isinstance(address, str) or address.exists()) or (plan.overwrite and not plan.gallery):
        return [], set()
    with closing(open_gallery(address)) as store:
        known, found = store.read(read_batches), folder_at(store, store.file, plan.out)
        in_folder: set[str] = set()
        if found and not plan.overwrite:
            in_folder.update(*found[1].batches.values())
            in_folder.update(each.key for each in known if each.state != "reviewed" and not plan.gallery)
        # Footage of which nothing is left may be played again, but not by just repeating the command.
        return [each for each in known if each.key in in_folder or not is_spent(store, each)], in_folder


def _spread(site: SiteModels, cues: Sequence[Cue], plan: Plan) -> tuple[Workers, dict[str, int]]:
    """The run's workers, and how many stretches of each camera they play at once."""
    asked, frames = site.settings.inference.processes, max(1, sum(cue.frames for cue in cues))
    cores = max(usable_cores(), asked or 1)
    at_once = {
        cue.camera: max(1, min(stretch_count(cue), round(cores * cue.frames / frames))) for cue in cues
    }
    jobs = sum(at_once[cue.camera] for cue in cues if cue.batch)
    return Workers(site, plan.stop, process_count(jobs, frames // _FRAMES_PER_PROCESS, asked), jobs), at_once


def _run_key(site: SiteModels, plan: Plan) -> str:
    """The same for runs whose results can be joined. It holds no path, so that a folder can be moved."""
    # What `auto` stands for may change from run to run, which must not stop a case from growing.
    settings = site.settings
    detector = "auto" if settings.detector.model == "auto" else site.detector_name
    models = detector, settings.detector.every_frame, settings.appearance.threshold, site.calibration()
    inference = settings.inference.model_dump(exclude={"processes"})
    return f"{REPLAY} {digest(plan.role, settings.model_dump(include={'links', 'gait'}), models, inference)}"


def _introduce(site: SiteModels, plan: Plan, cues: Sequence[Cue]) -> None:
    for cue in cues:
        if cue.batch and cue.batch.bookmarks:
            log.info("%s goes on with its unfinished run.", cue.camera)
        elif cue.earlier:
            log.info("%s has been played before. New files: %d.", cue.camera, len(cue.files))
        elif cue.batch and cue.origin:
            log.info("%s starts at %s, by %s.", cue.camera, iso_time(cue.batch.start), cue.origin)
    if unknown := [cue.camera for cue in cues if cue.batch and not (cue.batch.timed or cue.earlier)]:
        log.info(
            "The start of %s is unknown, so it is taken to start with the others, and links do not apply. "
            "Set start_time or start_pattern to give it.",
            ", ".join(unknown),
        )
    if cues and not any(cue.batch for cue in cues) and not plan.gallery:
        log.info("Nothing is new. --overwrite starts again, without any names or verdicts.")
    if site.settings.gallery.url and not plan.gallery:
        log.info("A replay keeps its own gallery and leaves gallery.url alone. --gallery names another.")
    if site.settings.alerts and not plan.send_alerts and plan.role != "worker":
        log.info("A replay sends no alerts to the receivers without --send-alerts.")


def _play(messages: Stream, sink: Sink, plan: Plan, frames: int) -> dict[str, Ending]:
    endings: dict[str, Ending] = {}
    with progress_bar() as progress:
        task = progress.add_task("Frames", total=frames or None)
        # A matcher's streams take a message as stored when the next is asked for.
        for group in in_groups(messages, _COMMIT_SECONDS * (plan.role == "whole"), _MOST_UNCOMMITTED):
            if plan.role == "matcher" and plan.stop.is_set():
                break
            if group:
                sink.take(*group)
                progress.advance(task, sum(each.frames for each in group))
                endings |= {each.camera: each.ending for each in group if each.ending}
            sink.chores()
    return endings


def _conclude(site: SiteModels, plan: Plan, sink: Sink, endings: dict[str, Ending], began: float) -> bool:
    """The last pass, the files and the summary."""
    endings = {name: endings[name] for name in site.settings.cameras if name in endings}
    stopped = plan.stop.is_set() or any(each.interrupted for each in endings.values())
    batches = {name: each.batches for name, each in endings.items() if each.batches}
    if isinstance(sink, MatcherSink):
        if not stopped:
            sink.ingest.as_leader(sink.writer.review)
        rows = sink.ingest.as_leader(lambda: write_tracks(sink.writer, plan.out, batches))
    for name, ending in endings.items():
        for note in ending.summary["notes"][:3]:
            log.warning("%s: %s", name, note)
    summaries = {name: each.summary for name, each in endings.items()}
    whole = conclude(site, sink, summaries, began, mode="replay", interrupted=stopped)
    if isinstance(sink, MatcherSink) and plan.role == "matcher" and not plan.stop.is_set():
        sink.ingest.as_leader(sink.end_shared_replay)
        patiently(lambda: clear_streams(sink.inbox, site.settings.cameras), plan.stop)
    if stopped:
        log.warning("Stopped early. The results cover the footage that was read; the same command goes on.")
    elif plan.video and isinstance(sink, MatcherSink):
        write_video(plan.out / "mosaic.mp4", sink.writer.store, batches, rows, plan.stop)
    return whole and not stopped
