"""What the Python client sends and returns. Each test runs with both clients."""

import asyncio
import inspect
import pickle
import pydoc

import ml_dtypes
import numpy as np
import opserve
import pytest
from harness import FAULTS, WIRE_DTYPES, Server, wait_for
from numpy.testing import assert_allclose, assert_array_equal
from opserve import DimRange, Graph, InvalidArgumentError, Node, Resident, Spec, Tagged
from python_clients import CLIENTS

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def full_server(tmp_path_factory):
    graphs = tmp_path_factory.mktemp("graphs")
    (graphs / "best.textproto").write_text("""format_version: 1 graph {
      description: "The two largest."
      inputs { name: "x" dtype: DT_FLOAT shape: [-1, 3] }
      constants { name: "k" dtype: DT_INT32 int_values: 2 }
      nodes { name: "top" op_type: "TopKV2" inputs: ["x", "k"] attrs { key: "dim" value { i: 1 } } }
      outputs: ["top:values", "top:indices"] }""")
    with Server("--graphs", graphs, "--plugin", FAULTS, "--max-message-size=8MiB") as running:
        yield running


@pytest.fixture(params=CLIENTS)
def client(request, full_server):
    with request.param(full_server.address) as connected:
        yield connected


def assert_same(got, want):
    assert_array_equal(got, want, strict=True)


def test_one_output_is_an_array_of_ones_own(client):
    y = client.run("Exp", X)
    assert (y.dtype, y.shape) == (X.dtype, X.shape)
    assert_allclose(y, np.exp(X), rtol=1e-6)
    assert y.flags.writeable
    assert y.flags.aligned


def test_several_outputs_are_a_named_tuple(client):
    top = client.run("TopKV2", X, 2)
    assert top._fields == ("values", "indices")
    assert_same(top.indices, np.int32([[2, 1], [2, 1]]))
    assert_same(pickle.loads(pickle.dumps(top)).values, X[:, :0:-1])


@pytest.mark.parametrize("dtype", WIRE_DTYPES, ids=str)
def test_every_dtype_and_shape_comes_back(client, dtype):
    for x in (X.astype(dtype), np.ones((), dtype), np.ones((2, 0), dtype)):
        assert_same(client.run("Identity", x), x)


class OnlyDLPack:
    def __dlpack__(self, **options):
        return X.T.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


def test_any_layout_is_taken(client):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1)
    for x in (X.T, X[::-1, ::2], np.broadcast_to(X, (2, 2, 3)), unaligned, np.float32(3)):
        assert_same(client.run("Identity", x), np.array(x))
    for dtype in ("f4", "i2", "c8"):
        assert_same(client.run("Identity", X.T.astype(">" + dtype)), X.T.astype(dtype))
    assert_same(client.run("Identity", OnlyDLPack()), X.T)


def test_pytorch_tensors(client):
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, requires_grad=True)
    assert_same(client.run("Identity", x.T), X.T)
    assert_same(client.run("Identity", x.bfloat16().T), X.T.astype(ml_dtypes.bfloat16))
    assert_same(client.run("Identity", (x * 1j).conj()), (X * 1j).conj())
    with pytest.raises(InvalidArgumentError, match="no dense array"):
        client.run("Identity", x.to_sparse())


def test_python_numbers_follow_the_arrays_beside_them(client):
    for dtype in (np.float16, ml_dtypes.bfloat16, np.int8):
        assert_same(client.run("Add", 1, X.astype(dtype)), (X + 1).astype(dtype))
    assert_same(client.run("Add", 1, [0.5]), np.float64([1.5]))
    assert_same(client.run("Sqrt", [4, 9]), np.float64([2, 3]))
    assert_same(client.run("ReduceSum", X, [0]), X.sum(0))
    assert_same(client.run("Add", 1.0, 1j), np.array(1 + 1j))
    assert_same(client.run("ConcatV2", [[1, 2], []], 0), np.int64([1, 2]))
    one = np.ones((1, 1), np.int32)
    assert_same(client.run("MatMulV2", one, one, [1]), 2 * one)
    with pytest.raises(InvalidArgumentError, match="dtype bool"):
        client.run("GatherV2", X, [True, False], 0)
    for number in (0.5, 300):  # Neither is cut down to fit.
        with pytest.raises(InvalidArgumentError, match="int8"):
            client.run("Add", X.astype(np.int8), number)


