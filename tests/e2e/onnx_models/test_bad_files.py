"""Each gets one message that names the cause."""

import io
import zipfile

import numpy as np
import onnx
import pytest
from graphs import run
from harness import failure, refusal
from onnx import TensorProto, helper
from onnx.helper import make_node
from safetensors.numpy import save
from serving import declare, make_graph, make_model, serving

X = np.float32([1, 2, 3])


def model_of(*nodes, inputs=None, constants=None, **fields):
    inputs = [declare("x", X)] if inputs is None else inputs
    return make_model(make_graph(nodes, inputs, ["y"], constants), **fields)


def with_weights(**fields):
    model = model_of(make_node("Add", ["x", "w"], ["y"]))
    model.graph.initializer.add(
        **({"name": "w", "data_type": TensorProto.FLOAT, "dims": [3]} | fields)
    )
    return model


def with_external(**entries):
    entries = [{"key": key, "value": str(value)} for key, value in entries.items()]
    return with_weights(data_location=TensorProto.EXTERNAL, external_data=entries)


def as_pytorch_saves():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02")
    return file.getvalue()


def with_functions(count, calls):
    """Each calls the next so many times, and the last the first if that is once."""

    def call(index, source, target):
        return make_node(f"F{index % count}", [source], [target], domain="own")

    opsets = [helper.make_opsetid("", 21)]
    functions = []
    for i in range(count):
        nodes = [call(i + 1, f"v{k}", f"v{k + 1}") for k in range(calls)]
        if i == count - 1 and calls > 1:
            nodes = [make_node("Neg", ["v0"], [f"v{calls}"])]
        functions.append(helper.make_function("own", f"F{i}", ["v0"], [f"v{calls}"], nodes, opsets))
    return model_of(call(0, "x", "y"), functions=functions)


NEG = make_node("Neg", ["x"], ["y"])
UNSUPPORTED = [
    make_node("MatMulNBits", ["x"], ["a"], "/q_proj", domain="com.microsoft"),
    make_node("MatMulNBits", ["a"], ["b"], domain="com.microsoft"),
    make_node("Gelu", ["b"], ["c"], domain="com.microsoft"),
    make_node("StringNormalizer", ["c"], ["y"], "lower"),
]
BAD_MODELS = {
    '3 operators are not supported: StringNormalizer (1 node, "lower"), com.microsoft.Gelu '
    '(1 node, "c"), com.microsoft.MatMulNBits (2 nodes, the first "/q_proj")': model_of(
        *UNSUPPORTED
    ),
    "ai.onnx.ml.Scaler": model_of(make_node("Scaler", ["x"], ["y"], domain="ai.onnx.ml")),
    "the file is empty": b"",
    "or is truncated": with_weights(raw_data=X.tobytes()).SerializeToString()[:-20],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "as PyTorch saves": as_pytorch_saves(),
    ".safetensors file": save({"w": X}),
    "it is text": b"<!DOCTYPE html>",
    'initializer "w": external data "none": No such file': with_external(location="none"),
    "has 12 bytes, too few for 12 at offset 4": with_external(location="data", offset=4),
    "at offset 18446744073709551615": with_external(location="data", offset=2**64 - 1),
    "it takes 12 bytes, but has 8": with_external(location="data", length=8),
    '"../outside": the path must stay within': with_external(location="../outside"),
    '"link": the path must stay within': with_external(location="link"),
    "takes 12 bytes, but has 4": with_weights(float_data=[1]),
    "too many elements": with_weights(dims=[2**62, 8]),
    "negative dim": with_weights(dims=[-3]),
    "float8e4m3fn is not supported": with_weights(data_type=TensorProto.FLOAT8E4M3FN),
    "is in a cycle": model_of(make_node("Neg", ["y"], ["a"]), make_node("Neg", ["a"], ["y"])),
    'two nodes give the value "y"': model_of(NEG, NEG),
    'node "y" (Neg): "z" is no input': model_of(make_node("Neg", ["z"], ["y"])),
    'attribute "axis" is not supported': model_of(make_node("Neg", ["x"], ["y"], axis=1)),
    "cannot broadcast": model_of(make_node("Add", ["x", "w"], ["y"]), constants={"w": X[:2]}),
    "its opset is 5": model_of(make_node("Add", ["x", "x"], ["y"]), opset=5),
    "its opset is 99": model_of(NEG, opset=99),
    'input "x": strings': model_of(NEG, inputs=[helper.make_tensor_value_info("x", 8, [1])]),
    "sequences are not": model_of(
        NEG, inputs=[helper.make_tensor_sequence_value_info("x", 1, [1])]
    ),
    "a function calls itself": with_functions(2, 1),
    "inlined, it has more than the limit of 200000 nodes": with_functions(20, 3),
    "it has more than the limit of 200000 nodes": model_of(*[onnx.NodeProto()] * 200_001),
}


