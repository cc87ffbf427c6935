"""Sightings as the store's rows. Nothing is pickled: rows are JSON or safetensors."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from pipeline.gallery.tables import FEATURES, PICTURES, SIGHTINGS
from stages.gait import DEFAULT_METHOD, Gait
from stages.records import Shot, Sighting

_PLAIN = "id", "revision", "camera", "start", "end", "final", "timed", "frame_size"


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def bundle(parts: Mapping[str, bytes]) -> bytes:
    return safetensors.save({name: np.frombuffer(part, np.uint8) for name, part in parts.items()})


def unbundle(content: bytes) -> dict[str, bytes]:
    return {name: part.tobytes() for name, part in safetensors.load(content).items()}


def sighting_rows(sighting: Sighting, **more_facts: Any) -> dict[str, bytes]:
    """Its row of each table."""
    facts = {name: getattr(sighting, name) for name in _PLAIN} | more_facts
    facts |= {"shots": [vars(shot) for shot in sighting.shots], "alongside": sorted(sighting.alongside)}
    facts |= {"still": sighting.still}
    features = {"appearance": sighting.vectors, "path": np.ascontiguousarray(sighting.path)}
    if gait := sighting.gait:
        facts["gait"] = {
            "method": DEFAULT_METHOD.fingerprint,
            "view": gait.view,
            "quality": gait.quality,
            "cycles": gait.cycles,
        }
        features |= {"gait": gait.vector, "energy": np.ascontiguousarray(gait.energy)}
    return {
        SIGHTINGS: as_json(facts),
        FEATURES: safetensors.save(features),
        PICTURES: bundle({str(index): jpeg for index, jpeg in enumerate(sighting.pictures)}),
    }


def read_sighting(facts: dict[str, Any], features: bytes, pictures: bytes | None = None) -> Sighting:
    arrays, gait = safetensors.load(features), None
    # Walks described by another method cannot be compared with today's.
    if (walk := facts.get("gait")) and walk["method"] == DEFAULT_METHOD.fingerprint:
        gait = Gait(arrays["gait"], arrays["energy"], walk["view"], walk["quality"], walk["cycles"])
    plain: dict[str, Any] = {name: facts[name] for name in _PLAIN}
    plain |= {"frame_size": tuple(facts["frame_size"]), "still": facts.get("still", False)}
    return Sighting(
        **plain,
        shots=tuple(Shot(**shot | {"box": tuple(shot["box"])}) for shot in facts["shots"]),
        vectors=arrays["appearance"],
        pictures=read_pictures(pictures) if pictures else (),
        gait=gait,
        alongside=frozenset(facts["alongside"]),
        path=arrays["path"] if "path" in arrays else _path_of_ends(facts),
    )


def _path_of_ends(facts: dict[str, Any]) -> np.ndarray:
    """Older rows have only the first and the last box."""
    rows = [(facts[time], *box) for time, box in zip(("start", "end"), facts["ends"], strict=False)]
    return np.array(rows, float).reshape(-1, 5)


def read_pictures(row: bytes) -> tuple[bytes, ...]:
    parts = unbundle(row)
    return tuple(parts[str(index)] for index in range(len(parts)))


def pack_sighting(sighting: Sighting) -> bytes:
    """As one value, for its way to the writer."""
    return bundle(sighting_rows(sighting))


def unpack_sighting(content: bytes) -> Sighting:
    parts = unbundle(content)
    return read_sighting(json.loads(parts[SIGHTINGS]), parts[FEATURES], parts[PICTURES])
