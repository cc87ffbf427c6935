"""Sightings as the store's rows. Nothing is pickled: rows are JSON or safetensors."""

import json
from dataclasses import asdict

import numpy as np
from safetensors import numpy as safetensors

from stages.gait import DEFAULT_METHOD, Gait
from stages.matching.entry import Entry
from stages.records import Shot, Sighting

SIGHTINGS, FEATURES, PICTURES, ASSIGNMENTS = "sightings", "features", "pictures", "assignments"
EVENTS, ABOUT = "events", "about"
# An operator's answer to an alert, by the alert's id: {"from": sighting id, "to": sighting id, "same": bool}.
VERDICTS = "verdicts"
# How far through the events each receiver of alerts has come.
DELIVERIES = "deliveries"
# The tables whose keys are sighting ids.
SIGHTING_TABLES = SIGHTINGS, FEATURES, PICTURES, ASSIGNMENTS
TABLES = *SIGHTING_TABLES, EVENTS, ABOUT, VERDICTS, DELIVERIES


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def sighting_rows(sighting: Sighting, serial: int, stored_at: float) -> dict[tuple[str, str], bytes]:
    plain = ("revision", "camera", "start", "end", "final", "timed", "frame_size")
    facts = {name: getattr(sighting, name) for name in plain} | {
        "serial": serial,
        "stored_at": stored_at,
        "shots": [asdict(shot) for shot in sighting.shots],
        "alongside": sorted(sighting.alongside),
    }
    features = {"appearance": sighting.vectors}
    if gait := sighting.gait:
        facts["gait"] = {
            "method": DEFAULT_METHOD.fingerprint,
            "view": gait.view,
            "quality": gait.quality,
            "cycles": gait.cycles,
        }
        features |= {"gait": gait.vector, "energy": np.ascontiguousarray(gait.energy)}
    pictures = {str(index): np.frombuffer(jpeg, np.uint8) for index, jpeg in enumerate(sighting.pictures)}
    return {
        (SIGHTINGS, sighting.id): as_json(facts),
        (FEATURES, sighting.id): safetensors.save(features),
        (PICTURES, sighting.id): safetensors.save(pictures),
    }


def read_sighting(key: str, facts: dict, features: bytes, pictures: bytes | None = None) -> Sighting:
    arrays, gait = safetensors.load(features), None
    # Walks described by another method cannot be compared with today's.
    if (walk := facts.get("gait")) and walk["method"] == DEFAULT_METHOD.fingerprint:
        gait = Gait(arrays["gait"], arrays["energy"], walk["view"], walk["quality"], walk["cycles"])
    return Sighting(
        key,
        facts["revision"],
        facts["camera"],
        facts["start"],
        facts["end"],
        facts["final"],
        facts["timed"],
        tuple(
            Shot(shot["time"], shot["frame"], tuple(shot["box"]), shot["quality"]) for shot in facts["shots"]
        ),
        arrays["appearance"],
        read_pictures(pictures) if pictures else (),
        gait,
        frozenset(facts["alongside"]),
        tuple(facts["frame_size"]),
    )


def read_pictures(row: bytes) -> tuple[bytes, ...]:
    arrays = safetensors.load(row)
    return tuple(arrays[str(index)].tobytes() for index in range(len(arrays)))


def assignment_row(entry: Entry, handoff: str | None) -> dict[tuple[str, str], bytes]:
    """`handoff` is the id of the event that announced its arrival."""
    return {
        (ASSIGNMENTS, entry.id): as_json(
            {"identity": entry.identity, "came_from": entry.came_from, "handoff": handoff}
        )
    }
