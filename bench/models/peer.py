"""A model in a peer: python -m models.peer ORT|OpenVINO THREADS MODEL"""

# These exist only in the benchmark's environment.
# mypy: disable-error-code="import-not-found, import-untyped"

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from kernels.peers.serve import Inputs, serve

from .memory import peak_rss

Load = Callable[[str], Callable[[Inputs], Any]]


def _onnx_runtime(threads: int) -> tuple[str, Load]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return (
        onnxruntime.__version__,
        lambda path: partial(onnxruntime.InferenceSession(path, options).run, None),
    )


def _openvino(threads: int) -> tuple[str, Load]:
    import openvino

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }

    def load(path: str) -> Callable[[Inputs], Any]:
        request = core.compile_model(path, "CPU", settings).create_infer_request()
        return lambda inputs: request.infer(
            inputs, share_inputs=True, share_outputs=True
        ).to_tuple()

    return openvino.__version__.split("-")[0], load


def main(name: str, threads: str, path: str) -> None:
    version, load = {"ORT": _onnx_runtime, "OpenVINO": _openvino}[name](int(threads))
    idle_bytes = peak_rss(os.getpid())
    start = time.perf_counter()
    run = load(path)
    seconds = time.perf_counter() - start
    serve(
        version,
        lambda _op, inputs, _attrs: partial(run, inputs),
        load_seconds=seconds,
        idle_bytes=idle_bytes,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
