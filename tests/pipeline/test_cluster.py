import signal
from contextlib import ExitStack, closing

import pytest
import redis

from pipeline.gallery import tables
from pipeline.gallery.opening import open_store
from pipeline.gallery.reading import json_row, logged_events
from pipeline.gallery.store import rows
from pipeline.gallery.streams import Inbox
from pipeline.messages import Message
from pipeline.runtime import publisher
from pipeline.runtime.plan import Share
from pipeline.service.gallery_service import GalleryService
from stages.errors import InputError
from tests.support.painted import BLUE, GREEN, RED, YELLOW, Walker, film, painted_site, write_settings
from tests.support.runs import events, live_sink, opened, replay, started, stored
from tests.support.servers import wait_until
from tests.support.sightings import sighting

CAMERAS = {"west": "rtsp://127.0.0.1:9/a", "east": "rtsp://127.0.0.1:9/b", "a, b": "rtsp://127.0.0.1:9/c"}


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_standby_takes_over_and_the_result_is_that_of_one_process(tmp_path, redis_server, fate):
    clothes = [(RED, BLUE), (GREEN, GREEN), (YELLOW, YELLOW), (BLUE, RED)]
    cameras = {
        name: str(
            film(tmp_path / f"{name}.mp4", [Walker(*c, 7 * n + late) for n, c in enumerate(clothes)], 32)
        )
        for name, late in (("west", 0), ("east", 5))
    }
    replay(tmp_path, cameras, "alone")
    with ExitStack() as stack:

        def start(name, *role):
            words = (
                "--cameras",
                tmp_path / "cams.yaml",
                "--gallery",
                redis_server.url,
                "--out",
                tmp_path / name,
            )
            return stack.enter_context(
                started(tmp_path / f"{name}.log", "run-pipeline", *words, *role, DETECTOR_SECONDS="0.02")
            )

        first = start("first", "--matcher")
        wait_until(lambda: (tmp_path / "first/events.jsonl").exists())
        others = [
            start("second", "--matcher"),
            start("one", "--shard", "1/2"),
            start("two", "--only", "east"),
        ]
        # Until the gallery knows that a line has been written, the standby would write it too.
        with closing(open_store(redis_server.url)) as store:
            wait_until(lambda: json_row(store, tables.DELIVERIES, "output"))
        first.send_signal(fate)
        assert [process.wait(60) for process in others] == [0, 0, 0]
        if fate == signal.SIGSTOP:
            first.send_signal(signal.SIGCONT)
            assert first.wait(30) == 0
    alone = events(tmp_path / "alone")
    assert len(alone) == 4 and events(tmp_path / "second")
    assert events(tmp_path / "first") + events(tmp_path / "second") == alone
    assert (tmp_path / "second/mot/east.txt").read_text() == (tmp_path / "alone/mot/east.txt").read_text()
    with closing(open_store(redis_server.url)) as store, redis.Redis.from_url(redis_server.url) as client:
        assert [logged.event["id"] for logged in logged_events(store)] == [event["id"] for event in alone]
        assert not list(rows(store, tables.QUEUE)) and not client.xlen("reid:camera:west")
    assert not [log for log in tmp_path.glob("*.log") if redis_server.password in log.read_text()]


@pytest.fixture
def worker(tmp_path, redis_server):
    with live_sink(tmp_path, redis_server.url, "worker", role="worker") as sink:
        yield sink


def message(key, person, camera, start):
    return Message(camera, start, [sighting(key, person, camera, start)])


def test_a_worker_buffers_while_redis_is_away_and_counts_what_overflows(
    tmp_path, redis_server, worker, monkeypatch
):
    monkeypatch.setattr(publisher, "MOST_BUFFERED_BYTES", 100_000)
    redis_server.stop()
    for number in range(40):
        worker.take(message(f"s{number}", number, "west", number))
    redis_server.start()
    counts = worker.finish()[0]["messages"]
    assert counts["dropped"] > 0 and counts["sent"] + counts["dropped"] == 40

    with closing(open_store(redis_server.url)) as store:
        inbox = Inbox(store, "paint")
        received = [each.sightings[0].id for each in inbox.waiting(CAMERAS, 1)]
        assert len(received) == counts["sent"] and received[-1] == "s39"
        assert not list(inbox.waiting(CAMERAS))


def test_queued_sightings_do_not_bring_an_erased_person_back(tmp_path, redis_server, worker):
    with opened(redis_server.url, "paint") as gallery:
        gallery.add(sighting("seen", 1, "west", 0, final=False))
    for each in (message("queued", 1, "east", 10), message("other", 2, "east", 20)):
        worker.take(each)
    worker.finish()
    with closing(GalleryService(redis_server.url)) as service:
        assert service.erase("test", 1)["sightings"] == 2
        worker.take(Message("west", 30, [sighting("seen", 1, "west", 0, revision=2)]))
        worker.finish()
        with live_sink(tmp_path, redis_server.url, role="matcher") as matcher:
            for each in matcher.inbox.waiting(CAMERAS, 1):
                matcher.take(each)
        assert list(stored(service)) == ["other"]
        assert not list(rows(service.store, tables.QUEUE))


def test_shares_of_the_cameras(tmp_path):
    settings = painted_site(write_settings(tmp_path, CAMERAS)).settings
    assert [Share(shard=f"{k}/2").cameras(settings) for k in (1, 2)] == [["west", "a, b"], ["east"]]
    assert Share(("east, west",)).cameras(settings) == ["west", "east"]
    assert Share(("a, b",)).cameras(settings) == ["a, b"]
    for wrong in (Share(shard="0/2"), Share(shard="3/2"), Share(shard="4/9"), Share(("north",))):
        with pytest.raises(InputError):
            wrong.cameras(settings)
