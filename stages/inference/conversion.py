"""PyTorch modules to OpenVINO files, once."""

import contextlib
import io
import logging
import warnings
import zlib
from pathlib import Path

import numpy as np
import openvino as ov

from stages.cache import cached
from stages.inference.network import TorchModel

log = logging.getLogger(__name__)


def converted(model: TorchModel, int8: bool) -> Path:
    recipe = zlib.crc32(repr((model.shape, model.keep_float, model.correct_biases, ov.__version__)).encode())

    def convert(folder: Path) -> None:
        log.info("Preparing %s for this CPU. This happens once, and can take a minute.", model.key)
        # NNCF draws progress bars on stdout, which may be carrying a result as JSON.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            ov.save_model(_convert(model, int8), folder / "model.xml", compress_to_fp16=False)

    return cached(f"{model.key}-{'int8' if int8 else 'float'}-{recipe:08x}", convert) / "model.xml"


def _convert(model: TorchModel, int8: bool) -> ov.Model:
    import torch

    examples = [np.ascontiguousarray(b.transpose(0, 3, 1, 2), np.float32) for b in model.examples()]
    count, height, width = model.shape
    with torch.no_grad():
        graph = ov.convert_model(
            model.build().eval(), example_input=torch.from_numpy(examples[0]), input=[count, 3, height, width]
        )
    if not int8:
        return graph

    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    import nncf

    nncf.disable_logging()
    return nncf.quantize(
        graph,
        nncf.Dataset(examples),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(examples),
        ignored_scope=nncf.IgnoredScope(patterns=list(model.keep_float), validate=False),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            disable_bias_correction=not model.correct_biases
        ),
    )
