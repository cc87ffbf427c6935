"""Kills processes in the middle of a replay of painted people, and checks that nothing is lost or doubled.

python -m benchmarks.faults [--kills 300] [--small-disk DIR]

DIR is an empty file system of about 40 MB, such as a tmpfs, which this fills for a while.
The replay is run as often as it takes to fit the kills in.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import count, product
from pathlib import Path

import redis

from pipeline.gallery import tables
from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import json_rows, logged_events, read_head, with_arrays, with_crops
from pipeline.gallery.store import StoreAway
from tests.support.painted import BLUE, GREEN, RED, YELLOW, Walker, film, write_settings
from tests.support.runs import events, started
from tests.support.servers import RedisServer, wait_until

VISITS = 150
# A worker saves its place this often, and is slowed so that the kills find it at work.
PACE = {"REST_SECONDS": "6", "DETECTOR_SECONDS": "0.01"}


def site(folder):
    clothes = list(product((RED, GREEN, BLUE, YELLOW), repeat=2))[::5]
    cameras = {}
    for name, late in (("west", 0), ("east", 4)):
        walkers = [Walker(*clothes[n % 4], 8 * n + late, 8 * n + late + 3) for n in range(VISITS)]
        cameras[name] = str(film(folder / f"{name}.mp4", walkers, 8 * VISITS))
    return cameras


def contents(address):
    """Reads the whole gallery. Gives each sighting's revision, and the events' ids."""

    def read(snapshot):
        if (head := read_head(snapshot)) is None:
            return {}, []
        tracklets = with_arrays(snapshot, list(json_rows(snapshot, tables.TRACKLETS).values()))
        revisions = {each.id: each.revision for each in with_crops(snapshot, tracklets)}
        assert (
            revisions == {each.id: each.revision for each in tracklets} and len(revisions) == head.sightings
        )
        return revisions, [logged.event["id"] for logged in logged_events(snapshot)]

    with closing(open_store(address)) as store:
        return store.read(read)


def settled_contents(address):
    while True:
        with suppress(StoreAway):
            return contents(address)


class Process:
    def __init__(self, stack, out, *words):
        self.stack, self.out, self.words = stack, out, words
        self.start()

    def start(self):
        log = self.out.with_suffix(".log")
        self.process = self.stack.enter_context(
            started(log, "run-pipeline", "--out", self.out, *self.words, **PACE)
        )

    def stop(self):
        self.process.kill()
        self.process.wait()


def supervised(victim):
    """Whether it is running. One that starts while Redis is down fails, and is started again."""
    if victim.process.poll() == 1:
        victim.start()
    return victim.process.poll() is None


def kill_at_random(victims, kills, address, rng, pause):
    """Kills until the replay nears its end. The gallery must then open, and hold all that it held before."""
    killed, (revisions, ids) = Counter(), ({}, [])
    while killed.total() < kills and len(revisions) < 1.7 * VISITS:
        time.sleep(rng.uniform(*pause))
        if not all(map(supervised, victims.values())):
            break
        name = rng.choice(list(victims))
        victims[name].stop()
        victims[name].start()
        killed[name.rstrip("12")] += 1
        before, (revisions, ids) = (revisions, ids), settled_contents(address)
        assert all(revisions[key] >= revision for key, revision in before[0].items())
        assert ids[: len(before[1])] == before[1]
    return killed


def verdict(name, address, expected, outs, stream):
    revisions, ids = contents(address)
    written = [event["id"] for out in outs for event in events(out)]
    with redis.Redis.from_url(stream.url) as client:
        sent = [json.loads(entry[b"event"])["id"] for _, entry in client.xrange("reid:alerts")]
        client.delete("reid:alerts")
    print(
        f"{name}: {sum(revisions.get(key) == n for key, n in expected[0].items())} of {len(expected[0])} "
        f"sightings whole; {len(set(ids) & set(expected[1]))} of {len(expected[1])} events stored, "
        f"{len(ids) - len(expected[1])} extra; {len(set(written))} in the files, "
        f"{len(written) - len(set(written))} twice; "
        f"{len(set(sent))} delivered, {len(sent) - len(set(sent))} twice",
        flush=True,
    )
    assert revisions == expected[0] and ids == expected[1] and set(written) == set(sent) == set(ids)


class FaultRun:
    """One site, replayed under each kind of fault. A method for kills gives how many it made."""

    def __init__(self, stack):
        self.stack, self.rng, self.rounds = stack, random.Random(0), count(1)
        self.folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.stream = stack.enter_context(RedisServer(folder / "alerts"))
        self.common = "--cameras", write_settings(folder, site(folder), alerts=[{"url": self.stream.url}])
        assert Process(stack, folder / "unbroken", *self.common).process.wait() == 0
        self.expected = contents(folder / "unbroken")

    def embedded(self, kills):
        run = Process(self.stack, self.folder / f"alone{next(self.rounds)}", *self.common, "--send-alerts")
        wait_until(lambda: events(run.out))
        killed = kill_at_random({"run": run}, kills, run.out, self.rng, (1, 3))
        assert run.process.wait() == 0
        verdict(f"embedded, {dict(killed)}", run.out, self.expected, [run.out], self.stream)
        return killed.total()

    def cluster(self, kills):
        (folder := self.folder / f"cluster{next(self.rounds)}").mkdir()
        with RedisServer(folder / "redis") as server:
            roles = {f"worker{k}": ("--shard", f"{k}/2") for k in (1, 2)}
            roles |= {f"matcher{k}": ("--matcher", "--send-alerts") for k in (1, 2)}
            shared = *self.common, "--gallery", server.url
            cluster = {
                name: Process(self.stack, folder / name, *shared, *role) for name, role in roles.items()
            }
            killed = kill_at_random(cluster | {"redis": server}, kills, server.url, self.rng, (0.2, 2.5))
            wait_until(lambda: not sum(map(supervised, cluster.values())), 900)
            statuses = {name: each.process.wait() for name, each in cluster.items()}
            assert not any(statuses.values()), (
                statuses,
                [log.read_text()[-600:] for log in folder.glob("*.log")],
            )
            outs = [folder / "matcher1", folder / "matcher2"]
            verdict(f"Redis, {dict(killed)}", server.url, self.expected, outs, self.stream)
        return killed.total()

    def full_disk(self, disk):
        run = Process(self.stack, disk / "out", *self.common, "--send-alerts")
        wait_until(lambda: len(events(run.out)) > 20)
        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        status = run.process.wait(300)
        (disk / "filler").unlink()
        name = f"a full disk (exit {status} after {len(contents(run.out)[1])} events, then run again)"
        run.start()
        assert run.process.wait() == 0
        verdict(name, run.out, self.expected, [run.out], self.stream)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    with ExitStack() as stack:
        trial, alone = FaultRun(stack), options.kills // 4
        for replay, kills in ((trial.embedded, alone), (trial.cluster, options.kills - alone)):
            while kills:
                kills -= replay(kills)
        if options.small_disk:
            trial.full_disk(options.small_disk)


if __name__ == "__main__":
    main()
