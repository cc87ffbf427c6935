"""Runs of the painted site: in this process, and as commands."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from pipeline.commands.run import console_beside
from pipeline.gallery import reading, tables
from pipeline.gallery.names import read_name
from pipeline.gallery.opening import take_lease
from pipeline.gallery.profile import Profile
from pipeline.gallery.requests import ask
from pipeline.gallery.writer import Writer
from pipeline.monitoring import Monitor
from pipeline.runtime.live import run_live
from pipeline.runtime.output import LIVE, Output
from pipeline.runtime.plan import Plan
from pipeline.runtime.replay import run_replay
from pipeline.runtime.sinks import open_sink
from pipeline.service.event_views import events_page
from pipeline.service.gallery_service import open_gallery
from pipeline.service.upkeep import Upkeep
from tests.support.painted import painted_site, write_settings

ROOT = Path(__file__).parents[2]


@contextmanager
def opened(address, model="model", threshold=0.3, replaying=False, **options):
    """Gives the writer of a gallery."""
    with closing(open_gallery(address)) as store:
        take_lease(store)
        writer = Writer(store, replaying=replaying)
        writer.open_for(
            model, Profile("paint", "paint", threshold, 0.5, cameras={"west": {}, "east": {}}), **options
        )
        yield writer


def stored(gallery):
    """Each sighting's row, by its id. `gallery` is anything with a store."""
    rows = gallery.store.read(lambda snapshot: reading.json_rows(snapshot, tables.TRACKLETS))
    return {row["id"]: row for row in rows.values()}


def people(gallery):
    found = {}
    for key, row in stored(gallery).items():
        found.setdefault(row["identity"], []).append(key)
    return found


def identity_of(gallery, key):
    return reading.identity_of(gallery.store, key)


def name_of(gallery, identity):
    name = read_name(gallery.store, identity)
    return name and name.name


def shown_events(gallery, **filters):
    """As the console has them, but the oldest first."""
    return gallery.store.read(lambda snapshot: events_page(snapshot, 500, after=0, **filters))["events"]


def edit(writer, action, **arguments):
    return ask(writer.store, lambda: Upkeep(writer).serve_requests() or True, "test", action, **arguments)


def replay(folder, cameras, out="out", gallery=None, settings=None, **plan):
    file = write_settings(folder, cameras, **settings or {})
    return run_replay(painted_site(file), Plan(file, folder / out, gallery, **plan))


@contextmanager
def running(folder, cameras, gallery, settings=None, **options):
    """Gives the future of the run's result."""
    file = write_settings(folder, cameras, **{"console": {"port": 0}} | (settings or {}))
    plan = Plan(file, folder / "out", gallery, **options)
    with ThreadPoolExecutor(1) as pool:
        site = painted_site(file)
        result = pool.submit(run_live, site, plan, partial(console_beside, site, plan))
        try:
            yield result
        finally:
            plan.stop.set()
    result.result()


@contextmanager
def live_sink(folder, gallery, out="out", settings=None, monitor=None, cameras=None, **plan):
    """A live run without its cameras. Give it messages with `take`."""
    cameras = cameras or dict.fromkeys(("west", "east"), "rtsp://127.0.0.1:9/")
    file = write_settings(folder, cameras, **settings or {})
    plan = Plan(file, folder / out, gallery, **plan)
    with ExitStack() as stack:
        output = stack.enter_context(closing(Output(plan, LIVE)))
        yield open_sink(painted_site(file), plan, output, monitor or Monitor(), stack)


def events(out, kind=None, **facts):
    path = out / "events.jsonl"
    found = [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
    return [event for event in found if kind in (None, event["type"]) and facts.items() <= event.items()]


def summary(out):
    return json.loads((out / "summary.json").read_text())


def command(*words):
    return [sys.executable, "-m", "tests.support.painted_cli", *map(str, words)]


@contextmanager
def started(log, *words, **environment):
    """A command in the background, with its output in the file `log`."""
    with log.open("ab") as file:
        options = {"cwd": ROOT, "stdout": file, "stderr": file, "env": os.environ | environment}
        with subprocess.Popen(command(*words), **options) as process:
            try:
                yield process
            finally:
                process.kill()


def on_disk(folder, *parts):
    """Those of these pieces of bytes that some file under the folder holds."""
    content = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    return [part for part in parts if part in content]


def pass_time(monkeypatch, seconds):
    """Moves the wall clock on."""
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)
