"""Runs the examples of docs/graphs.md as printed, and compares what they save with NumPy."""

import subprocess
import sys

import numpy as np
import pytest
from console import check_example, examples_in
from harness import BUILD, ROOT, Server
from safetensors.numpy import load_file
from scipy.special import erf, expit, softmax


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("graphs")
    (path / "build").symlink_to(BUILD)
    subprocess.run(
        [sys.executable, ROOT / "examples/graphs/make_demo.py", path / "demo"], check=True
    )
    with Server("--graphs", path / "demo") as server:
        for command, printed in examples_in("docs/graphs.md"):
            check_example(server, path, command, printed)
    return path


def load(folder, *names):
    return [np.load(folder / f"{name}.npy").astype(np.float64) for name in names]


def test_embedding_search(folder):
    queries, table, cosines, rows = load(folder, "demo/queries", "demo/table", "cosines", "rows")
    exact = queries / np.linalg.norm(queries, axis=1, keepdims=True) @ table.T
    best = np.argsort(-exact)[:, :10]
    np.testing.assert_array_equal(rows, best)
    np.testing.assert_allclose(cosines, np.take_along_axis(exact, best, 1), rtol=0, atol=1e-6)


def overlap(box, others):
    def area(corners):
        return np.prod(np.maximum(corners[..., 2:] - corners[..., :2], 0), -1)

    both = area(np.hstack([np.maximum(box[:2], others[:, :2]), np.minimum(box[2:], others[:, 2:])]))
    return both / (area(box) + area(others) - both)


def test_detection(folder):
    boxes, logits = load(folder, "demo/boxes", "demo/logits")
    scores = expit(logits.max(1))
    found = []
    for index in np.argsort(-scores, kind="stable"):
        is_wanted = len(found) < 100 and scores[index] > 0.25
        if is_wanted and not (overlap(boxes[index], boxes[found]) > 0.5).any():
            found.append(index)
    np.testing.assert_array_equal(*load(folder, "boxes"), boxes[found])
    np.testing.assert_array_equal(*load(folder, "classes"), logits[found].argmax(1))
    np.testing.assert_allclose(*load(folder, "scores"), scores[found], rtol=4 * 2.0**-23)


def test_encoder_layer(folder):
    weights = load_file(folder / "demo/encoder_layer.safetensors")
    x, y, local_y = load(folder, "demo/x", "y", "local_y")

    def dense(name, x):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(name, x):
        unit = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return unit * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    q, k, v = (part.reshape(-1, 12, 32) for part in np.split(dense("qkv", x), 3, 1))
    attention = softmax(np.einsum("ihd,jhd->hij", q, k) / np.sqrt(32), -1)
    heads = np.einsum("hij,jhd->ihd", attention, v).reshape(x.shape)
    middle = norm("norm1", x + dense("out", heads))
    wide = dense("up", middle)
    exact = norm("norm2", middle + dense("down", wide * (1 + erf(wide / np.sqrt(2))) / 2))
    np.testing.assert_allclose(y, exact, rtol=0, atol=1e-5)
    np.testing.assert_allclose(local_y, exact, rtol=0, atol=1e-5)
