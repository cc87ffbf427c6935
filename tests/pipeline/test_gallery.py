import random
import time
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest
import redis

from pipeline.gallery import opening, tables, transaction, vectors, writer
from pipeline.gallery.backup import copy_gallery
from pipeline.gallery.opening import open_store, take_lease
from pipeline.gallery.reading import every_sighting, existing_head, facts_of, logged_events, whole_sighting
from pipeline.gallery.reembedding import migrate
from pipeline.gallery.removal import expire
from pipeline.gallery.store import Span, StoreAway, StoreError, Table, keys, numbered, rows, under
from pipeline.service import views
from pipeline.service.gallery_service import GalleryService
from pipeline.service.searching import Query, run_search
from pipeline.service.sighting_filters import Filters
from stages.errors import InputError
from stages.gait import Gait
from tests.support.painted import PaintEmbedder
from tests.support.runs import edit, identity_of, opened, people, stored
from tests.support.servers import RedisServer, certificate, free_port
from tests.support.sightings import person_vector, sighting, straight_path


@pytest.mark.parametrize("table", [Table("a"), Table("a", shared=True), Table("a", numbered=True)])
def test_a_store_keeps_bytes_in_key_order(gallery_address, table):
    names = [numbered(number) + "é'\"" * (not table.numbered) for number in range(1200)]
    with closing(open_store(gallery_address)) as store:
        assert list(rows(store, table)) == []
        take_lease(store)
        store.write({(table, key): key.encode() + b"\0\xff" for key in reversed(names)})
        store.write(
            {(table, names[3]): None, (table, numbered(5000)): None, (Table("b", shared=True), "x"): b"y"}
        )
        assert list(rows(store, table)) == [
            (key, key.encode() + b"\0\xff") for key in names if key != names[3]
        ]
        assert keys(store, Span(table, high=names[5], backwards=True), 9, 1) == [names[n] for n in (2, 1, 0)]
        assert store.get(table, names[2:4]) == [names[2].encode() + b"\0\xff", None]


def test_a_store_keeps_its_indexes_in_step(gallery_address):
    table = Table("a", {"colour": lambda row: row and [row]})
    with closing(open_store(gallery_address)) as store:
        store.post(
            {
                (table, "1"): b'"red"',
                (table, "2"): b'"red"',
                (table, "3"): b'"reddish"',
                (table, "4"): b'"red"',
            }
        )
        store.post(
            {
                (table, "1"): '"grün"'.encode(),
                (table, "2"): None,
                (table, "4"): b"null",
                (table, "5"): b'"red"',
            }
        )
        assert keys(store, Span(table, "colour"), 9) == ["1", "5", "3"]
        assert [store.count(under(table, "colour", each)) for each in ("red", "grün", "blue")] == [1, 1, 0]


