"""The models, and the inputs that each is timed on."""

# It exists only in the benchmark's environment.
# mypy: disable-error-code="import-not-found"

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from kernels.calls import Array

Inputs = dict[str, Array]

MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@dataclass(frozen=True)
class Model:
    name: str
    source: str | tuple[str, str]  # An exported file, or a repository and a file in it.
    workloads: dict[str, Inputs]
    is_quantized: bool = False
    tolerance: float = 1e-4

    def path(self, exported: Path) -> Path:
        if isinstance(self.source, str):
            return exported / self.source
        return Path(hf_hub_download(*self.source))


def texts(*shapes: tuple[int, int], typed: bool = True) -> dict[str, Inputs]:
    rng = np.random.default_rng(0)
    return {
        f"{batch} x {length}": {
            "input_ids": rng.integers(1000, 30000, (batch, length)),
            "attention_mask": np.ones((batch, length), np.int64),
            **({"token_type_ids": np.zeros((batch, length), np.int64)} if typed else {}),
        }
        for batch, length in shapes
    }


def _noise(name: str, *shape: int) -> dict[str, Inputs]:
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    return {" x ".join(map(str, shape)): {name: values}}


def _phonemes(count: int) -> dict[str, Inputs]:
    inputs: Inputs = {
        "input": np.random.default_rng(0).integers(1, 130, (1, count)),
        "input_lengths": np.array([count]),
        "scales": np.array([0, 1, 0], np.float32),  # No noise.
    }
    return {f"{count} phonemes": inputs}


MODELS = [
    Model("MiniLM", (MINILM, "onnx/model.onnx"), texts((1, 128), (1, 16), (32, 16))),
    Model("BERT", "bert.onnx", texts((1, 128), (1, 16))),
    Model("GPT-2", "gpt2.onnx", texts((1, 64), typed=False)),
    Model("ResNet-50", "resnet.onnx", _noise("pixel_values", 1, 3, 224, 224)),
    Model("ViT", "vit.onnx", _noise("pixel_values", 1, 3, 224, 224)),
    Model("Whisper", "whisper.onnx", _noise("input_features", 1, 80, 3000)),
    Model("Piper", ("rhasspy/piper-voices", PIPER), _phonemes(60), tolerance=1e-3),
    # Quantizing amplifies rounding: ONNX Runtime differs from itself by 0.07 without its optimizer.
    Model(
        "MiniLM int8",
        (MINILM, "onnx/model_quantized.onnx"),
        texts((1, 128), (1, 16), (32, 16)),
        is_quantized=True,
        tolerance=0.15,
    ),
]
