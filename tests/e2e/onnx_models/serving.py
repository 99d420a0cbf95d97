"""Makes small ONNX models, serves them, and compares the results with a reference."""

import contextlib
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import grpc
import numpy as np
import onnx
from graphs import run
from harness import SERVER, Client, Server, clean_environment
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

IR_VERSION = 10


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict
    name: str = ""


@dataclass
class Refused:
    message: str


def declare(name, array, free=False):
    """With `free`, only the rank is declared."""
    array = np.asarray(array)
    shape = [f"{name}_{axis}" for axis in range(array.ndim)] if free else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def make_graph(nodes, inputs, outputs, constants=None):
    """An output may be just a name."""
    outputs = [
        onnx.ValueInfoProto(name=each) if isinstance(each, str) else each for each in outputs
    ]
    constants = [numpy_helper.from_array(np.asarray(a), n) for n, a in (constants or {}).items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, constants)


def make_model(graph, opset=21, domains=(), **fields):
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(each, 1) for each in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, **fields)


def node_case(op_type, *arrays, opset=21, fed=1, free=True, outputs=1, **attrs):
    """One node. The first `fed` arrays are inputs and the rest constants; None leaves one out."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    given = [(name, np.asarray(array)) for name, array in zip(names, arrays, strict=True) if name]
    results = [f"y{i}" for i in range(outputs)]
    graph = make_graph(
        [helper.make_node(op_type, names, results, **attrs)],
        [declare(name, array, free) for name, array in given[:fed]],
        results,
        dict(given[fed:]),
    )
    shapes = [array.shape for _, array in given]
    return Case(make_model(graph, opset), dict(given[:fed]), f"{op_type}-{opset} {shapes} {attrs}")


def load_failure(*flags):
    """Why a server does not start with these flags. It must fail at its address if they load."""
    command = [SERVER, *map(str, flags), "--listen=unix:/dev/null/none"]
    result = subprocess.run(
        command, env=clean_environment(), capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == 1, result.stderr
    message = result.stderr.splitlines()[-1]
    return None if "cannot listen" in message else message


@contextlib.contextmanager
def serving(models, *flags):
    """A client of a server that has the models, which are given by name."""
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models.items():
            onnx.save(model, f"{folder}/{name}.onnx")
        loaded = [f"--model={folder}/{name}.onnx" for name in models]
        with Server(*loaded, *flags) as server, Client(server.address) as client:
            yield client


def results_of(cases):
    """For each case its outputs, or Refused. There may be thousands, so they share servers."""
    most_at_once = 200
    if len(cases) > most_at_once:
        return results_of(cases[:most_at_once]) + results_of(cases[most_at_once:])
    results = [None] * len(cases)
    with tempfile.TemporaryDirectory() as folder:
        for index, case in enumerate(cases):
            Path(folder, f"{index}.onnx").write_bytes(case.model.SerializeToString())

        def flags(indices):
            return [f"--model={folder}/{index}.onnx" for index in indices]

        rest = range(len(cases))
        while rest and (message := load_failure(*flags(rest))):
            index = int(re.search(r"/(\d+)\.onnx: ", message)[1])
            results[index] = Refused(message)
            rest = range(index + 1, len(cases))

        loading = [index for index, result in enumerate(results) if result is None]
        with Server(*flags(loading)) as server, Client(server.address) as client:
            for index in loading:
                try:
                    results[index] = run(client, str(index), **cases[index].inputs)
                except grpc.RpcError as error:
                    if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                        error.add_note(cases[index].name)
                        raise
                    results[index] = Refused(error.details())
    return results


def unoptimized_session(model):
    """ONNX Runtime's optimizer has faults of its own. `model` may be a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def by_onnx_runtime(case):
    return unoptimized_session(case.model).run(None, case.inputs)


def by_onnx_reference(case):
    return ReferenceEvaluator(case.model).run(None, case.inputs)


def difference(actual, expected, rtol, atol):
    """What is wrong with a case's outputs, if anything."""
    if isinstance(actual, Refused):
        return actual.message
    for index, (ours, theirs) in enumerate(zip(actual, map(np.asarray, expected), strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"output {index}: {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        if ours.dtype.kind in "biu":
            agrees = ours == theirs
        else:
            ours, theirs = ours.astype(np.complex128), theirs.astype(np.complex128)
            agrees = np.isclose(ours, theirs, rtol, atol, equal_nan=True)
        if not agrees.all():
            return f"output {index}: {ours[~agrees][:4]}, not {theirs[~agrees][:4]}"
    return None


def assert_agree(cases, reference=by_onnx_runtime, rtol=1e-4, atol=1e-5):
    assert cases
    differences = [
        f"{case.name}: {found}"
        for case, actual in zip(cases, results_of(cases), strict=True)
        if (found := difference(actual, reference(case), rtol, atol))
    ]
    assert not differences, f"{len(differences)} of {len(cases)}:\n" + "\n".join(differences[:30])


def assert_refused(case, message):
    (result,) = results_of([case])
    assert isinstance(result, Refused)
    assert message in result.message
