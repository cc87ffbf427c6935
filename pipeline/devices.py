"""The choices of device and precision, apart from the settings so that `--help` need not load those."""

from typing import Literal

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "int8", "bf16", "f16", "f32"]
