"""The Open Inference Protocol over HTTP, called with the real tritonclient and with curl."""

import json
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
import tritonclient.grpc
import tritonclient.http as triton
from harness import FAULTS
from http_clients import NEG, HttpServer, body, curl
from numpy.testing import assert_array_equal
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

X = np.arange(6, dtype=np.float32).reshape(2, 3)
JSON_LENGTH = "Inference-Header-Content-Length"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its models give y = x * their version."""
    repository = tmp_path_factory.mktemp("repository")
    for name, version in [("scale", 1), ("scale", 3), ("counted", 1), ("counted", 2)]:
        (repository / name / str(version)).mkdir(parents=True)
        (repository / name / "config.pbtxt").write_text("version_policy { all {} }")
        model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
          g (float[n, 3] x) => (float[n, 3] y, float[n, 3] z) <float k = {{{version}}}> {{
            y = Mul(x, k)
            z = Neg(x) }}""")
        onnx.save(model, repository / name / str(version) / "model.onnx")
    flags = ("--model-repository", repository, "--plugin", FAULTS, "--memory-limit=256MiB")
    with HttpServer(*flags) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.http) as connected:
        yield connected


def given(name, x, binary=True):
    described = triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype))
    return described.set_data_from_numpy(x, binary)


def wanted(**binary):
    return [triton.InferRequestedOutput(name, flag) for name, flag in binary.items()]


def test_the_server_and_its_models(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert {"statistics", "binary_tensor_data"} < set(client.get_server_metadata()["extensions"])
    readiness = [client.is_model_ready("scale", version) for version in ("", "1", "2", "3", "x")]
    assert readiness == [True, True, False, True, False]
    assert not client.is_model_ready("Nope")
    index = [each for each in client.get_model_repository_index() if each["name"] == "scale"]
    assert [(each["version"], each["state"]) for each in index] == [("1", "READY"), ("3", "READY")]
    metadata = client.get_model_metadata("scale", "1")
    assert metadata["versions"] == ["1", "3"]
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]
    config = client.get_model_config("scale")
    assert config["max_batch_size"] == 0
    assert config["output"][0] == {"name": "y", "data_type": "TYPE_FP32", "dims": [-1, 3]}


def test_versions(client):
    for asked, version in {"": 3, "1": 1, "3": 3}.items():
        result = client.infer("scale", [given("x", X)], asked, request_id='é "7"')
        assert_array_equal(result.as_numpy("y"), X * version)
        response = result.get_response()
        assert (response["model_version"], response["id"]) == (str(version), 'é "7"')
    with pytest.raises(
        InferenceServerException, match=r'404.*no version "2"; it is served in 1, 3'
    ):
        client.infer("scale", [given("x", X)], "2")


def extremes(dtype):
    if dtype.kind == "b":
        return np.array([True, False])
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    info = ml_dtypes.finfo(dtype)
    finite = [info.min, info.max, info.smallest_subnormal, 1 / 3, -0.0]
    return np.array([*finite, np.nan, np.inf, -np.inf], dtype)


@pytest.mark.parametrize("dtype", [*map(np.dtype, "?bhiqBHIQefd"), np.dtype(ml_dtypes.bfloat16)])
def test_every_datatype_and_shape_keeps_its_bits(client, server, dtype):
    for x in (extremes(dtype), X.astype(dtype), np.ones((), dtype), np.ones((2, 0), dtype)):
        # tritonclient has bfloat16 only as bytes.
        for binary in (True, False) if dtype != ml_dtypes.bfloat16 else (True,):
            result = client.infer("Identity", [given("x", x, binary)], outputs=wanted(y=binary))
            y = result.as_numpy("y")
            assert (y.shape, y.tobytes()) == (x.shape, x.tobytes())
        nested = {"datatype": np_to_triton_dtype(dtype), "shape": x.shape}
        data = x.tolist() if x.ndim else [x.item()]
        (y,) = server.call("/v2/models/Identity/infer", body(data, **nested))[1]["outputs"]
        assert np.array(list(map(number, y["data"])), dtype).tobytes() == x.tobytes()


def number(item):
    return float(item) if isinstance(item, str) else item


def test_numbers_that_json_lacks(server):
    data = ["NaN", "Infinity", "-Infinity", np.nan, np.inf, -np.inf]
    name = 'NaN \\" -Infinity \\'
    _, result = server.call(NEG, body(data, {"id": name}))
    assert result["outputs"][0]["data"] == ["NaN", "-Infinity", "Infinity"] * 2
    assert result["id"] == name
    _, result = server.call(NEG, body([0, 7]).replace(b"7", b"-0"))
    assert np.signbit(result["outputs"][0]["data"]).tolist() == [True, False]


@pytest.mark.parametrize("size", [3, 50_000])
def test_json_and_bytes_mix(client, rng, size):
    parts = rng.random((3, size, 3), np.float32)
    mixed = [given(f"x{i}", part, binary=i != 1) for i, part in enumerate(parts)]
    result = client.infer("ConcatV2", [*mixed, given("concat_dim", np.array(0, np.int32), False)])
    assert_array_equal(result.as_numpy("y"), np.concatenate(parts))
    result = client.infer("scale", [given("x", parts[0])], outputs=wanted(z=False, y=True))
    assert ["data" in each for each in result.get_response()["outputs"]] == [True, False]
    assert_array_equal(result.as_numpy("y"), 3 * parts[0])
    assert_array_equal(result.as_numpy("z"), -parts[0])


