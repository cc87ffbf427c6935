"""Recorded footage. Cameras run side by side, and the matcher gets their sightings in footage order."""

import heapq
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np

from pipeline.console import progress_bar, tell
from pipeline.events import iso_time
from pipeline.gallery import codec, tables
from pipeline.gallery.store import describe_address
from pipeline.monitoring import Monitor
from pipeline.run.footage import Footage, digest
from pipeline.run.matching import Matching
from pipeline.run.messages import Message, Played
from pipeline.run.mot import mot_path, mot_rows, write_mot
from pipeline.run.plan import Plan
from pipeline.run.recorded_camera import RecordedCamera
from pipeline.run.replay_video import draw_replay
from pipeline.run.report import camera_summary
from pipeline.run.side_processes import SideProcess, shares
from pipeline.run.sinks import Sink, conclude, open_sink
from pipeline.run.site import Site
from stages.errors import ReidError
from stages.reading.decoding import SourceError
from stages.reading.recording import Recording

log = logging.getLogger(__name__)


def run_replay(site: Site, plan: Plan) -> bool:
    """True if every recording was read to its end."""
    recordings, failures = _open_recordings(site, plan)
    with ExitStack() as stack:
        stack.callback(plan.stop.set)
        elsewhere = _spread(site, recordings, plan, stack)
        start = min((each.start for each in recordings.values() if each.start is not None), default=0.0)
        cameras = [RecordedCamera(site, name, each, start, plan.stop) for name, each in recordings.items()]
        sink = open_sink(site, plan, _run_key(site, plan, cameras), Monitor(), stack)
        _introduce(site, plan, cameras, sink.output.resumed)
        for process in set(elsewhere.values()):
            process.wait_until_ready()
        began = time.monotonic()
        if plan.role == "matcher":
            from pipeline.cluster.inbox import Inbox

            inbox = stack.enter_context(closing(Inbox(site, plan)))
            played = _play(inbox.in_order(), sink, None, 0)
        else:
            streams = [
                camera.messages(sink.output.progress, elsewhere.get(camera.name)) for camera in cameras
            ]
            messages = chain(failures, heapq.merge(*streams, key=lambda message: message.time))
            total = sum(camera.recording.expected_frames for camera in cameras)
            played = _play(messages, sink, total, sum(camera.played.counts["frames"] for camera in cameras))
        played = {name: played[name] for name in site.settings.cameras if name in played}
        stopped = plan.stop.is_set() or any(each.facts.get("interrupted") for each in played.values())
        if isinstance(sink, Matching) and not stopped:
            sink.review([trail.sighting for each in played.values() for trail in each.trails])
        rows = _write_tracks(sink, played) if isinstance(sink, Matching) else {}
        summaries = {name: _summary(name, each) for name, each in played.items()}
        whole = conclude(site, sink, summaries, began, mode="replay", interrupted=stopped)
        if isinstance(sink, Matching) and plan.role == "matcher" and not plan.stop.is_set():
            sink.end_shared_replay()
            inbox.clear()
        if stopped:
            log.warning(
                "Stopped early. The results cover the footage that was read; the same command goes on."
            )
            return False
        sink.output.finish()
        if plan.video:
            _draw(plan, cameras, rows)
        return whole


def _open_recordings(site: Site, plan: Plan) -> tuple[dict[str, Recording], list[Message]]:
    """The recordings that open, and a last message for each of the other cameras."""
    recordings, failures = {}, []
    for name in site.cameras:
        try:
            recordings[name] = Footage.of(site.settings.cameras[name]).open()
        except SourceError as error:
            log.error("%s: %s", name, error)
            failures.append(Message(name, 0, played=Played(facts={"problems": [str(error)]})))
    if plan.role == "whole" and not recordings:
        raise ReidError("No recording can be read.")
    return recordings, failures


