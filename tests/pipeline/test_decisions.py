"""An operator's word lasts, and the watchlist alerts whatever the gallery knows."""

import pytest

from pipeline.gallery import codec
from pipeline.service import views
from stages.matching.tracklet import NO_CAMERA
from stages.vectors import unit
from tests.support.runs import edit, identity_of, name_of, opened
from tests.support.sightings import person_vector, sighting


def visit(number, person=1, **facts):
    """A person looks a little different on each visit."""
    look = person_vector(person) if isinstance(person, int) else person
    look = unit(look + 0.4 * person_vector(1000 + number))
    return sighting(f"v{number}", look, ("west", "east")[number % 2], 30 * number, **facts)


def fill(gallery):
    for person in range(10, 18):
        gallery.add(
            sighting(f"p{person}", person, "west", -100, alongside=[f"p{n}" for n in range(10, person)])
        )


def enrol(gallery, person):
    photo = sighting("photo", person, NO_CAMERA, 0, shots=1, timed=False)
    return edit(
        gallery, "enroll", content=codec.pack_sighting(photo), name="Ann", reason="a test", seconds=99
    )


def watched(gallery, visits):
    return [e["to"]["sighting"] for each in visits for e in gallery.add(each) if e["type"] == "watchlist"]


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("earlier", [0, 15, 30, 60])
def test_the_watchlist_alerts_on_every_visit_of_someone_already_known(tmp_path, earlier, joined):
    with opened(tmp_path) as gallery:
        fill(gallery)
        watched(gallery, map(visit, range(earlier)))
        answer = enrol(gallery, 1)
        if joined and earlier:
            edit(gallery, "merge", identity=answer["identity"], absorbed=identity_of(gallery, "v0"))
        assert watched(gallery, map(visit, range(100, 124))) == [f"v{n}" for n in range(100, 124)]
        assert watched(gallery, (visit(n, person=n - 190) for n in range(200, 212))) == []
        assert views.person_view(gallery.store, answer["identity"])["cameras"] == ["east", "west"]


def test_the_watchlist_alerts_on_someone_who_has_another_name(tmp_path):
    with opened(tmp_path) as gallery:
        fill(gallery)
        watched(gallery, map(visit, range(30)))
        known = identity_of(gallery, "v0")
        edit(gallery, "name", identity=known, name="Courier", reason="", seconds=99)
        enrol(gallery, 1)
        assert len(watched(gallery, map(visit, range(100, 110)))) == 10
        assert name_of(gallery, identity_of(gallery, "v0")) == "Courier"


@pytest.mark.parametrize("leaving", ["v0", "v1"])
def test_look_alikes_whom_an_operator_parted_stay_apart(tmp_path, leaving):
    twins = person_vector(1), unit(person_vector(1) + 0.4 * person_vector(2))
    with opened(tmp_path) as gallery:
        fill(gallery)
        watched(gallery, (visit(n, twins[n]) for n in range(2)))
        edit(gallery, "split", identity=identity_of(gallery, "v0"), sightings=[leaving])
    with opened(tmp_path) as gallery:
        for number in range(2, 100):
            gallery.add(visit(number, twins[number % 2]))
            assert identity_of(gallery, "v0") != identity_of(gallery, "v1")
        gallery.review(0)
        assert identity_of(gallery, "v0") != identity_of(gallery, "v1")


def test_someone_named_while_in_view_keeps_the_name_and_is_still_announced(tmp_path):
    with opened(tmp_path) as gallery:
        fill(gallery)
        gallery.add(sighting("earlier", 1, "west", 0))
        gallery.add(sighting("now", 2, "east", 10, final=False))
        edit(gallery, "name", identity=identity_of(gallery, "now"), name="Ann", reason="", seconds=99)
        raised = gallery.add(sighting("now", 1, "east", 10, 5, revision=2))
        assert name_of(gallery, identity_of(gallery, "now")) == "Ann"
        assert [(event["type"], event["name"]) for event in raised] == [("merge", "Ann"), ("handoff", "Ann")]


def test_a_replays_last_pass_is_stored_and_told(tmp_path):
    with opened(tmp_path) as gallery:
        fill(gallery)
        watched(gallery, map(visit, range(4)))
        right, wrong = identity_of(gallery, "v0"), identity_of(gallery, "p10")
        with gallery.transaction() as transaction:
            transaction.pool.assign(transaction.pool.get("v0"), wrong)
        (event,) = gallery.review(0)
        assert [event[key] for key in ("type", "previous", "identity")] == ["reassign", wrong, right]
        assert identity_of(gallery, "v0") == right and gallery.review() == []