def test_inputs_by_name_in_lists_and_left_out(client):
    assert_same(client.run("Sub", x2=X, x1=X * 3), X * 2)
    assert_same(client.run("MatMulV2", X, X, None, transpose_x2=True), X @ X.T)
    assert_same(client.run("MatMulV2", X, X.T, bias=[1, 2]), X @ X.T + np.float32([1, 2]))
    joined = np.concatenate([X, X + 1], 1)
    assert_same(client.run("ConcatV2", [X, X + 1], 1), joined)
    assert_same(client.run("ConcatV2", X, X + 1, 1), joined)
    assert_same(client.run("AddN", {"a": X, "b": X}.values()), 2 * X)
    (only,) = client.run("Split", 0, X, num_split=1)
    assert_same(only, X)


def test_attributes(client):
    for dtype in (np.float16, np.dtype("float16"), "float16"):
        assert_same(client.run("Cast", X, dst_type=dtype), X.astype(np.float16))
    with pytest.raises(InvalidArgumentError, match="dtype float is not one of"):
        client.run("Cast", X, dst_type="float")
    by_column = np.exp(X) / np.exp(X).sum(0)
    for axes in (0, [0], (np.int64(0),), np.array([0]), range(1)):
        assert_allclose(client.run("SoftmaxV2", X, axes=axes), by_column, rtol=1e-6)
    assert_same(client.run("LeakyRelu", -X, attrs={"negative_slope": 2}), -2 * X)
    assert_same(client.run("TopKV2", X, 1, largest=None).values, X[:, 2:])


def test_formats_quantized_dtypes_and_declared_outputs(client):
    image = np.ones((1, 3, 2, 2), np.float32)
    assert client.run("ResizeBilinearV2", Tagged(image, format="nchw"), [4, 5]).shape == (
        1,
        3,
        4,
        5,
    )
    quantized = Tagged(np.int8([1, -2]), dtype="qint8")
    assert client.infer("Identity", quantized) == Spec("qint8", [2])
    assert_same(client.run("Identity", quantized), np.int8([1, -2]))
    assert_same(client.run("Shapeless", X, outputs=[Spec("uint8", [3])]), np.uint8([0, 1, 2]))


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((X, X), {}, "Exp: got 2 inputs; it takes x"),
        ((X,), {"x": X}, 'Exp: input "x" is given twice'),
        ((), {}, "Exp: got 0 inputs"),
        ((np.array(["a"]),), {}, 'Exp: tensor "x": dtype <U1 is not one of'),
        ((np.ma.array(X),), {}, "would lose its mask"),
        (([[1], [2, 3]],), {}, "this list is no dense array"),
        ((Tagged(X, format="CHW"),), {}, "format 'CHW' is not one of"),
        ((Tagged(X, dtype="qint8"),), {}, "qint8 takes an array of int8"),
        ((X,), {"base": [1, "e"]}, 'attribute "base": a list cannot mix Int and String'),
        ((X,), {"base": 1 << 64}, 'attribute "base": .*out of range'),
        ((X,), {"expires_in": 2}, "works only with keep"),
        ((X,), {"keep": "y"}, "keep maps outputs"),
        ((X,), {"bass": 2}, 'Exp: unknown attribute "bass"'),
    ],
)
def test_a_wrong_call_is_explained(client, arguments, keywords, message):
    with pytest.raises(InvalidArgumentError, match=message):
        client.run("Exp", *arguments, **keywords)


def test_errors_have_their_kind_and_the_servers_message(client, full_server):
    with pytest.raises(opserve.NotFoundError, match="did you mean Exp"):
        client.run("Expp", X)
    with pytest.raises(opserve.ResourceExhaustedError, match="memory limit"):
        client.run("Fill", [1 << 45], np.float32(0))
    with pytest.raises(opserve.DeadlineExceededError):
        client.run("Faulty", X, in_kernel="await_cancel", timeout=0.2)
    with pytest.raises(opserve.InternalError, match="Faulty: the kernel left") as raised:
        client.run("Faulty", X, in_kernel="grow")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.request_id) == (opserve.InternalError, raised.value.request_id)
    assert copy.request_id


