"""Operators' decisions can be undone, contradict each other only when asked to, and set alerts' states."""

import time
from dataclasses import replace

import pytest

from pipeline.gallery import codec
from pipeline.gallery.decisions import Conflict
from pipeline.gallery.names import read_name, read_names
from pipeline.gallery.removal import expire
from pipeline.service.views import decisions_page
from stages.errors import InputError
from stages.matching.tracklet import NO_CAMERA
from tests.support.runs import edit, name_of, opened, pass_time, people, shown_events, stored
from tests.support.sightings import person_vector, sighting

VISITS = [f"v{number}" for number in range(7)]


@pytest.fixture
def gallery(gallery_address):
    """One person goes back and forth, and looks a little different from the fifth visit on."""
    with opened(gallery_address, retention=3600) as writer:
        for number, key in enumerate(VISITS):
            look = person_vector(1) + 0.4 * (number > 3) * person_vector(2)
            writer.add(sighting(key, look, ("west", "east")[number % 2], 20 * number, noise=0.2))
        writer.add(sighting("other", 3, "west", 500))
        assert people(writer) == {1: VISITS, 2: ["other"]}
        yield writer


def alerts(gallery):
    return {event["to"]["sighting"]: event for event in shown_events(gallery, types=["handoff"])}


def judge(gallery, arrival, same, **options):
    return edit(gallery, "judge", event=alerts(gallery)[arrival]["id"], same=same, **options)


def name(gallery, identity, text, seconds=None):
    return edit(gallery, "name", identity=identity, name=text, reason="", seconds=seconds)


def state(gallery):
    """All that decisions can change."""
    rows = {key: row | {"events": None} for key, row in stored(gallery).items()}
    names = {key: replace(name, identities=[]) for key, name in read_names(gallery.store).items()}
    return rows, names, alerts(gallery)


def test_rejecting_and_then_confirming_restores_alerts_and_kept_sightings(gallery, monkeypatch):
    name(gallery, 1, "Ann", 86400)
    judge(gallery, "v4", same=False)
    assert people(gallery)[3] == VISITS[4:] and alerts(gallery)["v4"]["withdrawn"]
    edit(gallery, "split", identity=1, sightings=["v2"])
    assert [key for key, alert in alerts(gallery).items() if alert["withdrawn"]] == ["v2", "v3", "v4"]
    edit(gallery, "merge", identity=1, absorbed=4)
    assert judge(gallery, "v4", same=True)["identity"] == 1
    assert not any(alert["withdrawn"] for alert in alerts(gallery).values())
    assert [alert["to"]["sighting"] for alert in shown_events(gallery, verdict="confirmed")] == ["v4"]
    pass_time(monkeypatch, 3601)
    expire(gallery)
    assert people(gallery) == {1: VISITS}


def test_confirming_against_a_rejection_asks_first(gallery):
    edit(gallery, "split", identity=1, sightings=["v5"])
    edit(gallery, "merge", identity=3, absorbed=2)
    rejection = judge(gallery, "v5", same=False)["decision"]
    before = state(gallery)
    with pytest.raises(Conflict, match=f"{rejection}, by test: Rejected") as question:
        judge(gallery, "v6", same=True)
    assert [each["action"] for each in question.value.decisions] == ["split", "reject"]
    with pytest.raises(Conflict):
        edit(gallery, "merge", identity=1, absorbed=3)
    assert state(gallery) == before

    overruling = judge(gallery, "v6", same=True, overrule=True)
    assert overruling["identity"] == 1 and alerts(gallery)["v5"]["verdict"] is None
    edit(gallery, "undo", decision=overruling["decision"])
    assert state(gallery) == before


def test_a_confirmed_pair_is_parted_only_on_request_and_then_is_not_confirmed(gallery):
    judge(gallery, "v4", same=True)
    judge(gallery, "v3", same=False)
    assert {"v3", "v4"} <= set(people(gallery)[3]) and alerts(gallery)["v4"]["verdict"] == "confirmed"
    with pytest.raises(Conflict, match="Confirmed"):
        edit(gallery, "split", identity=3, sightings=["v4"])
    edit(gallery, "split", identity=3, sightings=["v4"], overrule=True)
    assert (alerts(gallery)["v4"]["verdict"], alerts(gallery)["v4"]["withdrawn"]) == (None, True)


def test_saving_a_name_again_keeps_its_expiry(gallery):
    for seconds in (12 * 3600, 365 * 86400):
        name(gallery, 1, "Ann", seconds)
        name(gallery, 1, "Anne")
        assert read_name(gallery.store, 1).expires_at == pytest.approx(time.time() + seconds, abs=60)
    name(gallery, 2, "Bo")
    assert read_name(gallery.store, 2).expires_at == pytest.approx(time.time() + 30 * 86400, abs=60)


def test_every_kind_of_decision_is_undone_exactly(gallery):
    photo = codec.pack_sighting(sighting("photo", 9, NO_CAMERA, 0, shots=1, timed=False))
    steps = [
        lambda: name(gallery, 2, "Bo"),
        lambda: judge(gallery, "v1", same=True),
        lambda: judge(gallery, "v4", same=False),
        lambda: edit(gallery, "merge", identity=3, absorbed=2),
        lambda: name(gallery, 3, "Bob", 60),
        lambda: edit(gallery, "split", identity=3, sightings=["other"]),
        lambda: judge(gallery, "v4", same=True),
        lambda: judge(gallery, "v4", same=False),
        lambda: edit(gallery, "enroll", content=photo, name="Cy", reason="a test", seconds=99),
    ]
    history = [(state(gallery), step()["decision"]) for step in steps]
    with pytest.raises(InputError, match="Undo it first"):
        edit(gallery, "undo", decision=1)
    for before, decision in reversed(history):
        assert state(gallery) != before
        edit(gallery, "undo", decision=decision)
        assert state(gallery) == before
    assert {each["state"] for each in decisions_page(gallery.store, 99)} == {"undone"}
    with pytest.raises(InputError, match="has been undone"):
        edit(gallery, "undo", decision=1)


def test_undoing_a_split_takes_back_whoever_has_joined_since(gallery):
    split = edit(gallery, "split", identity=1, sightings=VISITS[4:])
    name(gallery, 2, "Bo")
    gallery.add(sighting("since", person_vector(1) + 0.5 * person_vector(2), "east", 140, noise=0.1))
    assert people(gallery)[3][-1] == "since"
    edit(gallery, "undo", decision=split["decision"])
    assert people(gallery)[1] == [*VISITS, "since"] and name_of(gallery, 2) == "Bo"
    assert (
        shown_events(gallery, types=["merge"])[-1].items()
        >= {"type": "merge", "identity": 1, "absorbed": 3}.items()
    )
