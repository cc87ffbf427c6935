"""Everything that decides what a training run learns.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

from dataclasses import dataclass, field, replace

from stages.appearance.architecture import Architecture


@dataclass(frozen=True)
class Recipe:
    """The defaults are paper A's.

    Attributes:
        rank: of the change to the ImageNet weights; 0 trains in full.
        people, clips_per_person, frames_per_clip: P, K and T of a batch. Single images have T = 1.
        sources_per_batch: the data sets that share a batch. People are only told apart within their own set.
        alpha, beta, gamma: weights of the triplet, cross-entropy and in-batch contrast losses.
        theta: weight of gait in the fused feature, for tracklets with silhouettes.
        decay: "step" divides the rate by 10 halfway; "linear" warms up, holds and then falls to zero.
        freeze_early: leaves the layers up to the first stage as they are, which saves a fifth of the time.
        keep_statistics: batch norm keeps ImageNet's means and variances instead of using each batch's.
        vary_cameras: adds colour casts, blur, noise, greyscale, occlusion and poor boxes to shifts and flips.
        mix_styles: in half of the batches, frames trade the statistics of their first-stage features.
        orthogonal: convolutions take orthogonalised steps instead of Adam's. Low-rank factors always do.
        compact: the checkpoint holds matrices in 8 bits instead of 16.
        teachers: each trains its `backbone` first. The network then only learns to give their joint vectors.
        views: how many differently spoilt copies of each clip learn from one answer of the teachers.
    """

    architecture: Architecture = field(default_factory=Architecture)
    rank: int = 0
    epochs: float = 400
    people: int = 8
    clips_per_person: int = 4
    frames_per_clip: int = 4
    sources_per_batch: int = 1
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 0.0
    theta: float = 0.5
    margin: float = 0.3
    smoothing: float = 0.1
    learning_rate: float = 1e-4
    weight_decay: float = 5e-4
    decay: str = "step"
    freeze_early: bool = False
    keep_statistics: bool = False
    vary_cameras: bool = False
    mix_styles: bool = False
    orthogonal: bool = False
    compact: bool = False
    teachers: tuple["Recipe", ...] = ()
    backbone: str = ""
    views: int = 1
    seed: int = 0


_SMALL = Architecture(height=128, width=64, first_stage=2, last_stage=3, stripes=4)
_SMALL_ATTENDING = replace(_SMALL, attention=True)
_TEACHER = Recipe(
    _SMALL_ATTENDING,
    epochs=13,
    people=48,
    frames_per_clip=1,
    sources_per_batch=2,
    gamma=1.0,
    weight_decay=0,
    decay="linear",
    vary_cameras=True,
)
_TEACHERS_RATES = {
    "timm/vit_base_patch14_dinov2.lvd142m": 1e-4,
    "timm/vit_base_patch16_clip_224.openai": 5e-5,
    "timm/vit_base_patch16_siglip_224.v2_webli": 5e-5,
}

PRESETS = {
    "paper": Recipe(),
    "default": Recipe(
        _SMALL,
        rank=96,
        epochs=11,
        people=22,
        clips_per_person=3,
        gamma=1.0,
        sources_per_batch=2,
        learning_rate=2e-4,
        weight_decay=0,
        decay="linear",
        freeze_early=True,
        keep_statistics=True,
        vary_cameras=True,
        mix_styles=True,
        orthogonal=True,
    ),
    "distilled": Recipe(
        _SMALL_ATTENDING,
        epochs=107,
        people=128,
        clips_per_person=3,
        frames_per_clip=1,
        sources_per_batch=8,
        learning_rate=6e-4,
        weight_decay=0,
        decay="linear",
        vary_cameras=True,
        orthogonal=True,
        compact=True,
        teachers=tuple(
            replace(_TEACHER, backbone=name, learning_rate=rate) for name, rate in _TEACHERS_RATES.items()
        ),
        views=2,
    ),
}
# For a site's own tracks, without labels.
SITE_RECIPE = replace(PRESETS["default"], people=16, clips_per_person=4, sources_per_batch=1)
