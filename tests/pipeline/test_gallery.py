import threading
import time
from contextlib import closing

import numpy as np
import pytest
import redis

from pipeline.gallery import gallery as writing
from pipeline.gallery import tables
from pipeline.gallery.backup import copy_gallery
from pipeline.gallery.gallery import take_lease
from pipeline.gallery.holdings import Holdings
from pipeline.gallery.migration import migrate
from pipeline.gallery.reading import logged_events, stored_sightings, whole_sighting
from pipeline.gallery.removal import expire
from pipeline.gallery.store import StoreError, open_store, rows
from stages.errors import InputError
from stages.gait import Gait
from tests.support.painted import PaintEmbedder
from tests.support.runs import opened
from tests.support.servers import RedisServer, certificate, free_port
from tests.support.sightings import person_vector, sighting, straight_path


def test_a_store_keeps_bytes_in_key_order(gallery_address):
    keys = [f"{number:04d}é'\"" for number in range(1200)]
    with closing(open_store(gallery_address)) as store:
        take_lease(store)
        store.write({("a", key): key.encode() + b"\0\xff" for key in reversed(keys)} | {("b", "x"): b"other"})
        store.write({("a", keys[3]): None, ("a", "absent"): None})
        assert list(rows(store, "a")) == [(key, key.encode() + b"\0\xff") for key in keys if key != keys[3]]
        assert [key for key, _ in rows(store, "a", keys[5], backwards=True)] == [
            keys[n] for n in (4, 2, 1, 0)
        ]
        assert store.get("b", ["x", "y"]) == [b"other", None]


def test_there_is_one_writer_at_a_time(gallery_address, monkeypatch):
    monkeypatch.setattr(writing, "LEASE_SECONDS", 0)
    with closing(open_store(gallery_address)) as second:
        with opened(gallery_address):
            with pytest.raises(StoreError, match="Another process"):
                take_lease(second)
            with pytest.raises(StoreError, match="lease"):
                second.write({("a", "b"): b"c"})
        take_lease(second)
        second.write({("a", "b"): b"c"})


def test_a_gallery_survives_a_restart(gallery_address):
    walk = Gait(person_vector(50), np.full((64, 44), 7, np.uint8), 10.0, 0.8, 2)
    first = sighting(
        "a", 1, "west", 0, gait=walk, alongside=["b"], path=straight_path(0, 3, (9, 90), (99, 90))
    )
    with opened(gallery_address) as gallery:
        assert gallery.add(first) == gallery.add(sighting("b", 2, "west", 0)) == []
    with opened(gallery_address) as gallery:
        assert gallery.add(first) == []
        (event,) = gallery.add(sighting("c", 1, "east", 10))
        gallery.add(sighting("d", 3, "east", 20))
        assert (event["identity"], event["from"]["sighting"], event["travel_seconds"]) == (1, "a", 7)
        assert gallery.matcher.identity_of("d") == 3
    with closing(open_store(gallery_address)) as store:
        kept = next(stored_sightings(store, pictures=True)).sighting
        assert [logged.event for logged in logged_events(store)] == [event]
    assert (kept.shots, kept.pictures, kept.alongside) == (first.shots, first.pictures, first.alongside)
    assert np.array_equal(kept.path, first.path)
    assert np.array_equal(kept.vectors, first.vectors) and np.array_equal(kept.gait.energy, walk.energy)


def test_a_correction_names_a_handoff_from_before_a_restart(tmp_path):
    with opened(tmp_path / "g") as gallery:
        gallery.add(sighting("a", 1, "west", 0))
        (handoff,) = gallery.add(sighting("b", 1, "east", 10, final=False))
    with opened(tmp_path / "g") as gallery:
        correction, move = gallery.add(sighting("b", 2, "east", 10, revision=2))
    assert (move["type"], move["previous"], move["identity"]) == ("reassign", 1, 2)
    assert (correction["type"], correction["corrects"], correction["identity"]) == (
        "correction",
        handoff["id"],
        2,
    )


def test_retention_counts_from_storing_and_is_remembered(gallery_address, monkeypatch):
    with opened(gallery_address, retention=3600) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
        gallery.add(sighting("b", 1, "east", 10))
        expire(gallery)
        assert gallery.matcher.people == 1
    later = time.time() + 3601
    monkeypatch.setattr("pipeline.gallery.gallery.time.time", lambda: later)
    with opened(gallery_address) as gallery, closing(open_store(gallery_address)) as store:
        expire(gallery)
        assert not [
            row
            for table in (*tables.OF_SIGHTINGS, tables.EVENTS, tables.EVENT_NUMBERS)
            for row in rows(store, table)
        ]
        assert gallery.add(sighting("c", 1, "west", 20)) == []
        assert gallery.matcher.identity_of("c") == 2


def test_another_model_is_refused_until_the_gallery_is_migrated(gallery_address, tmp_path):
    with opened(gallery_address) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
        gallery.add(sighting("b", 2, "west", 10))
    with pytest.raises(InputError, match="reid migrate"), opened(gallery_address, "paint"):
        pass
    with closing(open_store(gallery_address)) as store:
        assert migrate(store, "paint", PaintEmbedder(), tmp_path / "backup", lambda: None)
    for address, model, length in ((gallery_address, "paint", 128), (tmp_path / "backup", "model", 64)):
        with opened(address, model) as gallery:
            entries = gallery.matcher.entries.values()
            assert [(entry.identity, len(entry.appearance)) for entry in entries] == [
                (1, length),
                (2, length),
            ]


