"""Recovers what gallery format 1 left only in a run's folder: its place, its counts and its trails."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.gallery import codec, tables
from pipeline.gallery.folders import Folder, Retraction, whereabouts
from pipeline.gallery.opening import REPLAY_GALLERY
from pipeline.gallery.reading import batch_sightings, read_batches
from pipeline.gallery.store import numbered
from pipeline.gallery.transaction import Transaction
from pipeline.messages import Batch
from pipeline.mot import mot_path
from stages.records import Trail


def convert_recording(transaction: Transaction, key: str, facts: dict[str, Any]) -> None:
    start, marks = facts["start"], facts["bookmarks"]
    shown = batch_sightings(transaction.store, key)
    batch = Batch(
        *(key, facts["camera"], facts["footage"], [], facts["content"], start),
        timed=all(each["timed"] for each in shown),
        state="reviewed",
        end=max([start, *(each["end"] for each in shown)]),
        counts={"frames": max((each["shot"]["frame"] for each in shown), default=0)},
        bookmarks=marks,
    )
    transaction.put_json(tables.BATCHES, key, vars(batch))


def recover_folders(transaction: Transaction, outputs: list[str]) -> None:
    """Makes records of the folders that format 1 knew by their paths.

    A replay's own gallery answers for the folder that it lies in, wherever that has been taken.
    """
    file = transaction.store.file
    own = file.parent if file and file.name == REPLAY_GALLERY and (file.parent / ".run").is_file() else None
    # The first of an own gallery's outputs is where it was made.
    paths = [own, *map(Path, outputs[1:])] if own else [*map(Path, outputs)]
    for number, path in enumerate(dict.fromkeys(paths)):
        live, batches = False, {}
        # A folder that is gone or has been changed must not keep the gallery from opening.
        with suppress(OSError, ValueError, KeyError):
            live = (path / ".run").read_text() == "live"
            batches = {} if live else _recover_replay(transaction, path)
        if own and path == own:
            _recover_sources(transaction, Path(outputs[0]))
        folder = Folder(*whereabouts(path, file), None, first=0, live=live, batches=batches)
        transaction.put_json(tables.FOLDERS, f"earlier-{number}", vars(folder))
        transaction.put_json(
            tables.RETRACTIONS, f"earlier-{number}/{numbered(0)}", vars(Retraction(expiry=True))
        )


def _recover_sources(transaction: Transaction, made_in: Path) -> None:
    for key in (batch.key for batch in read_batches(transaction.store)):
        facts = transaction.json(tables.BATCHES, key)
        facts["relative_source"] = os.path.relpath(facts["footage"]["source"], made_in)
        transaction.put_json(tables.BATCHES, key, facts)


def _recover_replay(transaction: Transaction, path: Path) -> dict[str, list[str]]:
    """Gives the batch that each camera's MOT file shows, where that is beyond doubt."""
    facts, shown = json.loads((path / "summary.json").read_bytes()), {}
    for camera, told in facts["cameras"].items():
        start = told.get("start") and datetime.fromisoformat(told["start"]).timestamp()
        fitting = [
            each
            for each in read_batches(transaction.store, camera)
            if abs(each.start - (start or each.start)) < 1
        ]
        if len(fitting) == 1 and mot_path(path, camera).is_file():
            counts = {name: count for name, count in (told | told["skipped"]).items() if type(count) is int}
            end = fitting[0].start + (told["frames"] - 1) / told["fps"]
            batch = replace(fitting[0], counts=counts, end=end, view=told["view"], timed=bool(start))
            _recover_trails(transaction, batch, mot_path(path, camera))
            if facts["interrupted"]:
                batch = replace(batch, state="playing", counts={}, bookmarks=[])
            transaction.put_json(tables.BATCHES, batch.key, vars(batch))
            shown[camera] = [batch.key]
    return shown


def _recover_trails(transaction: Transaction, batch: Batch, mot_file: Path) -> None:
    """The file has the numbers of its day, so each sighting's rows are found by one of its boxes."""
    if not mot_file.stat().st_size:
        return
    table = np.loadtxt(mot_file, delimiter=",", usecols=range(6), ndmin=2)
    frames, people, boxes = (
        table[:, 0].copy(),
        table[:, 1],
        np.c_[table[:, 2:4], table[:, 2:4] + table[:, 4:]],
    )
    for facts in batch_sightings(transaction.store, batch.key):
        shot = facts["shot"]
        first, last = (
            round(shot["frame"] + (facts[end] - shot["time"]) * batch.fps) for end in ("start", "end")
        )
        rows = np.arange(*np.searchsorted(frames, (first, last + 1)))
        if facts["identity"] and len(at_shot := rows[frames[rows] == shot["frame"]]):
            person = people[at_shot[np.abs(boxes[at_shot] - shot["box"]).sum(axis=1).argmin()]]
            own = rows[people[rows] == person]
            trail = Trail(facts["id"], frames[own].astype(np.int32), boxes[own].astype(np.float32))
            transaction.put(tables.TRAILS, numbered(facts["serial"]), codec.pack_trail(trail))
