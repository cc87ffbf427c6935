"""Pictures, events and names go from output folders when they go from the gallery."""

import gzip
import shutil
import stat
import time
from contextlib import closing

import pytest
import redis

from pipeline.gallery.backup import copy_gallery
from pipeline.gallery.opening import open_store
from pipeline.gallery.removal import expire
from pipeline.gallery.store import StoreAway
from pipeline.messages import Message
from pipeline.service.enrolling import enrol
from pipeline.service.gallery_service import GalleryService
from pipeline.service.searching import Query
from tests.support.painted import BLUE, RED, Walker, painted_site, photo
from tests.support.runs import (
    edit,
    events,
    live_sink,
    on_disk,
    opened,
    pass_time,
    replay,
    shown_events,
    stored,
)
from tests.support.servers import RedisServer, wait_until
from tests.support.sightings import sighting


@pytest.fixture
def site(tmp_path, cameras, gallery_address):
    """The service of either kind of gallery, after a replay into tmp_path/out with one alert."""
    replay(tmp_path, cameras, gallery=gallery_address, settings={"gallery": {"retention": "1h"}})
    with closing(GalleryService(gallery_address, painted_site(tmp_path / "cams.yaml"))) as service:
        yield service


def pictures(out):
    return list(out.glob("alerts/*"))


def seen_again(tmp_path, cameras, gallery_address):
    replay(tmp_path, {"door": cameras["west"]}, "later", gallery_address)
    return tmp_path / "later"


def test_taking_someone_off_the_watchlist_removes_their_alerts_name_and_photo(
    site, tmp_path, cameras, gallery_address
):
    query = Query([("a.jpg", photo(Walker(RED, BLUE, x=100)))])
    identity = enrol(site, "test", query, "Findable Name", "a findable reason", "1d")["identity"]
    later = seen_again(tmp_path, cameras, gallery_address)
    (alert,) = events(later, "watchlist")
    assert on_disk(later, b"Findable")
    site.name("test", identity, "")
    assert not on_disk(tmp_path, b"indable") and not (later / alert["picture"]).exists()
    assert not events(later, "watchlist") and not shown_events(site, types=["watchlist"])
    assert all(row["camera"] for row in stored(site).values()) and events(later, "handoff")


def test_a_replays_pictures_and_events_expire_with_its_gallery(site, tmp_path, monkeypatch):
    site.keep_retention()
    assert pictures(tmp_path / "out")
    pass_time(monkeypatch, 3601)
    site.keep_retention()
    assert not (stored(site) or pictures(tmp_path / "out") or events(tmp_path / "out"))


@pytest.mark.parametrize("way", ["erasure", "expiry"])
def test_rotating_the_events_hides_nothing(site, tmp_path, monkeypatch, way):
    out = tmp_path / "out"
    (alert,) = events(out)
    (out / "events.jsonl.2.gz").write_bytes(gzip.compress((out / "events.jsonl").read_bytes()))
    (out / "events.jsonl").rename(out / "events.jsonl.1")
    if way == "erasure":
        assert str(out / "events.jsonl.2.gz") in site.erase("test", alert["identity"])["not_reached"]
    else:
        pass_time(monkeypatch, 3601)
        site.keep_retention()
    assert not pictures(out) and not (out / "events.jsonl.1").read_text()


def test_a_folder_that_is_away_is_named_and_cleaned_when_it_is_back(site, tmp_path):
    out, identity = tmp_path / "out", events(tmp_path / "out")[0]["identity"]
    out.rename(tmp_path / "away")
    assert f"events, pictures and tracks in {out}" in site.erase("test", identity)["not_reached"]
    (tmp_path / "away").rename(out)
    site.keep_retention()
    assert not pictures(out) and not events(out)


@pytest.mark.parametrize("gallery", [None, "case.gallery"])
@pytest.mark.parametrize("copied", ["the folder", "the gallery"])
def test_erasing_in_a_copy_leaves_the_original_alone(tmp_path, cameras, gallery, copied):
    (first := tmp_path / "first").mkdir()
    replay(first, cameras, gallery=gallery and first / gallery)
    (alert,), file = events(first / "out"), gallery or "out/gallery.sqlite"
    shutil.copytree(first, tmp_path / "second")
    copy = (
        tmp_path / "second" / file
        if copied == "the folder"
        else shutil.copy(first / file, first / f"{file}.copy")
    )
    with closing(GalleryService(copy)) as service:
        service.erase("test", alert["identity"])
    assert events(first / "out") == [alert] and pictures(first / "out")
    assert bool(pictures(tmp_path / "second/out")) == (copied == "the gallery")


