"""The request loop that the peers share."""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
Attrs = dict[str, Any]
Run = Callable[[], Any]
# Does all that need not be repeated for each call. Returns None if the peer lacks the operator.
Prepare = Callable[[str, Inputs, Attrs], Run | None]


def _median_seconds(run: Run, seconds: float) -> float:
    timer = timeit.Timer(run)
    batch = 1
    while timer.timeit(batch) < 1e-4:
        batch *= 2
    samples: list[float] = []
    while sum(samples) < seconds or len(samples) < 3:
        samples.append(timer.timeit(batch))
    return statistics.median(samples) / batch


def _save(result: Any, prefix: str) -> list[dict[str, object]]:
    saved: list[dict[str, object]] = []
    for output in result if isinstance(result, tuple | list) else [result]:
        array, path = np.asarray(output), f"{prefix}{len(saved)}.bin"
        array.tofile(path)
        saved.append({"path": path, "dtype": array.dtype.name, "shape": array.shape})
    return saved


def _answer(request: dict[str, Any], prepare: Prepare) -> dict[str, object]:
    inputs = {
        each["name"]: np.fromfile(each["path"], each["dtype"]).reshape(each["shape"])
        for each in request["inputs"]
    }
    extras = {key: request.get(key) for key in ("is_nchw", "graph")}
    run = prepare(request["op"], inputs, request["attrs"] | extras)
    if run is None:
        return {}
    if request["save_as"]:
        return {"outputs": _save(run(), request["save_as"])}
    return {"seconds": _median_seconds(run, request["seconds"])}


def serve(version: str, prepare: Prepare, **about: object) -> None:
    print(json.dumps({"version": version, **about}), flush=True)
    for line in sys.stdin:
        print(json.dumps(_answer(json.loads(line), prepare)), flush=True)
