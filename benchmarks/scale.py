"""A gallery of 100,000 identities and a million events: the index, the matcher and the console.

python -m benchmarks.scale MARKET_FOLDER [--people N]

Vectors are drawn with the covariances, between and within people, that Market-1501's queries have under the
shipped model.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import faiss
import httpx
import numpy as np

from pipeline import events
from pipeline.datasets.layouts import market1501
from pipeline.evaluation.vectors import clip_vectors
from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import Desk
from pipeline.service.models import Models
from pipeline.settings.schema import ConsoleSettings
from pipeline.web.server import serving
from stages.files import encode_jpeg, read_image
from stages.inference import Compute
from stages.matching.announcing import Handoff
from stages.matching.index import VectorIndex
from stages.matching.solution import Evidence
from stages.matching.tracklet import Entry
from stages.vectors import unit
from tests.support.runs import opened
from tests.support.servers import RedisServer
from tests.support.sightings import sighting

EVENTS_A_PERSON, REVISIONS = 10, 8


class Crowd:
    def __init__(self, market, embedder):
        samples = market1501(market, "query")
        vectors = np.array(list(clip_vectors(embedder, [sample.frames for sample in samples])))
        people = np.unique([sample.person for sample in samples], return_inverse=True)[1]
        means = np.array([vectors[people == person].mean(axis=0) for person in range(people.max() + 1)])
        self.mean, self.rng, self.photo = means.mean(axis=0), np.random.default_rng(0), samples[0].frames[0]
        self.between, self.within = (
            np.linalg.cholesky(np.cov(x.T) + 1e-9 * np.eye(x.shape[1])).T
            for x in (means, vectors - means[people])
        )
        self.picture = encode_jpeg(read_image(self.photo))

    def people(self, count):
        return self.mean + self.rng.standard_normal((count, len(self.mean))) @ self.between

    def views(self, people):
        return unit(people + self.rng.standard_normal(people.shape) @ self.within).astype(np.float32)

    def track(self, key, camera, start, vectors, **facts):
        plain = sighting(key, 0, camera, start, shots=len(vectors), **facts)
        return replace(plain, vectors=vectors, pictures=(self.picture,) * len(vectors))


def timed(work, repeats=1):
    began = time.perf_counter()
    results = [work(number) for number in range(repeats)]
    return results, (time.perf_counter() - began) / repeats


def index_against_exact(held, queries):
    ours, exact = VectorIndex(), faiss.IndexFlatIP(held.shape[1])
    exact.add(held)
    for label, vector in enumerate(held):
        ours.put(label, vector)
    found, our_seconds = timed(lambda n: ours.nearest(queries[n], 24)[0], len(queries))
    best, exact_seconds = timed(lambda n: exact.search(queries[n : n + 1], 24)[1][0, 0], len(queries))
    print(
        f"index: {1000 * our_seconds:.2f} ms a query, {exact_seconds / our_seconds:.1f} times as fast as "
        f"exact search; the same best match {np.equal(found, best).sum()} times in {len(queries)}"
    )


def fill(gallery, crowd, held):
    """Straight into the store, as if each person had been seen once."""
    for first in range(0, len(held), 2000):
        changes = {}
        for number, vector in enumerate(held[first : first + 2000], first):
            track = crowd.track(f"s{number}", f"camera{number % 20}", 1.7e9 + number, vector[None])
            entry = replace(Entry.of(track, number), identity=gallery.matcher.new_identity())
            gallery.matcher.restore([entry], settled=True)
            handoff = Handoff(entry, entry, Evidence(0.99, {"appearance": 4.6}, 0.7, None, 0.7, 5))
            raised = (
                events.handoff_event(handoff, events.Cause(entry.end, n)) for n in range(EVENTS_A_PERSON)
            )
            changes |= gallery.sighting_rows(track, entry) | gallery.event_rows(raised)
        gallery.write(changes)


def matcher_rate(name, gallery, crowd, people):
    """Each track comes as eight revisions of growing length, as from a camera."""
    revisions = [
        crowd.track(
            f"{name}{number}",
            f"camera{number % 7}",
            1.8e9 + 3 * number,
            shots[:n],
            revision=n,
            final=n == REVISIONS,
        )
        for number, shots in enumerate(crowd.views(np.tile(person, (REVISIONS, 1))) for person in people)
        for n in range(1, REVISIONS + 1)
    ]
    seconds = timed(lambda n: gallery.add(revisions[n]), len(revisions))[1]
    print(
        f"{name}: {1 / seconds:.0f} revisions a second, or {1 / seconds / REVISIONS:.0f} tracks", flush=True
    )


def console_times(address, models, crowd, middle):
    with closing(Desk(address, models)) as desk, serving(desk, ConsoleSettings(port=0), Monitor()) as link:
        print(f"opening the gallery: {timed(lambda _: desk.refresh())[1]:.1f} s")
        client, photo = (
            httpx.Client(base_url=link.partition("/signin")[0], timeout=300),
            crowd.photo.read_bytes(),
        )
        client.get(link)
        for name, method, path, options in (
            ("alerts", "GET", "events?type=handoff&limit=30", {}),
            ("older alerts", "GET", f"events?limit=30&before={middle}", {}),
            ("a filter that nothing passes", "GET", "events?type=lead", {}),
            ("people", "GET", "identities?limit=48", {}),
            ("people, far down", "GET", f"identities?limit=48&offset={middle}", {}),
            ("one person", "GET", f"identities/{middle}", {}),
            ("a picture", "GET", f"sightings/s{middle}/picture", {}),
            ("search by photo", "POST", "search", {"files": {"files": photo}}),
            (
                "search one camera",
                "POST",
                "search",
                {"files": {"files": photo}, "data": {"camera": "camera3"}},
            ),
            (
                "search by time",
                "POST",
                "search",
                {"files": {"files": photo}, "data": {"since": "2020-01-01"}},
            ),
            ("erase", "DELETE", "identities/{n}", {}),
        ):
            seconds = timed(
                lambda n, m=method, p=path, o=options: client.request(
                    m, f"/api/{p.format(n=n + 1)}", **o
                ).raise_for_status(),
                5,
            )[1]
            print(f"{name}: {1000 * seconds:.0f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--people", type=int, default=100_000)
    options, models = parser.parse_args(), Models("auto", "resnet50tp", None, Compute())
    crowd, embedder = Crowd(options.market, models.embedder), models.embedder
    people = crowd.people(options.people)
    held = crowd.views(people)
    index_against_exact(held, crowd.views(people[:1000]))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(RedisServer(folder / "redis"))
        for name, address in (("embedded", folder / "small"), ("Redis", server.url)):
            with opened(address, embedder.fingerprint, threshold=embedder.threshold) as gallery:
                matcher_rate(f"a new gallery, {name}", gallery, crowd, np.repeat(people[:100], 3, axis=0))
        with opened(folder / "large", embedder.fingerprint, threshold=embedder.threshold) as gallery:
            fill(gallery, crowd, held)
            matcher_rate("the large gallery, embedded", gallery, crowd, people[:200])
        console_times(folder / "large", models, crowd, options.people // 2)


if __name__ == "__main__":
    main()
