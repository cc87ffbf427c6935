"""The shape of a ResNet50TP, apart from the network so that reading it needs no PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """The defaults are paper A's network.

    Attributes:
        last_stride: 1 doubles the resolution of the last stage, for 60% more work.
        stripes: 0 pools the last stage whole (2,048 values). Otherwise the last two stages are pooled in
            this many horizontal stripes, and each is projected to `stripe_length` values.
        instance_norm: standardises each image's features after the second stage, which removes much of
            a camera's style.
    """

    height: int = 224
    width: int = 112
    last_stride: int = 2
    stripes: int = 0
    stripe_length: int = 128
    instance_norm: bool = False

    @property
    def vector_length(self) -> int:
        return self.stripes * self.stripe_length or 2048
