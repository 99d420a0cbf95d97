"""Copies the example graphs to a folder, with random weights and inputs: make_demo.py FOLDER"""

import shutil
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

FEATURES = 384


def main(folder: Path) -> None:
    rng = np.random.default_rng(1)

    def normal(*shape: int, spread: float = 1) -> NDArray[np.float32]:
        return rng.normal(0, spread, shape).astype(np.float32)

    folder.mkdir(parents=True, exist_ok=True)
    for name in ["detection.json", "embedding_search.textproto", "encoder_layer.textproto"]:
        shutil.copy(Path(__file__).with_name(name), folder)

    weights = {}
    for name, rows, columns in [("qkv", 1, 3), ("out", 1, 1), ("up", 1, 4), ("down", 4, 1)]:
        weights[f"{name}.weight"] = normal(rows * FEATURES, columns * FEATURES, spread=0.05)
        weights[f"{name}.bias"] = normal(columns * FEATURES, spread=0.05)
    for name in ["norm1", "norm2"]:
        weights[f"{name}.weight"] = 1 + normal(FEATURES, spread=0.05)
        weights[f"{name}.bias"] = normal(FEATURES, spread=0.05)
    save_file(weights, folder / "encoder_layer.safetensors")
    np.save(folder / "x.npy", normal(128, FEATURES))

    table = normal(20_000, FEATURES)
    np.save(folder / "table.npy", table / np.linalg.norm(table, axis=1, keepdims=True))
    np.save(folder / "queries.npy", table[:8] + normal(8, FEATURES))

    corners = rng.uniform(0, 600, (8400, 2))
    boxes = np.hstack([corners, corners + rng.uniform(20, 120, corners.shape)])
    np.save(folder / "boxes.npy", boxes.astype(np.float32))
    np.save(folder / "logits.npy", normal(8400, 80, spread=2) - 7)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
