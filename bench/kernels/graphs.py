"""The rows for graphs: the examples beside ONNX Runtime, and a chain beside separate calls."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .agreement import agree
from .calls import Call, uniform
from .contenders import BenchmarkError, outputs_of
from .field import Cells, Field

MAKE_DEMO = Path(__file__).parents[2] / "examples/graphs/make_demo.py"
EXAMPLES = {
    "embedding_search.textproto": ["queries", "table"],
    "detection.json": ["boxes", "logits"],
    "encoder_layer.textproto": ["x"],
}
CHAIN = ["Acos", "Neg", "Exp", "Sqrt", "Tanh", "Relu", "Sigmoid", "Reciprocal"]
CHAIN_BYTES = 4 << 20


def example_beside_onnxruntime(field: Field, file_name: str) -> Cells:
    demo = field.folder / "demo"
    if not demo.exists():
        subprocess.run([sys.executable, MAKE_DEMO, demo], check=True)
    path = demo / file_name
    call = Call(path.stem, {name: np.load(demo / f"{name}.npy") for name in EXAMPLES[file_name]})
    request = field.request(call) | {"graph": str(path)}
    peer = next(each for each in field.peers if each.name == "ORT")
    if not agree(call, *(outputs_of(each, request, field.folder) for each in (field.ours, peer))):
        raise BenchmarkError(f"{call.op}: opserve and {peer.name} disagree")
    times = field.race({"ours": (field.ours, request), "other": (peer, request)})
    return _beside(times["other"], times["ours"])


@contextmanager
def _serving(program: Path) -> Iterator[str]:
    command: list[str | Path] = [program, "--listen=127.0.0.1:0", "--threads=2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"listening address=(\S+)", line) for line in server.stderr or [])
            yield next(match[1] for match in found if match)
        finally:
            server.kill()


def chain_beside_calls(field: Field) -> Cells:
    nodes = [
        {"name": op, "op_type": op, "inputs": [before]}
        for before, op in zip(["x", *CHAIN], CHAIN, strict=False)
    ]
    inputs = [{"name": "x", "dtype": "DT_FLOAT", "shape": [-1]}]
    graph = {"inputs": inputs, "nodes": nodes, "outputs": CHAIN[-1:]}
    path = field.folder / "chain.json"
    path.write_text(json.dumps({"format_version": 1, "graph": graph}))
    local = field.request(Call("chain", {"x": uniform((CHAIN_BYTES // 4,))})) | {"graph": str(path)}
    with _serving(field.server_program) as address:
        whole = local | {"server": address}
        apart = whole | {"node_by_node": True}
        one, other = (outputs_of(field.ours, each, field.folder)[0] for each in (whole, apart))
        if not np.array_equal(one, other):
            raise BenchmarkError("the chain and its separate calls disagree")
        times = field.race({"ours": (field.ours, whole), "other": (field.ours, apart)})
    buffers = field.ours.ask(local)["peak_bytes"] / CHAIN_BYTES
    return _beside(times["other"], times["ours"]) | {"Peak buffers": buffers}


def _beside(other: float, ours: float) -> Cells:
    return {"Other ms": other, "Graph ms": ours, "Ratio": other / ours}
