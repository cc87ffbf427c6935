"""Turns sightings, tracklets and trails into bytes, and back."""

import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from pipeline.gallery.store import Table
from pipeline.gallery.tables import APPEARANCES, PATHS, WALKS
from stages.gait import DEFAULT_METHOD, Gait
from stages.matching.tracklet import GaitFeature, Progress, Tracklet
from stages.records import NO_PATH, Shot, Sighting, Trail

_OF_SIGHTING = "id", "revision", "camera", "start", "end", "final", "timed"
_OF_TRACKLET = (
    *(*_OF_SIGHTING, "serial", "still", "weight", "scatter", "open", "company"),
    *("identity", "came_from", "handed_to", "flagged"),
)
_SETS, _LINKS = ("beside", "pins"), ("must_link", "cannot_link")
_GAIT_METHOD = DEFAULT_METHOD.fingerprint
ARRAY_TABLES = APPEARANCES, WALKS, PATHS


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=np.generic.item).encode()


def bundle(parts: Mapping[str, bytes]) -> bytes:
    return safetensors.save({name: np.frombuffer(part, np.uint8) for name, part in parts.items()})


def unbundle(content: bytes) -> dict[str, bytes]:
    return {name: part.tobytes() for name, part in safetensors.load(content).items()}


def pack_vector(vector: np.ndarray) -> bytes:
    return vector.astype("<f4").tobytes()


def unpack_vector(content: bytes) -> np.ndarray:
    return np.frombuffer(content, "<f4")


def _as_text(vector: np.ndarray) -> str:
    return base64.b64encode(pack_vector(vector)).decode()


def _from_text(text: str) -> np.ndarray:
    return unpack_vector(base64.b64decode(text))


def unpack_path(content: bytes | None) -> np.ndarray:
    return np.frombuffer(content or b"", "<f8").reshape(-1, 5)


def tracklet_facts(tracklet: Tracklet) -> dict[str, Any]:
    """All but its arrays."""
    facts = {name: getattr(tracklet, name) for name in (*_OF_TRACKLET, "checked", "frame_size")}
    facts |= {name: sorted(getattr(tracklet, name)) for name in (*_SETS, "alongside")}
    facts |= {name: sorted(getattr(tracklet, name).items()) for name in _LINKS}
    facts |= {
        "shot": vars(tracklet.shot),
        "walk": tracklet.walk and (tracklet.walk.view, tracklet.walk.quality, *tracklet.walk.views),
    }
    if tracklet.walk and tracklet.walk.signature is not None:
        facts["signature"] = _as_text(tracklet.walk.signature)
    if then := tracklet.decided_at:
        facts["decided_at"] = then.stage, then.weight, then.seconds, _as_text(then.appearance)
    return facts


def tracklet_arrays(tracklet: Tracklet) -> dict[Table, bytes | None]:
    return {
        APPEARANCES: pack_vector(tracklet.appearance),
        WALKS: pack_vector(tracklet.walk.vector) if tracklet.walk else None,
        PATHS: tracklet.path.astype("<f8").tobytes() or None,
    }


def read_tracklet(facts: dict[str, Any], appearance: Any, walk: bytes | None, path: bytes | None) -> Tracklet:
    fields = {name: facts[name] for name in _OF_TRACKLET}
    fields |= {name: set(facts[name]) for name in _SETS}
    fields |= {name: dict(facts[name]) for name in _LINKS}
    if then := facts.get("decided_at"):
        stage, weight, seconds, vector = then
        fields["decided_at"] = Progress(tuple(stage), weight, seconds, _from_text(vector))
    return Tracklet(
        **fields,
        alongside=frozenset(facts["alongside"]),
        shot=_shot(facts["shot"]),
        checked=tuple(facts["checked"]),
        frame_size=tuple(facts["frame_size"]),
        appearance=unpack_vector(appearance),
        walk=_walk(unpack_vector(walk), facts) if walk else None,
        path=unpack_path(path),
    )


def _walk(vector: np.ndarray, facts: dict[str, Any]) -> GaitFeature:
    view, quality, *views = facts["walk"]
    signature = _from_text(facts["signature"]) if "signature" in facts else None
    return GaitFeature(vector, view, quality, signature, tuple(views))


def _shot(facts: dict[str, Any]) -> Shot:
    return Shot(**{**facts, "box": tuple(facts["box"])})


def pack_sighting(sighting: Sighting) -> bytes:
    facts = {name: getattr(sighting, name) for name in (*_OF_SIGHTING, "frame_size", "still")}
    facts |= {"shots": [vars(shot) for shot in sighting.shots], "alongside": sorted(sighting.alongside)}
    features = {"appearance": sighting.vectors, "path": np.ascontiguousarray(sighting.path)}
    if gait := sighting.gait:
        facts["gait"] = {
            "method": _GAIT_METHOD,
            "view": gait.view,
            "quality": gait.quality,
            "cycles": gait.cycles,
            "views": gait.views,
        }
        features |= {"gait": gait.vector, "energy": np.ascontiguousarray(gait.energy)}
        features |= {} if gait.signature is None else {"signature": gait.signature}
    pictures = bundle({str(index): jpeg for index, jpeg in enumerate(sighting.pictures)})
    return bundle({"sightings": as_json(facts), "features": safetensors.save(features), "pictures": pictures})


def unpack_sighting(content: bytes) -> Sighting:
    parts = unbundle(content)
    facts, arrays, gait = json.loads(parts["sightings"]), safetensors.load(parts["features"]), None
    # Walks described by another method cannot be compared with today's.
    if (walk := facts.get("gait")) and walk["method"] == _GAIT_METHOD:
        gait = Gait(
            arrays["gait"],
            arrays["energy"],
            walk["view"],
            walk["quality"],
            walk["cycles"],
            arrays.get("signature"),
            tuple(walk.get("views", ())),
        )
    pictures = unbundle(parts["pictures"])
    return Sighting(
        **{name: facts[name] for name in _OF_SIGHTING},
        shots=tuple(map(_shot, facts["shots"])),
        vectors=arrays["appearance"],
        pictures=tuple(pictures[str(index)] for index in range(len(pictures))),
        gait=gait,
        alongside=frozenset(facts["alongside"]),
        frame_size=tuple(facts["frame_size"]),
        path=arrays.get("path", NO_PATH),
        still=facts.get("still", False),
    )


def pack_crops(sighting: Sighting) -> bytes:
    """A sighting without the arrays that its tracklet has."""
    gait = sighting.gait and replace(sighting.gait, vector=sighting.gait.vector[:0])
    return pack_sighting(replace(sighting, gait=gait, path=NO_PATH))


def with_crops(tracklet: Tracklet, crops: bytes) -> Sighting:
    sighting = unpack_sighting(crops)
    gait = replace(sighting.gait, vector=tracklet.walk.vector) if sighting.gait and tracklet.walk else None
    return replace(sighting, gait=gait, path=tracklet.path)


def pack_trail(trail: Trail) -> bytes:
    return safetensors.save({"frames": trail.frames, "boxes": trail.boxes, "times": trail.times})


def unpack_trail(sighting_id: str, content: bytes) -> Trail:
    return Trail(sighting_id, **safetensors.load(content))
