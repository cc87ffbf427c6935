"""Random sightings, edits, undos, erasures, expiry and restarts, checked against a list of decisions."""

import random
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count

import pytest

from pipeline.gallery import codec, tables
from pipeline.gallery.decisions import Conflict
from pipeline.gallery.names import read_names
from pipeline.gallery.reading import existing_head
from pipeline.gallery.removal import expire
from pipeline.gallery.store import Span, rows
from pipeline.service.views import decisions_page, people_page
from stages.errors import InputError
from stages.matching.tracklet import NO_CAMERA
from stages.vectors import unit
from tests.support.runs import edit, on_disk, opened, pass_time, people, shown_events, stored
from tests.support.sightings import person_vector, sighting

RETENTION = 3600


@dataclass
class Expected:
    """What one decision promises, by sightings' ids."""

    together: list = field(default_factory=list)
    apart: list = field(default_factory=list)
    verdict: tuple | None = None


class Story:
    def __init__(self, address, folder, seed, monkeypatch):
        self.address, self.folder, self.rng, self.monkeypatch = (
            address,
            folder,
            random.Random(seed),
            monkeypatch,
        )
        self.stack, self.numbers, self.open_tracks = ExitStack(), count(), {}
        self.decisions, self.traces, self.names, self.done = {}, {}, set(), set()
        self.restart()

    def restart(self):
        self.stack.close()
        self.gallery = self.stack.enter_context(opened(self.address, retention=RETENTION))

    def see(self):
        if self.open_tracks and self.rng.random() < 0.4:
            key, (*facts, revision) = self.open_tracks.popitem()
        else:
            # Pairs of look-alikes give the matcher reason to disagree with the operator.
            number, person = next(self.numbers), self.rng.randrange(6)
            look = unit(person_vector(person // 2) + 0.5 * person_vector(50 + person))
            key, facts, revision = f"s{number}", [look, self.rng.choice(["west", "east"]), 15 * number], 0
        track = sighting(key, *facts, revision=revision + 1, final=self.rng.random() < 0.7, noise=0.3)
        self.open_tracks |= {} if track.final else {key: (*facts, track.revision)}
        self.note(track)
        self.gallery.add(track)

    def note(self, track):
        parts = [vector.tobytes()[:24] for vector in (*track.vectors, track.appearance)]
        self.traces.setdefault(track.id, []).extend([*parts, track.pictures[0][-60:-30]])

    def person(self):
        return self.rng.choice([each for each in people(self.gallery) if each] or [1])

    def decide(self, expected, action, **arguments):
        before = stored(self.gallery)
        try:
            answer = edit(self.gallery, action, **arguments)
        except Conflict:
            assert stored(self.gallery) == before
            self.done.add("conflict")
            answer = edit(self.gallery, action, overrule=True, **arguments)
        self.decisions.setdefault(answer["decision"], expected)

    def merge(self):
        first, second, everyone = self.person(), self.person(), people(self.gallery)
        pair = [everyone[each][-1] for each in (first, second) if each in everyone]
        self.decide(Expected(together=[pair]), "merge", identity=first, absorbed=second)

    def split(self):
        own = people(self.gallery).get(identity := self.person(), [])
        leaving = [key for key in own if self.rng.random() < 0.4]
        apart = [(leaving[-1], key) for key in own if key not in leaving] if leaving else []
        self.decide(Expected(apart=apart), "split", identity=identity, sightings=leaving)

    def judge(self):
        if alerts := shown_events(self.gallery, types=["handoff", "watchlist"]):
            alert, same = self.rng.choice(alerts), self.rng.random() < 0.5
            pair = [[alert[side]["sighting"] for side in ("from", "to")]]
            verdict = alert["id"], "confirmed" if same else "rejected"
            expected = Expected(pair if same else [], [] if same else pair, verdict)
            self.decide(expected, "judge", event=alert["id"], same=same)

    def new_name(self):
        self.names.add(name := f"Name-{next(self.numbers)}-of-someone")
        return {"name": name, "reason": "a test", "seconds": self.rng.choice([2000, 20000])}

    def name(self):
        self.decide(Expected(), "name", identity=self.person(), **self.new_name())

    def unname(self):
        edit(self.gallery, "name", identity=self.person(), name="", reason="", seconds=None)

    def enrol(self):
        photo = sighting(f"photo{next(self.numbers)}", self.rng.randrange(3), NO_CAMERA, 0, timed=False)
        self.note(photo)
        self.decide(Expected(), "enroll", content=codec.pack_sighting(photo), **self.new_name())

    def undo(self):
        edit(self.gallery, "undo", decision=self.rng.choice(list(self.decisions)[-4:] or [1]))

    def erase(self):
        if self.rng.random() < 0.5:
            edit(self.gallery, "erase", identity=self.person(), sightings=[])
        else:
            edit(
                self.gallery,
                "erase",
                identity=None,
                sightings=[self.rng.choice([*stored(self.gallery), "none"])],
            )

    def wait(self):
        pass_time(self.monkeypatch, RETENTION / 3)
        kept = {
            serial: identity
            for identity, name in read_names(self.gallery.store).items()
            for serial in name.kept
        }
        named = {
            key for key, row in stored(self.gallery).items() if kept.get(row["serial"], 0) == row["identity"]
        }
        before = stored(self.gallery)
        expire(self.gallery)
        names = read_names(self.gallery.store)
        assert {key for key in named if before[key]["identity"] in names} <= stored(self.gallery).keys()

    def step(self):
        weights = {"see": 30, "judge": 8, "undo": 7, "merge": 3, "split": 4, "name": 3, "restart": 2}
        weights |= {"erase": 2, "wait": 1, "unname": 1, "enrol": 1}
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        with suppress(InputError):
            getattr(self, action)()
            self.done.add(action)

    def check_decisions(self):
        rows, log = stored(self.gallery), decisions_page(self.gallery.store, 999)
        verdicts = {each["id"]: each.get("verdict") for each in shown_events(self.gallery)}
        overruled = {number for each in log if each["state"] != "undone" for number in each["overruled"]}
        assert overruled == {each["decision"] for each in log if each["state"] == "overruled"}
        standing = [self.decisions[each["decision"]] for each in log if each["state"] == "standing"]
        for expected in standing:
            for pairs, same in ((expected.together, True), (expected.apart, False)):
                for pair in (each for each in pairs if set(each) <= rows.keys()):
                    assert (len({rows[key]["identity"] or key for key in pair}) == 1) == same
        given = dict(each.verdict for each in standing if each.verdict)
        assert verdicts == {key: given.get(key) for key in verdicts}

    def check_counts(self):
        store, everyone = self.gallery.store, {key: own for key, own in people(self.gallery).items() if key}
        listed = {
            each["identity"]: each["sighting_count"] + len(each["photos"])
            for each in people_page(store, 0, 999)["identities"]
        }
        assert listed == {identity: len(own) for identity, own in everyone.items()}
        head = existing_head(store)
        assert (head.people, head.sightings) == (len(everyone), store.count(Span(tables.CROPS)))
        assert {int(key) for key, _ in rows(store, tables.MEAN_APPEARANCES)} <= everyone.keys()

    def check_bytes(self):
        store = self.gallery.store
        store.scrub()
        held = stored(self.gallery)
        assert not on_disk(
            self.folder, *(p for key, own in self.traces.items() if key not in held for p in own)
        )
        # A name's earlier forms are kept for undoing, as long as it lasts.
        numbers = {number for name in read_names(store).values() for number in name.decisions}
        lasting = b"".join(value for key, value in rows(store, tables.DECISIONS) if int(key) in numbers)
        lasting += b"".join(value for _, value in rows(store, tables.NAMES))
        found = on_disk(self.folder, *(name.encode() for name in self.names))
        assert not [name for name in found if name not in lasting]


@pytest.mark.parametrize("seed", range(3))
def test_no_decision_is_lost_and_no_erased_byte_remains(gallery_address, tmp_path, monkeypatch, seed):
    story = Story(gallery_address, tmp_path, seed, monkeypatch)
    with story.stack:
        for step in range(1, 151):
            story.step()
            story.check_decisions()
            if step % 30 == 0:
                story.check_counts()
                story.check_bytes()
        assert on_disk(tmp_path, *story.traces[next(reversed(stored(story.gallery)))])
    assert story.done >= {"judge", "undo", "split", "erase", "restart"}