def _spread(
    site: Site, recordings: dict[str, Recording], plan: Plan, stack: ExitStack
) -> dict[str, SideProcess]:
    """The process of each camera that this one does not play itself."""
    frames = {name: recording.expected_frames for name, recording in recordings.items()}
    others = site.divide(shares(frames, site.settings.inference.processes))
    processes = [(other, stack.enter_context(closing(SideProcess(other, plan.stop)))) for other in others]
    for _, process in processes:
        site.load()
        process.load_models()
    return {name: process for other, process in processes for name in other.cameras}


def _run_key(site: Site, plan: Plan, cameras: list[RecordedCamera]) -> str:
    """The same for runs that give the same results."""
    settings = site.settings.model_dump(exclude={"cameras", "alerts", "console", "gallery"})
    del settings["inference"]["processes"]
    gallery = plan.gallery and describe_address(plan.gallery)
    models = site.embedder.fingerprint, site.calibration(), version("reid-pipeline")
    return digest([camera.key for camera in cameras], gallery, plan.role, settings, models)


def _introduce(site: Site, plan: Plan, cameras: list[RecordedCamera], resumed: bool) -> None:
    unknown = [camera.name for camera in cameras if camera.recording.start is None]
    for camera in cameras:
        if camera.name not in unknown:
            log.info(
                "%s starts at %s, by %s.", camera.name, iso_time(camera.start), camera.recording.start_origin
            )
    if unknown:
        log.info(
            "The start of %s is unknown, so it is taken to start with the others, and links do not apply. "
            "Set start_time or start_pattern to give it.",
            ", ".join(unknown),
        )
    if resumed:
        log.info("Going on with the unfinished run in %s. --overwrite starts it again.", plan.out)
    elif plan.gallery:
        log.info("Footage that the gallery already holds raises no new alerts.")
    elif site.settings.gallery.url:
        log.info("A replay keeps its own gallery and leaves gallery.url alone. --gallery names another.")
    if site.settings.alerts and not plan.send_alerts and plan.role != "worker":
        log.info("A replay sends no alerts to the receivers without --send-alerts.")


def _play(messages: Iterable[Message | None], sink: Sink, total: int | None, done: int) -> dict[str, Played]:
    played = {}
    with progress_bar() as progress:
        task = progress.add_task("Frames", total=total, completed=done)
        for message in messages:
            if message:
                sink.take(message)
                progress.advance(task, message.frames)
                if message.played:
                    played[message.camera] = message.played
            sink.chores()
    return played


def _write_tracks(matching: Matching, played: dict[str, Played]) -> dict[str, np.ndarray]:
    """Writes each camera's MOT file, and notes in the gallery where its footage is."""
    gallery, rows = matching.gallery, {}
    for name, each in played.items():
        if facts := each.facts if "key" in each.facts else None:
            rows[name] = mot_rows(each.trails, gallery.matcher.identity_of, each.fps)
            write_mot(mot_path(matching.output.folder, name), rows[name])
            where = {key: facts[key] for key in ("footage", "content", "start")}
            where |= {"camera": name, "bookmarks": each.bookmarks}
            gallery.write({(tables.RECORDINGS, facts["key"]): codec.as_json(where)})
    return rows


def _summary(name: str, played: Played) -> dict[str, Any]:
    facts = played.facts
    for note in facts.get("notes", [])[:3]:
        log.warning("%s: %s", name, note)
    return camera_summary(
        played.counts,
        facts["problems"],
        start=iso_time(facts["start"]) if facts.get("timed") else None,
        fps=round(played.fps, 3),
        view=facts.get("view"),
        notes=facts.get("notes", []),
    )


def _draw(plan: Plan, cameras: list[RecordedCamera], rows: dict[str, np.ndarray]) -> None:
    frames: dict[str, Iterator] = {camera.name: camera.recording.frames(camera.start) for camera in cameras}
    fps, path = min(25.0, max(1.0, *(camera.played.fps for camera in cameras))), plan.out / "mosaic.mp4"
    with progress_bar() as progress:
        task = progress.add_task("Video", total=sum(camera.played.counts["frames"] for camera in cameras))
        for used in draw_replay(path, frames, rows, fps, plan.stop):
            progress.advance(task, used)
    tell(f"The annotated video is {path}")
