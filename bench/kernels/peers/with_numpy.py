"""The workloads in NumPy."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .serve import Attrs, Inputs, Run, serve

FUNCTIONS: dict[str, Any] = {
    "Acos": np.arccos,
    "Add": np.add,
    "BatchMatMulV2": np.matmul,
    "Exp": np.exp,
    "Less": np.less,
    "Log": np.log,
    "MatMulV2": np.matmul,
    "MatrixDeterminant": np.linalg.det,
    "Sin": np.sin,
    "Tanh": np.tanh,
    "Where": np.argwhere,
}
ALONG_AXIS: dict[str, Any] = {
    "ArgMaxV2": np.argmax,
    "Cumsum": np.cumsum,
    "ReduceMax": np.max,
    "ReduceSum": np.sum,
}


def _softmax(x: NDArray[Any], axis: int) -> NDArray[Any]:
    y: NDArray[Any] = x - x.max(axis, keepdims=True)
    np.exp(y, out=y)
    y /= y.sum(axis, keepdims=True)
    return y


def _sort(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    order = np.argsort(x, kind="stable")
    return np.take_along_axis(x, order, -1), order


def _top(x: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
    best = np.argpartition(x, -k)[..., -k:]
    values, order = _sort(-np.take_along_axis(x, best, -1))
    return -values, np.take_along_axis(best, order, -1)


def prepare(op: str, inputs: Inputs, attrs: Attrs) -> Run | None:
    x, *rest = inputs.values()
    if op in FUNCTIONS:
        return partial(FUNCTIONS[op], x, *rest)
    if op in ALONG_AXIS:
        return partial(ALONG_AXIS[op], x, rest[0].item())
    others: dict[str, Run] = {
        "Cast": lambda: x.astype(attrs["dst_type"]),
        "GatherV2": lambda: x.take(rest[0], 0),
        "SoftmaxV2": lambda: _softmax(x, attrs["axes"][0]),
        "Sort": lambda: _sort(x),
        "TopKV2": lambda: _top(x, rest[0].item()),
        "Transpose": lambda: np.ascontiguousarray(x.transpose(rest[0])),
        "Unique": lambda: np.unique(x, return_inverse=True, sorted=False),
    }
    return others.get(op)


if __name__ == "__main__":
    serve(np.__version__, prepare)
