"""The RPCs, as a stock gRPC client sees them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from harness import (
    Client,
    Server,
    assemble,
    failure,
    health_pb,
    load_messages,
    pb,
    request,
    tensor,
    wait_for,
)

Code = grpc.StatusCode
Health = health_pb.HealthCheckResponse
ONES = np.ones(3, np.float32)


def test_a_small_result_is_one_message_with_stats(client):
    (response,) = client.run_op(request("Acos", ONES))
    (chunk,) = response.outputs
    assert (chunk.name, list(chunk.shape), chunk.data) == ("y", [3], bytes(12))
    assert response.stats.compute_ns > 0
    assert response.stats.blocks == 1


def test_a_12_mb_result_fits_the_default_limits(client):
    x = np.random.default_rng(1).uniform(-1, 1, 3_000_000).astype(np.float32)
    responses = list(client.run_op(request("Acos", x)))
    assert len(responses) > 1
    assert [r.HasField("stats") for r in responses] == [False] * (len(responses) - 1) + [True]
    assert responses[-1].stats.blocks > 1
    expected = np.arccos(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_max_ulp(assemble(responses)[0], expected, maxulp=4)


def test_empty_outputs_each_send_a_chunk(client):
    (response,) = client.run_op(request("UniqueCust", np.zeros(0, np.int32)))
    assert [(c.name, list(c.shape)) for c in response.outputs] == [("y", [0]), ("idx", [0])]


def test_inputs_bind_by_name_and_may_be_value_lists(client):
    x2 = pb.Tensor(name="x2", dtype="DT_FLOAT", shape=[2], float_values=[0.5, 2])
    call = pb.RunOpRequest(op_type="Less", inputs=[x2, tensor(np.float32(1), "x1")])
    assert assemble(client.run_op(call))[0].tolist() == [False, True]


SHORT = pb.Tensor(dtype="DT_FLOAT", shape=[2], data=b"abc")
REFUSALS = [
    (request("acos", ONES), Code.NOT_FOUND, "did you mean Acos"),
    (request("\n算" * 50000), Code.NOT_FOUND, 'unknown operator "\\n算'),
    (request("Acos"), Code.INVALID_ARGUMENT, "Acos: got 0 inputs; the inputs are x"),
    (request("Acos", np.int8(1)), Code.INVALID_ARGUMENT, "dtype int8 is not one of float16"),
    (request("Acos", ONES, axis=1), Code.INVALID_ARGUMENT, 'unknown attribute "axis"'),
    (request("SoftmaxV2", ONES, axes="x"), Code.INVALID_ARGUMENT, "must be of type ListInt"),
    (request("Add", ONES, ONES[:2]), Code.INVALID_ARGUMENT, "x1 [3] with x2 [2]"),
    (pb.RunOpRequest(op_type="Acos", inputs=[SHORT]), Code.INVALID_ARGUMENT, "takes 8 bytes"),
    (b"\x12\x7f", Code.INVALID_ARGUMENT, "not a valid opserve.v1.RunOpRequest"),
    (b"", Code.INVALID_ARGUMENT, "op_type is not set"),
]


@pytest.mark.parametrize(("call", "code", "text"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusals_are_statuses(client, call, code, text):
    error = failure(lambda: list(client.run_op(call)))
    assert error.code() == code
    assert text in error.details()


def test_an_unknown_method_is_unimplemented(client):
    call = client.channel.unary_unary("/opserve.v1.OpService/Nope")
    assert failure(lambda: call(b"")).code() == Code.UNIMPLEMENTED


def test_infer_shape_takes_unknowns_ranges_and_values(client):
    def infer(op_type, *inputs):
        return client.infer_shape(pb.InferShapeRequest(op_type=op_type, inputs=inputs)).outputs

    ranged = pb.Tensor(dtype="DT_FLOAT", shape=[-1], ranges=[{"min": 1, "max": 8}])
    y, _ = infer("UniqueCust", ranged)
    assert (list(y.shape), y.ranges[0].max) == ([-1], 8)
    assert list(infer("Acos", pb.Tensor(dtype="DT_FLOAT", shape=[-2]))[0].shape) == [-2]
    huge = pb.Tensor(dtype="DT_FLOAT", shape=[1 << 40])
    assert list(infer("ReshapeCust", huge, tensor([2, -1]))[0].shape) == [2, 1 << 39]
    assert failure(lambda: infer("Acos")).code() == Code.INVALID_ARGUMENT


def test_every_listed_operator_is_described(client):
    ops = client.list_ops(pb.ListOpsRequest()).ops
    names = [op.op_type for op in ops]
    assert names == sorted(names)
    assert {"Acos", "AddBlockCust", "SoftmaxV2"} <= set(names)
    for op in ops:
        described = client.describe_op(pb.DescribeOpRequest(op_type=op.op_type))
        assert described.description.splitlines()[0] == op.summary
        assert described.runs_in_blocks == (op.op_type == "AddBlockCust")
    axes = client.describe_op(pb.DescribeOpRequest(op_type="SoftmaxV2")).attrs[0]
    assert (axes.name, list(axes.default_value.ints.values)) == ("axes", [-1])
    assert failure(lambda: client.describe_op(pb.DescribeOpRequest())).code() == Code.NOT_FOUND


def test_health(client):
    for service in ("", "opserve.v1.OpService"):
        asked = health_pb.HealthCheckRequest(service=service)
        assert client.check_health(asked).status == Health.SERVING
    other = health_pb.HealthCheckRequest(service="other")
    assert failure(lambda: client.check_health(other)).code() == Code.NOT_FOUND
    watch = client.watch_health(other)
    assert next(watch).status == Health.SERVICE_UNKNOWN
    watch.cancel()


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection(client, version):
    messages = load_messages("/usr/share/grpc-proto", f"grpc/reflection/{version}/reflection.proto")
    ask = messages.ServerReflectionRequest
    reflect = client.channel.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        ask.SerializeToString,
        messages.ServerReflectionResponse.FromString,
    )
    questions = [
        ask(list_services=""),
        ask(file_containing_symbol="opserve.v1.OpService.RunOp"),
        ask(file_by_filename="nope.proto"),
    ]
    listed, found, missing = reflect(iter(questions))
    assert "opserve.v1.OpService" in [each.name for each in listed.list_services_response.service]
    assert b"RunOpRequest" in found.file_descriptor_response.file_descriptor_proto[0]
    assert missing.error_response.error_code == Code.NOT_FOUND.value[0]


def test_concurrent_calls_get_their_own_answers(client):
    def check(seed):
        x = np.random.default_rng(seed).integers(0, 1 << 20, 1 << (seed % 21), dtype=np.int32)
        return np.array_equal(client.run("AddBlockCust", x, x)[0], x + x)

    with ThreadPoolExecutor(8) as executor:
        assert all(executor.map(check, range(84)))


def test_idle_workers_sleep():
    def worker_states(server):
        tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
        stats = [(task / "stat").read_text().split() for task in tasks]
        return {stat[2] for stat in stats if stat[1] == "(opserve-worker)"}

    with Server("--threads=4") as server, Client(server.address) as client:
        client.run("Acos", np.zeros(1 << 20, np.float32))
        assert wait_for(lambda: worker_states(server) == {"S"}, "every worker to sleep")
