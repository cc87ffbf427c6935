"""Runs of the painted site: in this process, and as commands."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from pipeline.gallery.gallery import Gallery, take_lease
from pipeline.gallery.profile import Profile
from pipeline.gallery.requests import request
from pipeline.gallery.store import open_store
from pipeline.run.live import run_live
from pipeline.run.plan import Plan
from pipeline.run.replay import run_replay
from tests.support.painted import painted_site, write_settings

ROOT = Path(__file__).parents[2]


@contextmanager
def opened(address, model="model", patience=None, threshold=0.3, **options):
    with closing(open_store(address)) as store:
        take_lease(store)
        gallery = Gallery(store, patience)
        gallery.open_for(model, Profile("paint", "paint", threshold, 0.5), **options)
        yield gallery


def people(gallery):
    return {
        each: [entry.id for entry in gallery.sightings_of(each)] for each in gallery.matcher.roster.identities
    }


def edit(gallery, action, **arguments):
    answer = request(gallery, "test", action, **arguments)
    gallery.store.try_lease()
    return answer


def replay(folder, cameras, out="out", gallery=None, settings=None, **plan):
    file = write_settings(folder, cameras, **settings or {})
    return run_replay(painted_site(file), Plan(file, folder / out, gallery, **plan))


@contextmanager
def running(folder, cameras, gallery, settings=None, **options):
    """Gives the future of the run's result."""
    file = write_settings(folder, cameras, **{"console": {"port": 0}} | (settings or {}))
    plan = Plan(file, folder / "out", gallery, **options)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(run_live, painted_site(file), plan)
        try:
            yield result
        finally:
            plan.stop.set()
    result.result()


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