def test_a_restored_gallery_answers_for_a_folder_once_a_run_is_pointed_at_it(tmp_path, gallery_address):
    with live_sink(tmp_path, tmp_path / "first") as sink, closing(open_store(gallery_address)) as target:
        for camera, start in (("west", 0), ("east", 10)):
            sink.take(Message(camera, start, [sighting(camera, 1, camera, start)]))
        copy_gallery(sink.writer.store, target)
    with live_sink(tmp_path, gallery_address):
        assert pictures(tmp_path / "out")
    with closing(GalleryService(gallery_address)) as service:
        service.erase("test", 1)
    assert not pictures(tmp_path / "out")


def test_an_expired_name_leaves_the_events_which_only_their_owner_can_read(
    site, tmp_path, cameras, gallery_address, monkeypatch
):
    site.name("test", events(tmp_path / "out")[0]["identity"], "Findable Name", expires="10m")
    later = seen_again(tmp_path, cameras, gallery_address)
    named = events(later, name="Findable Name")
    pass_time(monkeypatch, 601)
    site.keep_retention()
    assert named and not on_disk(tmp_path, b"Findable") and events(later, id=named[0]["id"])
    assert stat.S_IMODE((later / "events.jsonl").stat().st_mode) == 0o600


def test_an_erased_name_does_not_survive_in_a_merge_event(tmp_path, gallery_address):
    with live_sink(tmp_path, gallery_address) as sink:
        for person in (1, 2):
            sink.take(Message("west", 0, [sighting(f"s{person}", person, "west", 100 * person)]))
        edit(sink.writer, "name", identity=1, name="Findable Name", reason="", seconds=99)
        edit(sink.writer, "merge", identity=1, absorbed=2)
        edit(sink.writer, "split", identity=1, sightings=["s2"])
        sink.chores()
    assert events(tmp_path / "out", "merge", name="Findable Name")
    with closing(GalleryService(gallery_address)) as service:
        service.erase("test", 1)
        assert not on_disk(tmp_path, b"Findable") and shown_events(service, types=["merge"])


def fill_up(server):
    with redis.Redis.from_url(server.url) as client:
        client.config_set("maxmemory", client.info("memory")["used_memory"] // 2)


def test_a_full_redis_takes_no_sighting_but_still_erases_and_expires(redis_server, monkeypatch):
    with opened(redis_server.url, retention=60) as gallery:
        for person in range(3):
            gallery.add(sighting(f"s{person}", person, "west", 100 * person))
        fill_up(redis_server)
        with pytest.raises(StoreAway, match="maxmemory"):
            gallery.add(sighting("refused", 9, "west", 900))
    with closing(GalleryService(redis_server.url)) as service:
        assert service.erase("test", 1)["sightings"] == 1 and list(stored(service)) == ["s1", "s2"]
    pass_time(monkeypatch, 61)
    with opened(redis_server.url) as gallery:
        assert expire(gallery) and not stored(gallery)


def test_a_live_run_gets_room_in_a_full_redis_by_expiry(tmp_path, redis_server):
    with live_sink(tmp_path, redis_server.url, settings={"gallery": {"retention": "1s"}}) as sink:
        for person in range(40):
            sink.take(Message("west", 0, [sighting(f"s{person}", person, "west", 100 * person, shots=100)]))
        with redis.Redis.from_url(redis_server.url) as client:
            client.config_set("maxmemory", client.info("memory")["used_memory"] - 2_000_000)
        sink.take(Message("west", 0, [sighting("late", 99, "west", time.time())]))
        assert "late" in stored(sink.writer) and "s0" not in stored(sink.writer)


def test_an_erasure_says_that_it_does_not_reach_a_replicas_files(tmp_path, redis_server):
    replica = RedisServer(tmp_path / "replica")
    replica.options = (
        f"--replicaof 127.0.0.1 {redis_server.port} --masterauth {redis_server.password}".split()
    )
    with opened(redis_server.url) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
    with replica, closing(GalleryService(redis_server.url)) as service, service.store.client() as client:
        client.config_set("repl-diskless-sync-delay", 0)
        wait_until(lambda: client.info("replication")["connected_slaves"])
        assert "replicas" in service.erase("test", 1)["not_reached"][0]
