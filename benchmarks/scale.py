"""A gallery of a million sightings: commands, the console, the matcher, and the start of a live run.

python -m benchmarks.scale MARKET_FOLDER --data DIR --models DIR [--sightings N] [--gallery URL]

Forty regulars make a fifth of the sightings, each with a hand-off, and every other visitor comes once. Crops,
walks and paths are those of real tracks. Vectors are drawn with the covariances, between and within people,
that Market-1501's queries have under the shipped model. Filling takes long, so the gallery is kept in --work.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.pages import page_times
from benchmarks.soak import LOGIN
from benchmarks.tracklets import TrackedSite
from pipeline import events
from pipeline.datasets.layouts import market1501
from pipeline.evaluation.vectors import clip_vectors
from pipeline.gallery.reading import identity_of, read_head
from pipeline.service.gallery_service import GalleryService
from pipeline.service.models import Models, limit_threads
from stages.inference import Compute
from stages.matching.announcing import Handoff
from stages.matching.solution import Evidence
from stages.reading.recording import Recording
from stages.vectors import unit
from tests.support import runs
from tests.support.painted import write_video
from tests.support.servers import RedisServer, RtspServer, wait_until

REGULARS, REGULARS_EVERY, REVISIONS = 40, 5, 8
REID = Path(sys.executable).with_name("reid")


class Crowd:
    def __init__(self, options, embedder):
        samples = market1501(options.market, "query")
        vectors = np.array(list(clip_vectors(embedder, [sample.frames for sample in samples])))
        people = np.unique([sample.person for sample in samples], return_inverse=True)[1]
        means = np.array([vectors[people == person].mean(axis=0) for person in range(people.max() + 1)])
        self.mean, self.rng, self.photo = means.mean(axis=0), np.random.default_rng(0), samples[0].frames[0]
        self.between, self.within = (
            np.linalg.cholesky(np.cov(x.T) + 1e-9 * np.eye(x.shape[1])).T.astype(np.float32)
            for x in (means, vectors - means[people])
        )
        self.real = [each for each in TrackedSite.of("pets", options).sightings if each.final]
        self.regulars = [self.person() for _ in range(REGULARS)]

    def person(self):
        return self.mean + self.rng.standard_normal(len(self.mean), np.float32) @ self.between

    def track(self, key, number, person, start):
        real = self.real[number % len(self.real)]
        vectors = unit(person + self.rng.standard_normal(real.vectors.shape, np.float32) @ self.within)
        later = start - real.start
        shots = tuple(replace(shot, time=shot.time + later) for shot in real.shots)
        moved = {
            "start": start,
            "end": real.end + later,
            "shots": shots,
            "path": real.path + np.array([later, 0, 0, 0, 0]),
        }
        return replace(
            real, id=key, camera=f"camera{number % 19}", vectors=vectors, alongside=frozenset(), **moved
        )


def timed(work, repeats=1):
    began = time.perf_counter()
    for number in range(repeats):
        work(number)
    return (time.perf_counter() - began) / repeats


def fill(gallery, crowd, count):
    """Without matching, since it is known who is who."""
    evidence = Evidence(
        0.99, dict.fromkeys(("appearance", "gait", "prior", "rivals"), 1.2), 0.7, None, 0.7, 5
    )
    for first in range(gallery.head.next_serial, count, 1000):
        with gallery.transaction() as transaction:
            pool = transaction.pool
            pool.next_identity = max(pool.next_identity, REGULARS + 1)
            for number in range(first, min(first + 1000, count)):
                regular = number // REGULARS_EVERY % REGULARS + 1 if number % REGULARS_EVERY == 0 else None
                person = crowd.regulars[regular - 1] if regular else crowd.person()
                track = crowd.track(f"s{number}", number, person, 1.7e9 + number / 2)
                tracklet, earlier = pool.hold(track), pool.exemplars(regular, count=1)
                pool.assign(tracklet, regular or pool.new_identity())
                transaction.keep(track, tracklet)
                for source in earlier:
                    handoff = Handoff(source, tracklet, evidence)
                    transaction.raise_events([events.handoff_event(handoff, events.Cause.of(tracklet))])
        if first % 100_000 == 0:
            print(f"{first} sightings", file=sys.stderr, flush=True)


def matcher_rate(name, gallery, crowd, people):
    """Each track comes as up to eight revisions of growing length, as from a camera."""
    revisions, run = [], time.time_ns()
    for number, person in enumerate(people):
        whole = crowd.track(f"{run}-{number}", number, person, 1.8e9 + 3 * number)
        for count in range(1, (last := min(REVISIONS, len(whole.shots))) + 1):
            part = {name: getattr(whole, name)[:count] for name in ("shots", "vectors", "pictures")}
            revisions.append(replace(whole, revision=count, final=count == last, **part))
    seconds = timed(lambda n: gallery.add(revisions[n]), len(revisions))
    print(f"{name}: {1 / seconds:.0f} revisions a second", flush=True)


def command_times(address, count):
    with closing(GalleryService(address)) as service:
        regular = next(
            filter(None, (identity_of(service.store, f"s{n}") for n in range(0, 200, REGULARS_EVERY)))
        )
        kept = (identity_of(service.store, f"s{n}") for n in range(count // 2, count) if n % REGULARS_EVERY)
        visitor = next(filter(None, kept))
    for name, words in {
        "a list of one": ["identities", "list", "--limit", 1],
        "a list of 1,000": ["identities", "list"],
        "a visitor's page": ["identities", "show", visitor],
        "a regular's page": ["identities", "show", regular],
        "a regular's events": ["identities", "events", "--identity", regular],
        "a search by sighting": ["search", "--sighting", "s1"],
        "erasing a visitor": ["erase", visitor],
        f"erasing a regular, of {count // REGULARS // REGULARS_EVERY} sightings": ["erase", regular],
    }.items():
        began = time.perf_counter()
        # A process's own peak is known only from its start, so that of this one must not be inherited.
        command = ["/usr/bin/time", "-f", "%M", REID, *map(str, words), "--gallery", address]
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        print(
            f"{name}: {time.perf_counter() - began:.2f} s, {int(done.stderr.split()[-1]) >> 10} MB",
            flush=True,
        )


def first_alert_times(addresses, options, folder):
    """Two cameras show the same busy view, so that the footage has an alert ready at any moment."""
    frames = islice(Recording(options.data / "pets/vtest.avi").frames(), 300)
    with RtspServer(folder / "rtsp") as server:
        server.publish("pets", write_video(folder / "pets.mp4", (frame.image for frame in frames)))
        cameras = {name: {"source": server.url("pets"), **LOGIN} for name in ("west", "east")}
        for name, address in addresses.items():
            out, began = folder / name, time.perf_counter()
            command = [*footage.pipeline_command(out, cameras, options.models), "--gallery", address]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
                try:
                    # The filling has left events for the run to publish, at other cameras.
                    wait_until(
                        lambda o=out: any(e["to"]["camera"] in cameras for e in runs.events(o, "handoff"))
                    )
                    print(
                        f"a live run's first alert, {name}: {time.perf_counter() - began:.1f} s", flush=True
                    )
                finally:
                    run.terminate()


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--sightings", type=int, default=1_000_000)
    parser.add_argument("--gallery", help="a Redis URL, instead of an embedded gallery")
    parser.add_argument("--fill-only", action="store_true")
    parser.add_argument("--pages-only", action="store_true")
    options = parser.parse_args()
    models, count = Models("auto", "resnet50tp", options.models, Compute()), options.sightings
    limit_threads()
    crowd, large = Crowd(options, models.embedder), options.gallery or options.work / f"{count}.gallery"
    model = {"model": models.embedder.fingerprint, "threshold": models.embedder.threshold}
    with runs.opened(large, **model) as gallery:
        fill(gallery, crowd, count)
        head = read_head(gallery.store)
    if options.fill_only:
        return
    print(f"{head.sightings} sightings of {head.people} people, and {head.events} events")
    if isinstance(large, Path):
        print(f"on disk: {large.stat().st_size / head.sightings / 1000:.1f} KB a sighting")
    page_times(large, models, crowd.photo, REGULARS)
    if options.pages_only:
        return
    command_times(large, count)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        first_alert_times({"a new gallery": folder / "new", "the large one": large}, options, folder)
        server, people = (
            stack.enter_context(RedisServer(folder / "redis")),
            [crowd.person() for _ in range(100)],
        )
        for name, address in {
            "new, embedded": folder / "small",
            "new, in Redis": server.url,
            "large": large,
        }.items():
            with runs.opened(address, **model) as gallery:
                matcher_rate(f"one matcher, {name}", gallery, crowd, np.repeat(people, 3, axis=0))


if __name__ == "__main__":
    main()
