"""Evaluating appearance models on the image data sets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.evaluation import protocols
from pipeline.evaluation.models import default_metric, load_parts
from pipeline.evaluation.protocols import Protocol, Samples
from pipeline.evaluation.report import Report, Row, seen_in_training
from pipeline.evaluation.scoring import EmbeddedTrial, Method, Scorer, labels
from pipeline.evaluation.sweeps import sweep_mean_weight, sweep_parts, sweep_size
from stages.appearance.embedders import DEFAULT_MODEL, load_embedder
from stages.appearance.handcrafted.lomo import DEFAULT_MEAN_WEIGHT
from stages.errors import InputError
from stages.files import read_image
from stages.metric import KERNEL_FROM_PEOPLE

# The middle of the range of a that the paper found best on each data set.
_PAPER_MEAN_WEIGHTS = {"viper": 0.15, "prid450s": 0.35, "cuhk01": 0.0}
_FIXED_BY_PAPER = ("model", "metric", "mean_weight", "no_retinex", "kernel_from", "shots", "train_people")


@dataclass(frozen=True)
class Options:
    """The options of `reid evaluate`. None leaves the choice to the model or the data set."""

    model: str | None = None
    metric: str | None = None
    paper: bool = False
    sweeps: Collection[str] = ()
    mean_weight: float | None = None
    no_retinex: bool = False
    kernel_from: int | None = None
    shots: str | None = None
    train_people: int | None = None
    splits: int | None = None
    seed: int = 0
    plots: Path | None = None
    models: Path | None = None
    device: str = "auto"
    precision: str = "auto"


def evaluate_images(dataset: str, root: Path, options: Options) -> Report:
    """Scores a model on an image data set. `dataset` is viper, prid450s, cuhk01, market1501 or folders."""
    if options.paper:
        options = _as_in_paper(dataset, options)
    method = _method(options)
    protocol = _protocol(dataset, root, options, method.needs_training)
    trials = protocol.trials()
    if method.needs_training and not trials[0].train:
        raise InputError("This model and metric need people to train on, but --train-people is 0.")
    if options.plots:
        options.plots.mkdir(parents=True, exist_ok=True)

    samples = [sample for trial in trials for sample in (*trial.queries, *trial.gallery)]
    scorer = Scorer([*samples, *protocol.samples] if method.needs_training else samples)
    headline, outcome = scorer.score(method, trials)
    rows = [headline]
    if "parts" in options.sweeps:
        rows += sweep_parts(scorer, method, protocol)
    if "a" in options.sweeps:
        rows += sweep_mean_weight(scorer, method, protocol, not options.no_retinex)
    if "size" in options.sweeps:
        rows += sweep_size(scorer, method, protocol, shrink_gallery=options.paper)
    if options.plots:
        _plot(rows, outcome, options.plots, dataset)

    splits = [trial.split(seed) for trial, seed in zip(trials, protocol.seeds, strict=True)]
    seen = {person for part in method.parts for person in seen_in_training(part.trained_on, dataset, splits)}
    trained, tested = len(splits[0].train_people), len(splits[0].test_people)
    return Report(
        dataset,
        f"{protocol.description} ({len(splits)} × {trained} training and {tested} test people)",
        rows,
        splits,
        weights={part.name: part.fingerprint for part in method.parts},
        precision={part.name: part.precision for part in method.parts},
        seen_test_people=sorted(seen),
    )


def _as_in_paper(dataset: str, options: Options) -> Options:
    if given := [name for name in _FIXED_BY_PAPER if getattr(options, name) != getattr(Options, name)]:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
        raise InputError(f"--paper fixes the method and the protocol, so it cannot go with {flags}.")
    shots = "paper" if dataset == "cuhk01" else None
    return replace(options, model="wlomo-gog", mean_weight=_PAPER_MEAN_WEIGHTS.get(dataset), shots=shots)


def _method(options: Options) -> Method:
    model = options.model or DEFAULT_MODEL
    metric = options.metric or default_metric(model)
    load = partial(load_embedder, models=options.models, device=options.device, precision=options.precision)
    mean_weight = DEFAULT_MEAN_WEIGHT if options.mean_weight is None else options.mean_weight
    parts = load_parts(model, metric, load, mean_weight, not options.no_retinex)
    varies_weight = "a" in options.sweeps or options.mean_weight is not None
    if varies_weight and all(part.name != "wlomo" for part in parts):
        raise InputError("--mean-weight and --sweep a need the full wLOMO features, as in --model wlomo.")
    if options.no_retinex and all(part.name not in ("lomo", "wlomo") for part in parts):
        raise InputError("--no-retinex needs the full LOMO features, as in --model lomo.")
    if "size" in options.sweeps and metric == "cosine":
        raise InputError("--sweep size needs a learned metric. Add --metric auto.")
    return Method(parts, metric, options.kernel_from or KERNEL_FROM_PEOPLE)


def _protocol(dataset: str, root: Path, options: Options, needs_training: bool) -> Protocol:
    if options.shots and dataset != "cuhk01":
        raise InputError("Only cuhk01 takes --shots.")
    training = needs_training or bool(options.train_people)
    protocol = {
        "viper": partial(protocols.viper, root),
        "prid450s": partial(protocols.prid450s, root),
        "cuhk01": partial(protocols.cuhk01, root, options.shots or "single-shot"),
        "market1501": partial(protocols.market1501, root, training),
        "folders": partial(protocols.folders, root, training),
    }[dataset]()
    return replace(
        protocol,
        seeds=range(options.seed, options.seed + (options.splits or len(protocol.seeds))),
        train_people=protocol.train_people if options.train_people is None else options.train_people,
    )


def _plot(rows: Sequence[Row], outcome: EmbeddedTrial, folder: Path, title: str) -> None:
    # Matplotlib and scikit-learn take seconds to import.
    from pipeline.evaluation.plots import plot_cmc, plot_matches, plot_tsne

    queries, gallery = outcome.trial.queries, outcome.trial.gallery
    plot_cmc(rows, folder / "cmc.png", title)

    vectors = dict(zip([*queries, *gallery], [*outcome.queries, *outcome.gallery], strict=True))
    askers = set(protocols.people_of(queries))
    shown = [sample for sample in vectors if sample.person in askers]
    plot_tsne(np.array([vectors[sample] for sample in shown]), *labels(shown), folder / "tsne.png")

    (query_people, query_cameras), (gallery_people, gallery_cameras) = labels(queries), labels(gallery)
    distances = outcome.distances()
    distances[(query_people[:, None] == gallery_people) & (query_cameras[:, None] == gallery_cameras)] = (
        np.inf
    )
    pictures = partial(_picture, queries), partial(_picture, gallery)
    plot_matches(distances, list(query_people), list(gallery_people), *pictures, folder / "matches.png")


def _picture(samples: Samples, index: int) -> np.ndarray:
    frames = samples[index].frames
    return read_image(frames[len(frames) // 2])
