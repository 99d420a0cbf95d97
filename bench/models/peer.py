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

Run = Callable[[Inputs], Any]
# Loads a model, and gives what makes a Run for each stream.
Load = Callable[[str], Callable[[], Run]]


def _onnx_runtime(threads: int, streams: int) -> tuple[str, Load]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads // streams

    def load(path: str) -> Callable[[], Run]:
        session = onnxruntime.InferenceSession(path, options)
        return lambda: partial(session.run, None)

    return onnxruntime.__version__, load


def _openvino(threads: int, streams: int) -> tuple[str, Load]:
    import openvino

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY" if streams == 1 else "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
    }

    def make_run(model: Any) -> Run:
        infer = partial(model.create_infer_request().infer, share_inputs=True, share_outputs=True)
        return lambda inputs: infer(inputs).to_tuple()

    def load(path: str) -> Callable[[], Run]:
        return partial(make_run, core.compile_model(path, "CPU", settings))

    return openvino.__version__.split("-")[0], load


PEERS = {"ORT": _onnx_runtime, "OpenVINO": _openvino}


def main(name: str, threads: str, path: str) -> None:
    version, load = PEERS[name](int(threads), 1)
    idle_bytes = peak_rss(os.getpid())
    start = time.perf_counter()
    run = load(path)()
    seconds = time.perf_counter() - start
    serve(
        version,
        lambda _op, inputs, _attrs: partial(run, inputs),
        load_seconds=seconds,
        idle_bytes=idle_bytes,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
