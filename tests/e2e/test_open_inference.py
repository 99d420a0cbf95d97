"""The Open Inference Protocol, called with the real tritonclient."""

import contextlib
import itertools
import signal

import grpc
import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
from harness import (
    FAULTS,
    NUMPY_DTYPES,
    ROOT,
    Client,
    Server,
    failure,
    load_messages,
    pb,
    tensor,
    wait_for,
)
from numpy.testing import assert_allclose, assert_array_equal
from tritonclient.grpc import service_pb2 as theirs
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

X = np.arange(6, dtype=np.float32).reshape(2, 3)
GRAPH = """format_version: 1 graph {
  inputs { name: "x" dtype: DT_FLOAT shape: [-1, 3] }
  nodes { name: "places" op_type: "Where" inputs: "x" }
  nodes { name: "y" op_type: "Neg" inputs: "x" }
  outputs: ["places", "y"] }"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    graphs = tmp_path_factory.mktemp("graphs")
    for name in ("find", "Sign"):
        (graphs / f"{name}.textproto").write_text(GRAPH)
    (graphs / "imaginary.textproto").write_text("""format_version: 1 graph {
      inputs { name: "x" dtype: DT_FLOAT shape: 1 }
      constants { name: "i" dtype: DT_COMPLEX64 float_values: [0, 1] } outputs: "i" }""")
    flags = ("--graphs", graphs, "--plugin", FAULTS, "--memory-limit=256MiB")
    with Server(*flags, metrics=True) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield GRPCInferenceServiceStub(channel)


def inputs(**arrays):
    return [
        triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in arrays.items()
    ]


def test_our_proto_agrees_with_tritons():
    def compare(ours, their):
        for field in ours.fields:
            twin = their.fields_by_name[field.name]
            assert (field.number, field.type) == (twin.number, twin.type), field.full_name
            assert field.is_repeated == twin.is_repeated, field.full_name
            if field.message_type:
                compare(field.message_type, twin.message_type)
            for value in field.enum_type.values if field.enum_type else ():
                assert value.number == twin.enum_type.values_by_name[value.name].number

    file = load_messages(
        ROOT / "protos", "inference/open_inference.proto"
    ).ModelConfig.DESCRIPTOR.file
    (service,) = file.services_by_name.values()
    for method in service.methods:
        twin = theirs.DESCRIPTOR.pool.FindMethodByName(method.full_name)
        compare(method.input_type, twin.input_type)
        compare(method.output_type, twin.output_type)


def test_the_server_and_its_models(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata().name == "opserve"
    names = [model.name for model in client.get_model_repository_index().models]
    assert names == sorted(set(names))
    assert {"Exp", "Faulty", "find"} < set(names)
    assert all(client.is_model_ready(name, "1") for name in names)
    assert not client.is_model_ready("Nope")
    assert not client.is_model_ready("Exp", "2")


def test_metadata_and_config(client):
    def signature(model):
        metadata = client.get_model_metadata(model)
        return [(t.name, t.datatype, list(t.shape)) for t in (*metadata.inputs, *metadata.outputs)]

    graph = [("x", "FP32", [-1, 3]), ("places", "INT64", [-1, 2]), ("y", "FP32", [-1, 3])]
    assert signature("find") == signature("Sign") == graph
    assert signature("ConcatV2")[:2] == [("x0", "FP32", [-1]), ("concat_dim", "INT32", [-1])]
    config = client.get_model_config("MatMulV2", as_json=True)["config"]
    assert config["input"][2] == {
        "name": "bias",
        "data_type": "TYPE_FP32",
        "dims": ["-1"],
        "optional": True,
    }


def test_every_operators_metadata_has_the_dtypes_of_its_results():
    def results(name, dtypes):
        """The dtypes from a call on ones, or else from inference."""
        for shapes in itertools.product([(1,), (), (1, 1), (1, 1, 1, 1)], repeat=2):
            ones = {
                port: np.ones(shapes[min(i, 1)], dtype)
                for i, (port, dtype) in enumerate(dtypes.items())
            }
            with contextlib.suppress(InferenceServerException):
                outputs = client.infer(name, inputs(**ones)).get_response().outputs
                return [each.datatype for each in outputs]
        unranked = [
            {"name": port, "dtype": tensor(np.ones((), dtype)).dtype, "shape": [-2]}
            for port, dtype in dtypes.items()
        ]
        outputs = ours.infer_shape(pb.InferShapeRequest(op_type=name, inputs=unranked)).outputs
        return [np_to_triton_dtype(NUMPY_DTYPES[each.dtype]) for each in outputs]

    with (
        Server() as server,
        triton.InferenceServerClient(server.address) as client,
        Client(server.address) as ours,
    ):
        stated, given = {}, {}
        for name in (model.name for model in client.get_model_repository_index().models):
            attrs = ours.describe_op(pb.DescribeOpRequest(op_type=name)).attrs
            metadata, config = client.get_model_metadata(name), client.get_model_config(name).config
            if not all(each.HasField("default_value") for each in attrs):
                continue
            dtypes = {
                port.name: triton_to_np_dtype(port.datatype)
                for port, entry in zip(metadata.inputs, config.input, strict=True)
                if not entry.optional or (name, port.name) == ("Resize", "sizes")  # Or scales.
            }
            stated[name] = [each.datatype for each in metadata.outputs]
            given[name] = results(name, dtypes)
    assert stated == given
    assert stated["ArgMaxV2"] == stated["ArgMin"] == stated["NonZero"] == ["INT64"]


def test_an_unknown_output_is_refused_before_the_kernel_runs(stub):
    message = request("Faulty", outputs=[{"name": "z"}], parameters=text(in_kernel="abort"))
    assert 'unknown output "z"' in failure(lambda: stub.ModelInfer(message)).details()


@pytest.mark.parametrize("dtype", [*"?bhiqBHIQefd", ml_dtypes.bfloat16])
def test_every_datatype_and_shape_comes_back(client, dtype):
    for x in (X.astype(dtype), np.ones((), dtype), np.ones((2, 0), dtype)):
        y = client.infer("Identity", inputs(x=x)).as_numpy("y")
        assert_array_equal(y, x, strict=x.size > 0)


def test_large_tensors(client, rng):
    x1, x2 = rng.integers(0, 100, (2, 3 << 20), np.int32)
    assert_array_equal(client.infer("Sub", inputs(x2=x2, x1=x1)).as_numpy("y"), x1 - x2)


def test_a_graph_with_an_empty_output_and_chosen_outputs(client, server):
    result = client.infer("find", inputs(x=0 * X), request_id="é 7", priority=1, timeout=10**7)
    assert (result.get_response().id, result.get_response().model_version) == ("é 7", "1")
    assert result.as_numpy("places").shape == (0, 2)
    assert result.as_numpy("y").shape == (2, 3)
    for names in (["y"], ["y", "places"]):
        result = client.infer(
            "find", inputs(x=X), outputs=list(map(triton.InferRequestedOutput, names))
        )
        assert [output.name for output in result.get_response().outputs] == names
        assert_array_equal(result.as_numpy("y"), -X)
    assert server.metrics()['opserve_calls_total{op="find",rpc="ModelInfer",status="OK"}'] == 3


def test_parameters_are_attributes(client):
    def run(model, x, **parameters):
        return client.infer(model, inputs(x=x), parameters=parameters).as_numpy("y")

    for axes in ("0,1", "[0, 1]", " [0,-1] "):
        assert_allclose(run("SoftmaxV2", X, axes=axes), np.exp(X) / np.exp(X).sum(), rtol=1e-6)
    assert_allclose(run("SoftmaxV2", X, axes=0), np.exp(X) / np.exp(X).sum(0), rtol=1e-6)
    for slope in (2, 0.1, "0.1"):
        assert_array_equal(run("LeakyRelu", -X, negative_slope=slope), -X * np.float32(slope))
    for dtype in ("FP16", "float16"):
        assert run("Cast", X, dst_type=dtype).dtype == np.float16
    product = client.infer("MatMulV2", inputs(x1=X, x2=X), parameters={"transpose_x1": True})
    assert_array_equal(product.as_numpy("y"), X.T @ X)


def request(model="Neg", raw=(b"\0" * 4,), tensor=None, **fields):
    x = {"name": "x", "datatype": "FP32", "shape": [1]} | (tensor or {})
    return theirs.ModelInferRequest(model_name=model, inputs=[x], raw_input_contents=raw, **fields)


def text(**values):
    return {name: {"string_param": value} for name, value in values.items()}


@pytest.mark.parametrize(
    ("datatype", "field", "values", "dtype"),
    [
        ("BOOL", "bool", [True, False], "?"),
        ("INT8", "int", [-128, 127], "i1"),
        ("INT64", "int64", [-(1 << 63), 1], "i8"),
        ("UINT16", "uint", [65535, 0], "u2"),
        ("UINT64", "uint64", [(1 << 64) - 1, 0], "u8"),
        ("FP32", "fp32", [0.1, np.inf], "f4"),
        ("FP64", "fp64", [0.1, -0.0], "f8"),
    ],
)
def test_typed_contents(stub, datatype, field, values, dtype):
    x = {"datatype": datatype, "shape": [2], "contents": {f"{field}_contents": values}}
    response = stub.ModelInfer(request("Identity", (), x))
    assert response.raw_output_contents == [np.array(values, dtype).tobytes()]


def test_an_input_has_a_format(stub):
    message = request(
        "ResizeBilinearV2", (), {"shape": [1, 2, 1, 1], "parameters": text(format="NCHW")}
    )
    message.inputs[0].contents.fp32_contents.extend([1, 2])
    message.inputs.add(name="size", datatype="INT32", shape=[2], contents={"int_contents": [3, 4]})
    assert stub.ModelInfer(message).outputs[0].shape == [1, 2, 3, 4]


INVALID = [
    (request(raw=[b"abc"]), 'Neg: input "x": '),
    (request(raw=[b"abcd", b""]), "has 2 entries for 1 inputs"),
    (request(raw=()), 'Neg: input "x": '),
    (request(tensor={"contents": {"fp32_contents": [1]}}), "cannot be mixed"),
    (request(raw=(), tensor={"datatype": "INT8", "contents": {"int_contents": [300]}}), "300"),
    (request(tensor={"datatype": "BYTES"}), 'datatype "BYTES" is not one of FP32'),
    (request(tensor={"shape": [-1]}), 'Neg: input "x": '),
    (request(tensor={"shape": [1 << 62, 8]}), 'Neg: input "x": '),
    (request(tensor={"name": "INPUT0"}), 'unknown input "INPUT0"; the inputs are x'),
    (request(tensor={"parameters": text(shared_memory_region="r")}), "shared memory is not served"),
    (request(outputs=[{"name": "z"}]), 'Neg: unknown output "z"; the outputs are y'),
    (request(outputs=[{"name": "y"}] * 2), "asked for twice"),
    (request(outputs=[{"name": "y", "parameters": text(classification="3")}]), "takes none"),
    (request(id="i" * 300_000), "above the limit"),
    (request(parameters=text(axis="1")), 'Neg: unknown attribute "axis"'),
    (request("find", parameters=text(axis="1")), 'find: unknown parameter "axis"'),
    (request("find"), 'graph "find": input "x" is float32[1]'),
    (request("SoftmaxV2", parameters=text(axes="0;1")), 'parameter "axes": "0;1" is not a number'),
    (request("SoftmaxV2", parameters={"axes": {"double_param": 0.5}}), "does not fit int64"),
    (request("SoftmaxV2", parameters={"axes": {}}), "has no value"),
    (request("SoftmaxV2", parameters=text(axes="0," * 40_000)), "above the limit of 64 KiB"),
    (request("imaginary"), 'imaginary: output "i" is complex64, which this protocol lacks'),
]


@pytest.mark.parametrize(("message", "said"), INVALID, ids=range(len(INVALID)))
def test_a_wrong_request_is_explained(stub, message, said):
    error = failure(lambda: stub.ModelInfer(message))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert said in error.details()


def test_other_failures_and_the_memory_budget(client, server):
    def status(model, arrays, **options):
        with pytest.raises(InferenceServerException) as raised:
            client.infer(model, inputs(**arrays), **options)
        return str(raised.value)

    before = server.metrics()["opserve_memory_used_bytes"]
    assert 'NOT_FOUND] unknown model "fnid"; did you mean find' in status("fnid", {"x": X})
    assert 'has no version "2"' in status("find", {"x": X}, model_version="2")
    huge = {"dims": np.int64([1 << 30]), "value": np.ones((), np.float32)}
    assert "RESOURCE_EXHAUSTED" in status("Fill", huge)
    hang = {"parameters": {"in_kernel": "await_cancel"}, "client_timeout": 0.2}
    assert "DEADLINE_EXCEEDED" in status("Faulty", {"x": X}, **hang)
    hang = {"parameters": hang["parameters"], "timeout": 50_000}
    assert "DEADLINE_EXCEEDED" in status("Faulty", {"x": X}, **hang)
    wait_for(lambda: server.metrics()["opserve_open_rpcs"] == 0, "the call to end")
    wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] <= before, "its memory")


def test_probes_need_no_token_and_follow_a_drain(tmp_path):
    (tmp_path / "tokens").write_text("secret")
    with (
        Server("--token-file", tmp_path / "tokens", "--drain-delay=60s") as server,
        triton.InferenceServerClient(server.address) as client,
    ):
        assert client.is_server_ready()
        result = client.infer("Neg", inputs(x=X), headers={"authorization": "Bearer secret"})
        assert_array_equal(result.as_numpy("y"), -X)
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: not client.is_server_ready(), "the drain")
        assert client.is_server_live()
