"""Builds the matcher's model of a site from a gallery, and stores what the model was learned from."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from pipeline.gallery import codec, tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.store import Snapshot, row
from stages.matching.calibration import Calibration
from stages.matching.evidence import SiteModel, SiteSample
from stages.matching.ground import Floor
from stages.matching.pool import TrackletPool


def site_model(snapshot: Snapshot, fingerprint: str) -> SiteModel:
    """Makes a model with the gallery's settings and calibration, and nothing learned yet."""
    profile = read_profile(snapshot)
    content = row(snapshot, *tables.SETTINGS_CALIBRATION) or row(snapshot, *tables.CALIBRATION)
    calibration = Calibration.from_bytes(content) if content else None
    fitting = calibration if calibration and calibration.model == fingerprint else None
    links = (SimpleNamespace(**link) for link in profile.links)
    return SiteModel(profile.threshold, profile.theta, links, fitting)


def pack_sample(sample: SiteSample) -> bytes:
    """Packs a sample. Finished tracklets never change, so only the others are stored whole."""
    facts = {
        "tracklets": [each.serial if each.final else codec.tracklet_facts(each) for each in sample.tracklets],
        "identities": sample.identities,
        "firsts": sample.firsts,
        "cameras": sample.cameras,
        "floors": [
            (*pair, floor.there_and_back.tolist(), floor.since) for pair, floor in sample.floors.items()
        ],
    }
    arrays = {
        f"{each.serial}/{table.name}": content
        for each in sample.tracklets
        if not each.final
        for table, content in codec.tracklet_arrays(each).items()
        if content
    }
    return codec.bundle({"facts": codec.as_json(facts), **arrays})


def unpack_sample(content: bytes, pool: TrackletPool) -> SiteSample:
    parts = codec.unbundle(content)
    facts = json.loads(parts["facts"])
    finished = iter(pool.load([each for each in facts["tracklets"] if isinstance(each, int)]))
    tracklets = (
        next(finished)
        if isinstance(each, int)
        else codec.read_tracklet(each, *(parts.get(f"{each['serial']}/{t.name}") for t in codec.ARRAY_TABLES))
        for each in facts["tracklets"]
    )
    as_then = [
        replace(each, identity=then) for each, then in zip(tracklets, facts["identities"], strict=True)
    ]
    floors = {(first, second): Floor(np.array(both), since) for first, second, both, since in facts["floors"]}
    return SiteSample(as_then, facts["identities"], facts["firsts"], facts["cameras"], floors)
