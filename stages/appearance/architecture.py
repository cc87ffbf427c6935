"""The shape of a ResNet50TP, apart from the network so that reading it needs no PyTorch.

Paper A is "Long-Term Person Re-Identification Based on Appearance and Gait Feature Fusion under Covariate
Changes", Processes 10(4), 770, 2022.
"""

from dataclasses import dataclass

STAGE_CHANNELS = {1: 256, 2: 512, 3: 1024, 4: 2048}


@dataclass(frozen=True)
class Architecture:
    """The defaults are paper A's network.

    Attributes:
        first_stage, last_stage: the ResNet stages that are pooled. Later ones are not run.
        last_stride: 1 doubles the resolution of stage 4, for 60% more work.
        stripes: 0 pools each stage whole. Otherwise the stages are pooled in this many horizontal stripes,
            and each stripe is projected to `stripe_length` values.
        attention: each stripe learns where to look, and all are projected together.
    """

    height: int = 224
    width: int = 112
    first_stage: int = 4
    last_stage: int = 4
    last_stride: int = 2
    stripes: int = 0
    stripe_length: int = 96
    attention: bool = False

    @property
    def channels(self) -> int:
        return sum(STAGE_CHANNELS[stage] for stage in range(self.first_stage, self.last_stage + 1))

    @property
    def vector_length(self) -> int:
        return self.stripes * self.stripe_length or self.channels
