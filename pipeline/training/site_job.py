"""One `reid train --gallery` run, from a site's own tracks to a checkpoint that has proved itself."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.gallery.profile import read_profile
from pipeline.gallery.store import Store
from pipeline.training.clustering import cluster, without_cameras
from pipeline.training.held_out import FALSE_MATCH_RATE
from pipeline.training.job import run_resumably, starting_network
from pipeline.training.recipe import Recipe
from pipeline.training.self_training import SelfTrainer, track_vectors
from pipeline.training.site_tracks import SiteTracks, read_tracks
from stages.appearance.checkpoint import save_checkpoint
from stages.appearance.checkpoint_info import CheckpointInfo, is_for_research
from stages.appearance.embedders import load_embedder
from stages.appearance.resnet50tp import StripeHead
from stages.errors import ReidError

FEWEST_TRACKS, FEWEST_PEOPLE, FEWEST_STRANGERS = 500, 100, 20
_FREE_MODEL = "wlomo-gog"


@dataclass(frozen=True)
class Comparison:
    """Two models on held-out tracks.

    Attributes:
        rival: the model to beat.
        matches: the pairs of tracks that either model, or an operator, takes for one person.
        strangers: the pairs that are known to be two people.
        before, after: by how many of the strangers' deviations the matches are more alike.
    """

    rival: str
    tracks: int
    matches: int
    strangers: int
    before: float
    after: float

    @property
    def better(self) -> bool:
        return self.after > self.before


def train_on_gallery(
    store: Store, recipe: Recipe, out: Path, device: str, start: Path | None, models: Path | None
) -> Comparison:
    """Writes `out` only if it is better. Resumes from this run's state beside it, if there is one."""
    training, held_out = _enough(read_tracks(store))
    network, recipe, trained_on = starting_network(recipe, start, models)
    rival = read_profile(store).appearance
    embedder = load_embedder(rival, models, device)
    if is_for_research(embedder.trained_on) and not is_for_research(trained_on):
        # Whoever wants weights that are free of research data has no use for that model.
        embedder = load_embedder(rival := _FREE_MODEL)
    before = track_vectors(embedder, held_out)

    out.parent.mkdir(parents=True, exist_ok=True)
    state, trainer = out.with_name(f"{out.name}.state"), SelfTrainer(network, training, recipe, device)
    if isinstance(network.head, StripeHead) and not start and not state.exists():
        trainer.fit_head(network.head)
    # The tracks are left out of the key, since a live site's gallery changes while it trains.
    run_resumably(trainer, "Training", state, (recipe, start, "gallery"))

    after = track_vectors(trainer.describe_crops, held_out)
    comparison = compare(rival, held_out, before, after)
    if comparison.better:
        people = cluster(after, held_out.cameras, held_out.same, held_out.apart)
        known = np.unique([each.identity or 0 for each in held_out.tracklets], return_inverse=True)[1]
        strangers = (people[:, None] != people) & (known[:, None] != known)
        threshold = float(np.quantile((after @ after.T)[strangers], 1 - FALSE_MATCH_RATE))
        info = CheckpointInfo(recipe.architecture, recipe.rank, threshold, trained_on | {"gallery": []})
        save_checkpoint(out, network, info, recipe.compact)
    state.unlink(missing_ok=True)
    return comparison


def _enough(tracks: SiteTracks) -> tuple[SiteTracks, SiteTracks]:
    people = len({each.person for each in tracks.tracklets})
    if len(tracks) < FEWEST_TRACKS or people < FEWEST_PEOPLE:
        raise ReidError(
            f"Declined, for too little data. It takes {FEWEST_TRACKS} clear tracks of {FEWEST_PEOPLE} "
            f"people, and the gallery has {len(tracks)} of {people}."
        )
    training, held_out = tracks.split()
    if (strangers := len(held_out.apart)) < FEWEST_STRANGERS:
        raise ReidError(
            f"Declined, for too little data. Checking the result takes {FEWEST_STRANGERS} pairs of people "
            f"seen together among the held-out tenth, and there are {strangers}."
        )
    return training, held_out


def compare(rival: str, tracks: SiteTracks, before: np.ndarray, after: np.ndarray) -> Comparison:
    """Each model's own matches would flatter it, so both are judged on those of both."""
    cameras, apart = tracks.cameras, tracks.apart
    labels = [cluster(each, cameras, tracks.same, apart) for each in (before, after)]
    matches = np.triu(np.any([each[:, None] == each for each in labels], axis=0), 1)
    # Any model matches people within one camera.
    matches = across if (across := matches & (cameras[:, None] != cameras)).any() else matches

    def separation(vectors: np.ndarray) -> float:
        placed = without_cameras(vectors, cameras)
        cosines = placed @ placed.T
        strangers = cosines[apart[:, 0], apart[:, 1]]
        return float((cosines[matches].mean() - strangers.mean()) / strangers.std()) if matches.any() else 0.0

    return Comparison(
        rival, len(tracks), int(matches.sum()), len(apart), separation(before), separation(after)
    )
