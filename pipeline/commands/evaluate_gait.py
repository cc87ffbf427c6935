"""`reid evaluate casia-a`, `casia-b` and `tum-gaid`.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pipeline.commands.evaluate import DataPath, PaperOption, PlotsOption
from pipeline.commands.options import DeviceOption, JsonOption, ModelsOption
from stages.errors import InputError

if TYPE_CHECKING:
    from stages.appearance.embedders import Embedder
    from stages.gait import GaitMethod

MethodOption = Annotated[
    str | None,
    typer.Option(help="The gait descriptor, such as ismaei-plus (the default), ismaei, gei or aei."),
]
ModelOption = Annotated[
    str | None,
    typer.Option(help="The appearance model: resnet50tp (the default), a checkpoint or an ONNX file."),
]
ThetaOption = Annotated[
    float | None, typer.Option(min=0, help="The weight of gait in fusion; 0.5 by default.")
]
AblationsOption = Annotated[
    bool,
    typer.Option(
        "--ablations", help="Compare gait descriptors and, with appearance, the fusion rules and values of θ."
    ),
]


def _folder(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="DIR", exists=True, file_okay=False, help=description)


def casia_a(
    path: DataPath,
    method: MethodOption = None,
    paper: PaperOption = False,
    ablations: AblationsOption = False,
    market: Annotated[
        Path | None, _folder("Market-1501, to simulate appearance and run the fusion ablations.")
    ] = None,
    cross_validate: Annotated[
        bool,
        typer.Option("--cross-validate", help="Choose the default's settings again, in folds of people."),
    ] = False,
    model: ModelOption = None,
    theta: ThetaOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the simulations and the folds.")] = 0,
    as_json: JsonOption = False,
    plots: PlotsOption = None,
    models: ModelsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Gait on CASIA-A: as filmed, and with a simulated coat, bag or live camera."""
    from pipeline.datasets import gait_layouts
    from pipeline.evaluation.gait_casia_a import Pairing, evaluate_casia_a

    chosen, weight = _method_and_theta(method, theta, paper)
    recordings = gait_layouts.casia_a(path)
    embedder = _embedder(market, "--market", model, theta, models, device)
    pairing = Pairing(market, embedder, weight) if market and embedder else None
    evaluate_casia_a(recordings, chosen, ablations, cross_validate, pairing, seed, plots).show(as_json)


def casia_b(
    path: DataPath,
    protocol: Annotated[
        Literal["standard", "paper"] | None, typer.Option(help="standard by default; paper is paper A's.")
    ] = None,
    method: MethodOption = None,
    paper: PaperOption = False,
    ablations: AblationsOption = False,
    colour: Annotated[
        Path | None, _folder("The videos, as 001-nm-01-090.avi, to fuse appearance in.")
    ] = None,
    model: ModelOption = None,
    theta: ThetaOption = None,
    as_json: JsonOption = False,
    plots: PlotsOption = None,
    models: ModelsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Gait on CASIA-B: normal walks, bags and coats."""
    from pipeline.datasets import gait_layouts
    from pipeline.evaluation.gait_benchmarks import CASIA_B_PAPER, CASIA_B_STANDARD, evaluate_benchmark

    if paper and protocol == "standard":
        raise InputError(
            "--paper fixes the protocol. For its method on the standard one, give --method ismaei."
        )
    rules = CASIA_B_PAPER if paper or protocol == "paper" else CASIA_B_STANDARD
    chosen, weight = _method_and_theta(method, theta, paper)
    recordings = gait_layouts.casia_b(path, colour)
    embedder = _embedder(colour, "--colour", model, theta, models, device)
    evaluate_benchmark(recordings, rules, chosen, embedder, weight, ablations, plots).show(as_json)


def tum_gaid(
    path: DataPath,
    method: MethodOption = None,
    paper: PaperOption = False,
    ablations: AblationsOption = False,
    colour: Annotated[Path | None, _folder("The frames, as p001/n01/001.jpg, to fuse appearance in.")] = None,
    model: ModelOption = None,
    theta: ThetaOption = None,
    as_json: JsonOption = False,
    plots: PlotsOption = None,
    models: ModelsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Gait on TUM-GAID: the same people months later."""
    from pipeline.datasets import gait_layouts
    from pipeline.evaluation.gait_benchmarks import TUM_GAID, evaluate_benchmark

    chosen, weight = _method_and_theta(method, theta, paper)
    recordings = gait_layouts.tum_gaid(path, colour)
    embedder = _embedder(colour, "--colour", model, theta, models, device)
    evaluate_benchmark(recordings, TUM_GAID, chosen, embedder, weight, ablations, plots).show(as_json)


def _method_and_theta(name: str | None, theta: float | None, paper: bool) -> tuple["GaitMethod", float]:
    from stages.fusion import THETA
    from stages.gait import DEFAULT_METHOD, PAPER_METHOD, gait_method

    if not paper:
        return gait_method(name) if name else DEFAULT_METHOD, THETA if theta is None else theta
    if name or theta is not None:
        raise InputError(
            "--paper fixes the gait method and θ, so it cannot be given with --method or --theta."
        )
    return PAPER_METHOD, THETA


def _embedder(
    images: Path | None, option: str, model: str | None, theta: float | None, models: Path | None, device: str
) -> "Embedder | None":
    from stages.appearance.embedders import DEFAULT_MODEL, load_embedder

    if images:
        return load_embedder(model or DEFAULT_MODEL, models, device)
    if model or theta is not None:
        raise InputError(f"--model and --theta need colour images to describe appearance: give {option}.")
    return None
