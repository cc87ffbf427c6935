"""A store that vanishes, fails over, forbids things or forgets, and files that people have edited."""

import json
import threading
from contextlib import closing

import pytest
import redis

from pipeline.commissioning.checks import run_checks
from pipeline.commissioning.grading import Grade
from pipeline.gallery.opening import open_store
from pipeline.gallery.store import StoreError
from pipeline.messages import Message
from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import GalleryService
from pipeline.service.models import SiteModels
from pipeline.settings import load_settings
from tests.support.painted import write_settings
from tests.support.runs import events, live_sink, opened, people, running, stored
from tests.support.servers import RedisServer, free_port, wait_until
from tests.support.sightings import sighting


def cross(sink, person):
    for camera, start in (("west", 100 * person), ("east", 100 * person + 10)):
        sink.take(Message(camera, start, [sighting(f"{person}-{camera}", person, camera, start)]))


@pytest.mark.parametrize("replaced", [False, True])
def test_a_run_ends_with_an_error_when_its_gallery_file_is_deleted(tmp_path, replaced):
    file, cameras = tmp_path / "site.gallery", {"a": f"rtsp://127.0.0.1:{free_port()}/"}
    with pytest.raises(StoreError, match="was deleted"), running(tmp_path, cameras, file) as result:
        wait_until(lambda: events(tmp_path / "out"))
        file.unlink()
        if replaced:
            file.touch()
        wait_until(result.done)


def test_a_live_run_waits_for_redis_to_return(tmp_path, redis_server):
    with live_sink(tmp_path, redis_server.url) as sink:
        cross(sink, 1)
        redis_server.stop()
        threading.Timer(0.5, redis_server.start).start()
        cross(sink, 2)
    assert [event["identity"] for event in events(tmp_path / "out")] == [1, 2]


def test_a_live_run_outlasts_a_failover(tmp_path, redis_server, caplog):
    with live_sink(tmp_path, redis_server.url) as sink, redis.Redis.from_url(redis_server.url) as client:
        cross(sink, 1)
        client.replicaof("127.0.0.1", free_port())
        threading.Timer(0.5, client.replicaof, ["NO", "ONE"]).start()
        cross(sink, 2)
        assert people(sink.writer) == {1: ["1-west", "1-east"], 2: ["2-west", "2-east"]}
    assert "read only replica" in caplog.text and len(events(tmp_path / "out")) == 2


def test_a_user_who_may_not_ask_for_info_can_use_a_gallery(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.execute_command(*"ACL SETUSER reid on >secret ~reid:* +@all -@dangerous".split())  # noqa: SIM905
    url = f"redis://reid:secret@127.0.0.1:{redis_server.port}/0"
    with opened(url) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
    with closing(GalleryService(url)) as service:
        assert "the store's files on disk" in service.erase("test", 1)["not_reached"][0] and not stored(
            service
        )


def test_redis_cluster_is_refused_by_name(tmp_path):
    server = RedisServer(tmp_path / "redis")
    server.options = "--cluster-enabled", "yes", "--cluster-port", str(free_port())
    file = write_settings(
        tmp_path, {"a": "gone.mp4"}, appearance={"model": "gone"}, detector={"model": "gone"}
    )
    with server:
        *_, gallery = run_checks(SiteModels(load_settings(file)), file, server.url, 1, tmp_path)
        assert gallery.grade == Grade.FAIL and "Redis Cluster" in gallery.finding
        with pytest.raises(StoreError, match="Redis Cluster"):
            open_store(server.url)


def test_delivered_events_are_not_counted_as_lost_when_redis_forgets(tmp_path, redis_server):
    monitor, settings = Monitor(), {"alerts": [{"url": redis_server.url[:-1] + "1", "name": "stream"}]}
    with live_sink(tmp_path, redis_server.url, settings=settings, monitor=monitor) as sink:
        cross(sink, 1)
        wait_until(lambda: monitor.registry.get_sample_value("reid_deliveries_total", {"receiver": "stream"}))
        sink.finish()
        with redis.Redis.from_url(redis_server.url) as client:
            client.flushdb()
        cross(sink, 2)
        assert sink.finish()[0]["receivers"]["stream"] == {"sent": 2, "dropped": 0, "waiting": 0}
    assert not monitor.registry.get_sample_value("reid_lost_total", {"where": "stream"})
    assert [event["identity"] for event in events(tmp_path / "out")] == [1, 2]


@pytest.mark.parametrize(
    "edited",
    [
        lambda text: b"\n" + text + b"\n \n",
        lambda text: text + b"a note\n[1]\n7\n\xff\n",
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: json.dumps(json.loads(text), sort_keys=True, separators=(",", ":")).encode() + b"\n",
    ],
    ids=["blank lines", "other lines", "as Notepad saves it", "no last line end", "through jq"],
)
def test_an_edited_event_file_is_carried_on_and_erased_from(tmp_path, edited):
    file = tmp_path / "out/events.jsonl"
    with live_sink(tmp_path, tmp_path / "g") as sink:
        cross(sink, 1)
    file.write_bytes(edited(file.read_bytes()))
    with live_sink(tmp_path, tmp_path / "g") as sink:
        cross(sink, 2)
        assert sink.finish()[0]["handoffs"] == 2
    with closing(GalleryService(tmp_path / "g")) as service:
        service.erase("test", 1)
    assert b"1-west" not in file.read_bytes() and b"2-west" in file.read_bytes()
