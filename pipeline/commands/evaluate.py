"""`reid evaluate`: one sub-command for each data set."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline.commands.options import DeviceOption, JsonOption, ModelsOption, PrecisionOption

app = typer.Typer(help="Score a model on a labelled data set: CMC and mAP.", no_args_is_help=True)

DataPath = Annotated[Path, typer.Argument(metavar="PATH", help="The data set's folder.")]
PaperOption = Annotated[bool, typer.Option("--paper", help="Use the paper's exact method and protocol.")]
PlotsOption = Annotated[
    Path | None, typer.Option("--plots", metavar="DIR", file_okay=False, help="Write plots into this folder.")
]

_IMAGE_SETS = {
    "viper": "VIPeR: cam_a/ and cam_b/, paired in sorted order.",
    "prid450s": "PRID450S: cam_a/img_0001.png and cam_b/img_0001.png.",
    "cuhk01": "CUHK01: campus/0001001.png.",
    "market1501": "Market-1501: query/ and bounding_box_test/.",
    "folders": "Your own people: PERSON/CAMERA/*.jpg or PERSON/CAMERA/TRACKLET/*.jpg.",
}


class Sweep(StrEnum):
    PARTS = "parts"
    A = "a"
    SIZE = "size"


def _add_image_command(dataset: str, summary: str) -> None:
    @app.command(dataset, help=summary)
    def command(
        path: DataPath,
        model: Annotated[
            str | None,
            typer.Option(
                help="resnet50tp (the default), a checkpoint, an ONNX file, wlomo-gog, lomo, wlomo or gog. "
                "Join several with +."
            ),
        ] = None,
        metric: Annotated[
            Literal["cosine", "xqda", "kxqda", "auto", "held-out"] | None,
            typer.Option(
                help="By default cosine for networks and auto for hand-crafted features. auto chooses XQDA "
                "or k-XQDA by training size, and held-out by trying both on training people."
            ),
        ] = None,
        paper: PaperOption = False,
        sweep: Annotated[
            list[Sweep] | None,
            typer.Option(help="Add rows for each part alone, wLOMO's a, or the training size. Repeatable."),
        ] = None,
        mean_weight: Annotated[
            float | None, typer.Option(min=0, max=1, help="wLOMO's a; 0.15 by default.")
        ] = None,
        no_retinex: Annotated[bool, typer.Option("--no-retinex", help="Skip LOMO's Retinex step.")] = False,
        kernel_from: Annotated[
            int | None,
            typer.Option(min=1, help="auto takes k-XQDA from this many training people; 486 by default."),
        ] = None,
        shots: Annotated[
            Literal["single-shot", "multi-shot", "paper"] | None,
            typer.Option(hidden=dataset != "cuhk01", help="The protocol; single-shot by default."),
        ] = None,
        train_people: Annotated[
            int | None, typer.Option(min=0, help="How many people train, instead of the protocol's number.")
        ] = None,
        splits: Annotated[
            int | None, typer.Option(min=1, help="How many random splits; 10 where the protocol draws them.")
        ] = None,
        seed: Annotated[int, typer.Option(min=0, help="The first split's seed; the others count up.")] = 0,
        as_json: JsonOption = False,
        plots: PlotsOption = None,
        models: ModelsOption = None,
        device: DeviceOption = "auto",
        precision: PrecisionOption = "auto",
    ) -> None:
        from pipeline.evaluation.images import Options, evaluate_images

        options = Options(
            model=model,
            metric=metric,
            paper=paper,
            sweeps=sweep or (),
            mean_weight=mean_weight,
            no_retinex=no_retinex,
            kernel_from=kernel_from,
            shots=shots,
            train_people=train_people,
            splits=splits,
            seed=seed,
            plots=plots,
            models=models,
            device=device,
            precision=precision,
        )
        evaluate_images(dataset, path, options).show(as_json)


for _dataset, _summary in _IMAGE_SETS.items():
    _add_image_command(_dataset, _summary)