def test_no_fragment_of_a_deleted_row_stays_in_an_embedded_gallery(tmp_path):
    """Rows of many sizes make SQLite rebuild its pages, and `secure_delete` does not clean up after that."""
    rng, held, deleted = random.Random(0), {}, []
    with closing(open_store(tmp_path / "g")) as store:
        for step in range(150):
            near = (max(0, 40 * step - rng.randrange(200)) for _ in range(60))
            changes = {key: rng.randbytes(8) * rng.randrange(5, 120) for key in near}
            changes |= dict.fromkeys(rng.sample(list(held), len(held) // 40))
            deleted += [held.pop(key)[:16] for key in changes if key in held]
            held |= {key: value for key, value in changes.items() if value}
            store.post({(tables.PATHS, numbered(key)): value for key, value in changes.items()})
        store.scrub()
    content = (tmp_path / "g").read_bytes().replace(bytes(64), b"")
    assert len(deleted) > 5000 and not [each for each in deleted if each in content]
    assert any(value[:16] in content for value in held.values())


def test_there_is_one_writer_at_a_time(gallery_address, monkeypatch):
    monkeypatch.setattr(opening, "LEASE_SECONDS", 0)
    with closing(open_store(gallery_address)) as second:
        with opened(gallery_address):
            with pytest.raises(StoreError, match="Another process"):
                take_lease(second)
            with pytest.raises(StoreError, match="lease"):
                second.write({(tables.CAMERAS, "b"): b"c"})
        take_lease(second)
        second.write({(tables.CAMERAS, "b"): b"c"})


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
        assert identity_of(gallery, "d") == 3
    with closing(open_store(gallery_address)) as store:
        kept = next(every_sighting(store))[0]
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
        assert gallery.head.people == 1
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    with opened(gallery_address) as gallery, closing(open_store(gallery_address)) as store:
        expire(gallery)
        assert not [
            row
            for table in (*tables.OF_SIGHTINGS, tables.EVENTS, tables.PEOPLE, tables.MEAN_APPEARANCES)
            for row in rows(store, table)
        ]
        assert gallery.add(sighting("c", 1, "west", 20)) == []
        assert identity_of(gallery, "c") == 2


def test_another_model_is_refused_until_the_gallery_is_migrated(gallery_address, tmp_path):
    with opened(gallery_address) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
        gallery.add(sighting("b", 2, "west", 10))
        gallery.store.write({tables.CALIBRATION: b"for the old model"})
    with pytest.raises(InputError, match="reid migrate"), opened(gallery_address, "paint"):
        pass
    with closing(open_store(gallery_address)) as store:
        assert "Run `reid calibrate`" in migrate(store, "paint", PaintEmbedder(), tmp_path / "backup", bool)
    for address, model, length in ((gallery_address, "paint", 128), (tmp_path / "backup", "model", 64)):
        with opened(address, model) as gallery, gallery.transaction() as step:
            assert [(each.identity, len(each.appearance)) for each in step.pool.load([0, 1])] == [
                (1, length),
                (2, length),
            ]
            assert sorted(step.pool.nearest("people", np.ones(length, np.float32), 9)) == [1, 2]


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
            assert len(stored(gallery)) == 1
        with pytest.raises(StoreError, match="certificate"):
            open_store(f"rediss://127.0.0.1:{port}/0")


def test_a_backup_of_a_running_gallery_restores_into_either_store(gallery_address, tmp_path, monkeypatch):
    with opened(tmp_path / "running") as gallery, closing(open_store(tmp_path / "running")) as source:
        gallery.add(sighting("m", 1, "west", 0))
        arrivals, page = [sighting("z", 2, "west", 30), sighting("a", 1, "east", 10)], source.positions

        def page_while_writing(span, *rest):
            if span.table in (tables.CROPS, tables.DECISIONS) and arrivals:
                gallery.add(arrivals.pop())
            return page(span, *rest)

        monkeypatch.setattr(source, "positions", page_while_writing)
        with closing(open_store(gallery_address)) as target:
            copy_gallery(source, target)
            for table in tables.LASTING:
                assert list(rows(target, table)) == list(rows(source, table))
            with pytest.raises(InputError, match="already"):
                copy_gallery(source, target)
    with opened(gallery_address) as restored:
        assert people(restored) == {1: ["m", "a"], 2: ["z"]}


def test_a_reader_sees_one_revision_whole_while_the_writer_goes_on(gallery_address):
    revisions = [sighting("a", 1, "west", 0, shots=10, revision=n, final=False) for n in range(1, 8)]
    with opened(gallery_address) as gallery, closing(open_store(gallery_address)) as store:
        gallery.add(revisions[0])
        coming = revisions[:0:-1]

        def read(snapshot):
            revision = stored_revision(snapshot)
            if coming:
                gallery.add(coming.pop())
            return revision, whole_sighting(snapshot, "a")

        revision, found = store.read(read)
    assert found.revision == revision and np.array_equal(found.vectors, revisions[revision - 1].vectors)


def stored_revision(snapshot):
    return facts_of(snapshot, "a")["revision"]


def test_a_replays_writer_may_stop_at_any_step_and_give_the_same_events(tmp_path):
    def track(number, revision):
        look = person_vector(number % 5) + 0.6 * person_vector(100 + number)
        facts = {
            "shots": 2 * revision,
            "revision": revision,
            "final": revision == 3,
            "alongside": [str(number - 1)],
        }
        return sighting(str(number), look, ("west", "east")[number // 3 % 2], 2 * number, revision, **facts)

    revisions = [
        track(step - late, late + 1) for step in range(42) for late in range(3) if 0 <= step - late < 40
    ]
    with opened(tmp_path / "unbroken", replaying=True) as gallery:
        unbroken = [gallery.add(each) for each in revisions]
    for revision, expected in zip(revisions, unbroken, strict=True):
        with opened(tmp_path / "broken", replaying=True) as gallery:
            assert gallery.add(revision) == expected
    assert sum(map(len, unbroken)) > 10


def test_memory_keeps_nothing_of_a_commit_that_failed(gallery_address, monkeypatch):
    with opened(gallery_address) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
        with monkeypatch.context() as patch, pytest.raises(StoreAway):
            patch.setattr(gallery.store, "write", Mock(side_effect=StoreAway))
            gallery.add(sighting("b", 1, "east", 10))
        assert (gallery.head.sightings, gallery.head.events) == (1, 0)
        (event,) = gallery.add(sighting("b", 1, "east", 10))
        assert event["type"] == "handoff" and people(gallery) == {1: ["a", "b"]}


def test_reading_writes_nothing_even_after_the_retention(gallery_address, monkeypatch):
    with opened(gallery_address, retention=60) as gallery:
        gallery.add(sighting("a", 1, "west", 0))
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    with closing(GalleryService(gallery_address)) as service:
        head = existing_head(service.store)
        assert service.read(lambda snapshot: views.people_page(snapshot, 0, 9))["total"] == 1
        assert existing_head(service.store) == head
        service.keep_retention()
        assert stored(service) == {}


def test_a_large_gallery_is_matched_and_searched_by_codes_and_reads_little(gallery_address, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", dict.fromkeys(vectors.EXACT_UP_TO, 20))
    monkeypatch.setattr(transaction, "JOURNAL_LENGTH", 5)
    monkeypatch.setattr(writer, "MOST_IN_MEMORY", 30)
    with opened(gallery_address) as gallery:
        for person in range(70):
            gallery.add(sighting(f"p{person}", person, "west", 100 * person, noise=0.2))
        assert all(list(rows(gallery.store, tables.VECTORS[name][1])) for name in ("people", "sightings"))
        edit(gallery, "erase", identity=4, sightings=[])
        raised = [
            gallery.add(sighting(f"again{n}", n, "east", 9000 + 100 * n, noise=0.2)) for n in (2, 3, 66)
        ]
        assert [[event["identity"] for event in each] for each in raised] == [[3], [], [67]]
        assert gallery.store.count(Span(tables.JOURNAL)) == 5
    with closing(GalleryService(gallery_address)) as service:
        for filters in (
            {},
            {"cameras": ["west"]},
            {"since": "1970-01-01T01:00Z", "until": "1970-01-01T02:00Z"},
        ):
            best = run_search(service, "test", Query(sighting="again66", filters=Filters(**filters)))[
                "results"
            ][0]
            assert best["confident"] and best["sightings"][0]["sighting"] == "p66"
        asked = Mock(wraps=service.store.get)
        monkeypatch.setattr(service.store, "get", asked)
        assert views.people_page(service.store, 0, 1)["identities"][0]["sighting_count"] == 2
        assert sum(len(call.args[1]) for call in asked.call_args_list) < 6


def test_a_regulars_summary_covers_all_of_their_sightings(gallery_address):
    with opened(gallery_address) as gallery:
        for visit in range(20):
            gallery.add(sighting(f"v{visit}", 1, "north" if visit == 1 else "west", 600 * visit, noise=0.2))
        page = views.person_page(gallery.store, 1, 18, 5)
    assert (page["sighting_count"], page["cameras"]) == (20, ["north", "west"])
    assert (page["first_seen"][11:19], page["last_seen"][11:19]) == ("00:00:00", "03:10:03")
    assert [each["sighting"] for each in page["sightings"]] == ["v1", "v0"]