@pytest.mark.parametrize("message", BAD_MODELS, ids=range(len(BAD_MODELS)))
def test_a_bad_model_stops_the_server(tmp_path, message):
    folder = tmp_path / "model"
    folder.mkdir()
    for data in (folder / "data", tmp_path / "outside"):
        data.write_bytes(X.tobytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    model = BAD_MODELS[message]
    (folder / "m.onnx").write_bytes(
        model if isinstance(model, bytes) else model.SerializeToString()
    )
    said = refusal("--listen=127.0.0.1:0", "--model", folder / "m.onnx")
    assert "m.onnx: " in said
    assert message in said


def test_a_missing_file_a_taken_name_and_weights_above_the_budget(tmp_path):
    path = tmp_path / "m.onnx"
    assert "No such file" in refusal("--model", path)
    onnx.save(make_model(make_graph([], [], ["w"], {"w": np.zeros(1 << 20)})), path)
    assert 'the name "m" is taken' in refusal("--model", path, "--model", path)
    assert "memory limit" in refusal("--model", path, "--memory-limit=4MiB")


def test_folding_does_not_blow_a_small_file_up():
    """Each constant fits the budget, and is made when a call needs it."""
    nodes = []
    for i in range(40):
        value = helper.make_tensor("", TensorProto.FLOAT, [1], [i])
        nodes.append(make_node("ConstantOfShape", ["shape"], [f"c{i}"], value=value))
        nodes.append(make_node("Gather", [f"c{i}", "x"], [f"g{i}"]))
    nodes.append(make_node("Sum", [f"g{i}" for i in range(40)], ["y"]))
    models = {
        str(size): model_of(*nodes, inputs=[declare("x", 0)], constants={"shape": [size]})
        for size in (1 << 18, 1 << 21, 1 << 40)
    }
    with serving(models, "--memory-limit=32MiB") as client:
        for size in (1 << 18, 1 << 21):
            assert run(client, str(size), x=7)[0] == sum(range(40))
        assert "memory limit" in failure(lambda: run(client, str(1 << 40), x=7)).details()


def test_branches_share_what_folding_may_take():
    def branch(name):
        nodes = [make_node("ConstantOfShape", ["shape"], [f"{name}_full"])]
        nodes.append(make_node("Gather", [f"{name}_full", "x"], [name]))
        return make_graph(nodes, [], [name])

    names = [f"y{i}" for i in range(40)]
    nodes = [
        make_node("If", ["c"], [y], then_branch=branch(f"{y}a"), else_branch=branch(f"{y}b"))
        for y in names
    ]
    nodes.append(make_node("Sum", names, ["y"]))
    inputs = [declare("x", 0), declare("c", True)]
    model = model_of(*nodes, inputs=inputs, constants={"shape": [1 << 18]})
    with serving({"m": model}, "--memory-limit=32MiB") as client:
        assert run(client, "m", x=7, c=True)[0] == 0


def test_constants_that_a_function_repeats_count_in_the_budget(tmp_path):
    body = [make_node("Constant", [], ["v"], value_ints=[1] * 100_000)]
    function = helper.make_function("own", "F", [], ["v"], body, [helper.make_opsetid("", 21)])
    calls = [make_node("F", [], [f"c{i}"], domain="own") for i in range(500)]
    onnx.save(model_of(*calls, NEG, functions=[function]), tmp_path / "m.onnx")
    said = refusal("--model", tmp_path / "m.onnx", "--memory-limit=64MiB")
    assert '(Constant) within node "c' in said
    assert "memory limit" in said
