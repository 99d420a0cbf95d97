"""A format lasts from call to call, and files are read as users have them."""

import copy
import json
import os
import pickle
import subprocess

import ml_dtypes
import numpy as np
import opserve
import pytest
from google.protobuf import descriptor_pb2
from harness import CLI, ROOT, clean_environment
from python_clients import CLIENTS

IMAGE = np.arange(192, dtype=np.uint8).reshape(1, 3, 8, 8)


@pytest.fixture(params=CLIENTS)
def python(request, server):
    with request.param(server.address) as connected:
        yield connected


@pytest.fixture
def cast(python):
    return python.run("Cast", opserve.Tagged(IMAGE, format="NCHW"), dst_type=np.float32)


def test_a_result_keeps_its_format(python, cast):
    graph = opserve.Graph([opserve.Node("y", "Neg", ["x"])], ["y"])
    resident = python.put("image", cast)
    for x in (cast, resident, python.get(resident), python.run_graph(graph, x=cast)):
        assert python.run("ResizeBilinearV2", x, [4, 4]).shape == (1, 3, 4, 4)
    python.delete(resident)
    retagged = opserve.Tagged(cast, format="NHWC")
    assert python.run("ResizeBilinearV2", retagged, [4, 4]).shape == (1, 4, 4, 8)


def test_a_result_is_an_array_whose_format_follows_its_axes(cast):
    def in_place(x):
        x = x.copy()
        x *= 2
        return x

    keeping = [
        lambda x: (x - x.mean((2, 3), keepdims=True)) / 255,
        lambda x: x[:, ::-1, 2:],
        lambda x: x[:, [2, 1, 0]],
        lambda x: x.astype(np.float16).round().clip(1, 9),
        lambda x: np.concatenate([x, x]),
        lambda x: np.where(x > 3, x, 0),
        lambda x: np.pad(x, 1),
        lambda x: pickle.loads(pickle.dumps(copy.deepcopy(x))),
        in_place,
    ]
    dropping = [
        lambda x: x.transpose(0, 2, 3, 1),
        lambda x: np.moveaxis(x, 1, 3) + 1,
        lambda x: x.reshape(1, 8, 8, 3),
        lambda x: x[0, ..., None],
        lambda x: x.sum(1),
        lambda x: x.max(),
    ]
    for change in keeping + dropping:
        changed = change(cast)
        assert np.array_equal(changed, change(IMAGE.astype(np.float32)))
        assert getattr(changed, "format", None) == ("NCHW" if change in keeping else None)


def shape_of(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)["outputs"][0]["shape"]


@pytest.mark.parametrize("name", ["y.npy", "y.json"])
def test_a_saved_output_keeps_its_format(cli, tmp_path, name):
    np.save(tmp_path / "x.npy", IMAGE)
    cli("run", "--local", "Identity", "@x.npy", "--format=x=NCHW", "--out", name, cwd=tmp_path)
    resized = cli("run", "--local", "--json", "ResizeBilinearV2", f"@{name}", "[4,4]", cwd=tmp_path)
    assert shape_of(resized) == [1, 3, 4, 4]
    if name.endswith(".npy"):
        assert np.array_equal(np.load(tmp_path / name), IMAGE)


@pytest.mark.parametrize("command", ["run", "infer"])
def test_the_cli_sees_the_format_of_a_resident_tensor(cli, server, command):
    with opserve.Client(server.address) as client:
        client.put("image", opserve.Tagged(IMAGE, format="NCHW"))
        arguments = ["ResizeBilinearV2", "--resident=x=image", "size=[4,4]", "--json"]
        finished = cli("--server", server.address, command, *arguments)
        client.delete("image")
    assert shape_of(finished) == [1, 3, 4, 4]


@pytest.mark.parametrize("order", "CF")
def test_saved_bfloat16_is_read_when_named(cli, tmp_path, order):
    values = [[1.5, -2], [3, 256]]
    np.save(tmp_path / "b.npy", np.array(values, ml_dtypes.bfloat16, order=order))
    finished = cli("run", "--local", "--json", "Identity", "@b.npy:bfloat16", cwd=tmp_path)
    assert json.loads(finished.stdout)["outputs"][0]["data"] == values
    assert ":bfloat16" in cli("run", "--local", "Identity", "@b.npy:float16", cwd=tmp_path).stderr


def test_a_file_that_is_truncated_after_it_was_opened_does_no_harm(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(1 << 16, np.float32))
    os.mkfifo(tmp_path / "axes")
    command = [CLI, "run", "--local", "--json", "ReduceSum", "@x.npy", "@axes"]
    options = {"cwd": tmp_path, "env": clean_environment(), "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as process:
        with (tmp_path / "axes").open("w") as axes:  # Opens once the first input has been taken.
            os.truncate(tmp_path / "x.npy", 0)
            axes.write("[0]")
        printed, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    assert json.loads(printed)["outputs"][0]["data"] == 1 << 16


@pytest.mark.parametrize("proto", ["opserve/v1/op_service.proto", "inference/open_inference.proto"])
def test_a_proto_file_names_its_go_package_and_nothing_else(proto, tmp_path):
    subprocess.run(["protoc", f"-I{ROOT}/protos", f"-o{tmp_path}/set", proto], check=True)
    [file] = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    assert [option.name for option, _ in file.options.ListFields()] == ["go_package"]
    assert "/" in file.options.go_package