def test_large_inputs_go_in_chunks(client, full_server, rng):
    """They are above the server's --max-message-size."""
    x = rng.integers(0, 100, (2200, 1001), np.int32)
    assert_same(client.run("Sub", x.T, 1), x.T - 1)
    assert_same(client.run("ConcatV2", [x, x[:0], x], 0), np.concatenate([x, x]))
    assert client.infer("Abs", x) == Spec(np.int32, x.shape)
    with pytest.raises(InvalidArgumentError, match='Exp: input "x": dtype int32') as raised:
        client.run("Exp", x)
    wait_for(lambda: raised.value.request_id in full_server.log, "its line in the log")
    assert_same(client.get(client.put("large", x)), x)
    with pytest.raises(InvalidArgumentError, match="4096 bytes"):
        client.put("n" * 5000, x)
    client.delete("large")


def test_inference(client):
    assert client.infer("Add", Spec("float32", [None, 1]), X[0]) == Spec(np.float32, [-1, 3])
    assert client.infer("Exp", Spec(np.float16)) == Spec("float16", None)
    assert client.infer("Where", X).shape == (DimRange(0, 6), 2)
    assert client.infer("Abs", Spec("int8", [DimRange(1, 8), 2])).shape == ((1, 8), 2)
    assert client.infer("TopKV2", Spec("float32", [5, 9]), 4).indices == Spec("int32", [5, 4])


def test_descriptions(client):
    assert client.list_ops()["Sqrt"] == client.describe("Sqrt").description.splitlines()[0]
    prototype = client.describe("LayerNorm")
    assert opserve.Attribute("epsilon", "Float", 1e-7) in prototype.attrs
    assert "begin_norm_axis: Int = 0" in prototype.help
    assert [port.kind for port in client.describe("ConcatV2").inputs] == ["dynamic", "required"]


def test_operators_as_functions(full_server):
    with opserve.Client(full_server.address) as client:
        assert_same(client.ops.Neg(x=X), -X)
        assert client.list_ops()["Neg"] in pydoc.plain(pydoc.render_doc(client.ops.Neg))
        assert "Neg" in dir(client.ops)

    async def concurrently():
        async with opserve.AsyncClient(full_server.address) as client:
            return await asyncio.gather(*(client.ops.Mul(X, n) for n in range(20)))

    assert_same(np.stack(asyncio.run(concurrently())), np.stack([X * n for n in range(20)]))


def test_graphs(client):
    nodes = [Node("p", "MatMulV2", ["x", "w"], {"transpose_x2": True}), Node("y", "Neg", "p")]
    graph = Graph(nodes, ["y"], constants={"w": X})
    assert_same(client.run_graph(graph, x=X), -X @ X.T)
    assert client.infer_graph(graph, x=Spec("float32", [7, 3])) == Spec("float32", [7, 2])

    assert client.list_graphs() == {"best": "The two largest."}
    assert_same(client.run_graph("best", X).top_values, X[:, :0:-1])
    assert client.infer_graph("best").top_indices == Spec("int32", [None, 2])
    assert client.describe_graph("best") == Graph(
        [Node("top", "TopKV2", ("x", "k"), {"dim": 1})],
        ("top:values", "top:indices"),
        constants={"k": Spec("int32", [])},
        inputs={"x": Spec("float32", [None, 3])},
        description="The two largest.",
    )


def test_resident_tensors(client):
    table = client.put("table", X, expires_in=100)
    (info,) = client.list_tensors().values()
    assert (info.spec, info.size_bytes) == (Spec("float32", [2, 3]), 24)
    assert 0 < info.expires_in <= 100
    assert_same(client.run("Mul", table, 2, timeout=np.float32(60)), 2 * X)
    top = client.run_graph("best", x=table, keep={"top:values": "table"})
    assert top.top_values == Resident("table")
    assert_same(client.get(client.run("Neg", table, keep={"y": table})), -X[:, :0:-1])
    client.delete(table)
    with pytest.raises(opserve.FailedPreconditionError, match="table"):
        client.run("Neg", table)


def test_both_clients_have_the_same_methods():
    def methods(cls):
        found = inspect.getmembers(cls, inspect.isfunction)
        return {name: inspect.signature(each) for name, each in found if name[0] != "_"}

    assert methods(opserve.AsyncClient) == methods(opserve.Client)