def test_parameters_are_attributes(server):
    def run(model, **parameters):
        data = body([-1, -1], {"parameters": parameters})
        return server.call(f"/v2/models/{model}/infer", data)[1]["outputs"][0]["data"]

    assert run("SoftmaxV2", axes=[0]) == run("SoftmaxV2", axes=-1) == [0.5, 0.5]
    assert run("LeakyRelu", negative_slope=0.25) == [-0.25, -0.25]
    assert run("Cast", dst_type="BOOL") == [True, True]


def test_curl(server):
    url = f"http://{server.http}"
    assert curl(url + "/v2/health/ready") == (200, '{"ready":true}')
    assert curl(url + "/v2/health/live", "--head")[0] == 200
    data = list(range(20_000))
    for flags in ([], ["-0"], ["-HTransfer-Encoding: chunked"], ["-HExpect: 100-continue"]):
        status, text = curl(url + NEG, *flags, data=body(data))
        assert (status, json.loads(text)["outputs"][0]["data"]) == (200, [-each for each in data])


def test_concurrent_calls_get_their_own_answers(server):
    def call(i):
        rows = 1 + i % 3 * 1000  # Large JSON is read on a worker.
        _, result = server.call("/v2/models/scale/infer", body([[i] * 3] * rows, shape=[rows, 3]))
        assert result["outputs"][0]["data"] == [3 * i] * 3 * rows

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(call, range(100)))


def test_statistics_are_of_both_protocols(client, server):
    with tritonclient.grpc.InferenceServerClient(server.address) as over_grpc:
        x = tritonclient.grpc.InferInput("x", X.shape, "FP32").set_data_from_numpy(X)
        over_grpc.infer("counted", [x])
        client.infer("counted", [given("x", X)])
        client.infer("counted", [given("x", X)], "1")
        assert server.call("/v2/models/counted/infer", body())[0] == 400
        (same,) = over_grpc.get_inference_statistics("counted", "2").model_stats
    old, new = client.get_inference_statistics("counted")["model_stats"]
    assert (old["version"], old["inference_count"], old["execution_count"]) == ("1", 1, 1)
    times = new["inference_stats"]
    assert (times["success"]["count"], times["fail"]["count"]) == (2, 1)
    assert same.inference_stats.success.ns == times["success"]["ns"] > 0
    assert same.last_inference == new["last_inference"] > 0
    assert new in client.get_inference_statistics()["model_stats"]


def test_the_timeout_parameter(client):
    hang = {"in_kernel": "await_cancel"}
    with pytest.raises(InferenceServerException, match="504"):
        client.infer("Faulty", [given("x", X)], parameters=hang, timeout=50_000)


def sized(size):
    return body(shape=[1], parameters={"binary_data_size": size}).replace(b', "data": [1]', b"")


INVALID = [
    (b"", "not JSON"),
    (body()[:-1], "not JSON"),
    (body() + b"x", "not JSON"),
    (b'{"id": "\xff"}', "not JSON"),
    (b"[" * 50_000 + b"]" * 50_000, "nests more than 100"),
    (b"[]", "must be an object"),
    (b"{}", '"inputs" is missing'),
    (b'{"inputs": [7]}', "must be an object"),
    (b'{"inputs": []}', "Neg: "),
    (body(name=None), '"name" is missing'),
    (body(datatype="BYTES"), "is not one of"),
    (body(shape=[-1]), "whole numbers"),
    (body(shape=[1 << 63]), "whole numbers"),
    (body(shape=[1 << 62, 8]), 'input "x"'),
    (body(shape=[2]), 'has 2 elements, but "data" has 1'),
    (body([None]), "element 0: it is null"),
    (body(["one"]), "element 0"),
    (body([1, 128], datatype="INT8"), "element 1"),
    (body([0.5], datatype="INT32"), "element 0"),
    (body([1 << 64], datatype="UINT64"), "element 0"),
    (body(parameters={"binary_data_size": 4}), "either"),
    (sized(4), "0 bytes that are left"),
    (sized(-1), "must be a number"),
    (body(fields={"id": 7}), '"id" must be text'),
    (body(fields={"outputs": ["y"]}), "output 0"),
    (body(fields={"outputs": [{"name": "z"}]}), 'unknown output "z"'),
    (body(fields={"parameters": {"timeout": -1}}), "whole microseconds"),
]


@pytest.mark.parametrize(("data", "said"), INVALID, ids=range(len(INVALID)))
def test_a_bad_body_is_explained(server, data, said):
    status, result = server.call(NEG, data)
    assert status == 400
    assert said in result["error"]


def test_wrong_lengths_paths_and_encodings(server):
    text = sized(4)
    for length, tail, said in [("x", 4, "but the"), (999, 4, "but the"), (len(text), 5, "1 bytes")]:
        status, result = server.call(NEG, text + bytes(tail), {JSON_LENGTH: length})
        assert status == 400
        assert said in result["error"]
    for path in ("/", NEG, "/v2/models", "/v2/models/Neg/versions", "/v2/models/%ff%0a"):
        assert server.call(path)[0] == 404
    assert "did you mean scale" in server.call("/v2/models/scael/infer", body())[1]["error"]
    assert server.call(NEG, body(), {"Content-Encoding": "gzip"})[0] == 501