def test_a_newer_format_is_refused(tmp_path):
    with closing(open_store(tmp_path / "g")) as store:
        take_lease(store)
        store.write({tables.HEAD: b'{"format": 99}'})
    with pytest.raises(StoreError, match="format 99"), opened(tmp_path / "g"):
        pass


def test_a_file_that_is_no_gallery_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("not a database, and longer than its header would be" * 9)
    before = (tmp_path / "notes").read_bytes()
    with pytest.raises(StoreError, match="notes"):
        open_store(tmp_path / "notes")
    assert (tmp_path / "notes").read_bytes() == before


def test_a_live_gallery_waits_for_redis_to_return(redis_server):
    with opened(redis_server.url, patience=threading.Event()) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
        redis_server.stop()
        threading.Timer(1, redis_server.start).start()
        assert len(gallery.add(sighting("b", 1, "east", 10))) == 1
    with opened(redis_server.url) as gallery:
        assert list(gallery.matcher.entries) == ["a", "b"]


def test_redis_errors_name_the_fix_and_not_the_password(redis_server):
    with pytest.raises(StoreError, match="password") as caught:
        open_store(redis_server.url.replace(redis_server.password, "hunter2"))
    assert "hunter2" not in str(caught.value)
    with redis.Redis.from_url(redis_server.url) as client:
        client.config_set("maxmemory", "50mb", "maxmemory-policy", "allkeys-lru")
    with pytest.raises(StoreError, match="noeviction"):
        open_store(redis_server.url)


def test_redis_works_over_tls_with_its_password_in_the_environment(tmp_path, monkeypatch):
    (public, key), port, server = certificate(tmp_path), free_port(), RedisServer(tmp_path / "redis")
    server.options = (
        f"--tls-port {port} --tls-cert-file {public} --tls-key-file {key} --tls-auth-clients no".split()
    )
    monkeypatch.setenv("REID_REDIS_PASSWORD", server.password)
    with server:
        with opened(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={public}") as gallery:
            gallery.add(sighting("a", 1, "west", 0))
            assert len(list(stored_sightings(gallery.store))) == 1
        with pytest.raises(StoreError, match="certificate"):
            open_store(f"rediss://127.0.0.1:{port}/0")


@pytest.mark.parametrize("journal", [10_000, 2])
def test_a_reader_follows_the_writer(gallery_address, monkeypatch, journal):
    monkeypatch.setattr(writing, "_JOURNAL_LENGTH", journal)
    with opened(gallery_address, retention=3600) as gallery, closing(open_store(gallery_address)) as store:
        reader = Holdings(store)
        gallery.add(sighting("old", 9, "west", 0))
        gallery.add(sighting("a", 1, "west", 10))
        gallery.add(sighting("b", 1, "east", 20, final=False))
        reader.catch_up()
        assert [entry.id for entry in reader.sightings_of(2)] == ["a", "b"]
        gallery.add(sighting("b", 2, "east", 20, revision=2))
        gallery.add(sighting("c", 3, "east", 30))
        gallery.filings["old"].stored_at = 0
        expire(gallery)
        reader.catch_up()
        held = {each: [e.id for e in reader.sightings_of(each)] for each in reader.matcher.roster.identities}
        assert held == {2: ["a"], 3: ["b"], 4: ["c"]}


def test_a_backup_of_a_running_gallery_restores_into_either_store(gallery_address, tmp_path, monkeypatch):
    with opened(tmp_path / "running") as gallery, closing(open_store(tmp_path / "running")) as source:
        gallery.add(sighting("m", 1, "west", 0))
        arrivals, page = [sighting("z", 2, "west", 30), sighting("a", 1, "east", 10)], source.page

        def page_while_writing(table, *rest):
            if table in (tables.PICTURES, tables.VERDICTS) and arrivals:
                gallery.add(arrivals.pop())
            return page(table, *rest)

        monkeypatch.setattr(source, "page", page_while_writing)
        with closing(open_store(gallery_address)) as target:
            copy_gallery(source, target)
            for table in tables.LASTING:
                assert list(rows(target, table)) == list(rows(source, table))
            with pytest.raises(InputError, match="already"):
                copy_gallery(source, target)
    with opened(gallery_address) as restored:
        assert {key: entry.identity for key, entry in restored.matcher.entries.items()} == {
            "m": 1,
            "a": 1,
            "z": 2,
        }


def test_a_revision_that_is_written_during_a_read_is_read_whole(gallery_address, monkeypatch):
    with opened(gallery_address) as gallery:
        gallery.add(sighting("a", 1, "west", 0, shots=4, final=False))
        get, revisions = gallery.store.get, [sighting("a", 1, "west", 0, shots=5, revision=2)]

        def get_and_revise(table, keys):
            found = get(table, keys)
            if revisions:
                gallery.add(revisions.pop())
            return found

        monkeypatch.setattr(gallery.store, "get", get_and_revise)
        read = whole_sighting(gallery.store, "a")
    assert len(read.shots) == len(read.vectors) == len(read.pictures) == 5
