"""The workloads in PyTorch."""

# It exists only in the benchmark's environment.
# mypy: disable-error-code="import-not-found"

import sys
from functools import partial

import torch
from torch.nn import functional

from .serve import Attrs, Inputs, Run, serve

FUNCTIONS = {
    "Acos": torch.acos,
    "Add": torch.add,
    "BatchMatMulV2": torch.bmm,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Gelu": functional.gelu,
    "Less": torch.lt,
    "Log": torch.log,
    "MatMulV2": torch.mm,
    "MatrixDeterminant": torch.linalg.det,
    "Sigmoid": torch.sigmoid,
    "Sin": torch.sin,
    "Sort": partial(torch.sort, stable=True),
    "Tanh": torch.tanh,
    "Unique": partial(torch.unique, sorted=False, return_inverse=True),
    "Where": torch.nonzero,
}
WITH_INTEGER = {
    "ArgMaxV2": torch.argmax,
    "Cumsum": torch.cumsum,
    "ReduceMax": torch.amax,
    "ReduceSum": torch.sum,
    "TopKV2": torch.topk,
}


def _resize(x: torch.Tensor, size: list[int], is_nchw: bool) -> torch.Tensor:
    y = functional.interpolate(x if is_nchw else x.permute(0, 3, 1, 2), size, mode="bilinear")
    return y if is_nchw else y.permute(0, 2, 3, 1).contiguous()


def prepare(op: str, inputs: Inputs, attrs: Attrs) -> Run | None:
    x, *rest = map(torch.from_numpy, inputs.values())
    if op in FUNCTIONS:
        return partial(FUNCTIONS[op], x, *rest)
    if op in WITH_INTEGER:
        return partial(WITH_INTEGER[op], x, rest[0].item())
    others: dict[str, Run] = {
        "Cast": lambda: x.to(getattr(torch, attrs["dst_type"])),
        "GatherV2": lambda: x.index_select(0, rest[0]),
        "LayerNorm": lambda: functional.layer_norm(x, x.shape[1:], *rest, attrs["epsilon"]),
        "ResizeBilinearV2": lambda: _resize(x, rest[0].tolist(), attrs["is_nchw"]),
        "SoftmaxV2": lambda: x.softmax(attrs["axes"][0]),
        "Transpose": lambda: x.permute(rest[0].tolist()).contiguous(),
    }
    return others.get(op)


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    with torch.inference_mode():
        serve(torch.__version__, prepare)
