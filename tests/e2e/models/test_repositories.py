"""Triton's model repositories, and how their models change while they are served."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from graphs import put, run_version
from harness import Client, Server, failure, pb, require_tool, wait_for
from onnx_models.serving import load_failure
from repositories import publish, scaling

X = np.float32([[1, 2]])
TUNED = """# As deployed.
name: "tuned"
platform: "onnxruntime_onnx"
max_batch_size : 128
input [
  { name: "x", data_type: TYPE_FP32, format: FORMAT_NONE, dims: [ -1 ] allow_ragged_batch: false }
]
output { name: 'y' data_type: TYPE_FP32 dims: 2 }
instance_group [ { count: 2 kind: KIND_CPU }, { kind: KIND_GPU gpus: [ 0, 1 ] } ]
dynamic_batching { preferred_batch_size: [ 4, 8 ] max_queue_delay_microseconds: 100 }
optimization { graph : { level : -1 } execution_accelerators {
  cpu_execution_accelerator : [ { name : "openvino" } ] } }
parameters: { key: "intra_op_thread_count" value: { string_value: "0" } }
model_warmup [{ batch_size: 1 inputs { key: "x" value: { dims: 2 zero_data: true } } }]
version_policy: { latest: { num_versions: 1 } };
"""
# Each model has the versions 1, 2 and 10.
SERVED = {
    "plain": (None, [10]),
    "blank": ("", [10]),
    "tuned": (TUNED, [10]),
    "windows": ('\ufeffbackend: "onnxruntime"\r\nversion_policy { all {} }\r\n', [1, 2, 10]),
    "latest": ("version_policy: { latest: { num_versions: 2 } }", [2, 10]),
    "all": ("version_policy: { all: {} }", [1, 2, 10]),
    "specific": ("version_policy: { specific: { versions: [1, 2] } }", [1, 2]),
    "renamed": ('default_model_filename: "other.onnx"', [10]),
}


def listing(client):
    return client.list_graphs(pb.ListGraphsRequest())


def versions_of(client, name):
    (entry,) = [each for each in listing(client).graphs if each.name == name]
    return {each.version: each for each in entry.versions}


def answering(client, name="m", version=0):
    """The version that answers. Each multiplies by its number."""
    (y,), stats = run_version(client, name, version, x=X)
    assert np.array_equal(y, X * stats.graph_version)
    return stats.graph_version


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, (config, _) in SERVED.items():
        for version in (1, 2, 10, "011", "12.tmp"):
            file = "other.onnx" if name == "renamed" else "model.onnx"
            publish(folder, name, version, scaling(version if type(version) is int else 0), file)
        (folder / name / "13").mkdir()
        if config is not None:
            (folder / name / "config.pbtxt").write_text(config)
    (folder / ".git").mkdir()
    (folder / "README.md").touch()
    return folder


@pytest.fixture(scope="module")
def server(repository):
    with Server("--model-repository", repository, metrics=True) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.mark.parametrize("name", SERVED)
def test_the_policy_says_which_versions_are_served(client, name):
    versions = SERVED[name][1]
    assert list(versions_of(client, name)) == versions
    assert [answering(client, name, each) for each in [*versions, 0]] == [*versions, versions[-1]]
    error = failure(lambda: answering(client, name, 3))
    assert error.code() == grpc.StatusCode.NOT_FOUND
    assert f"has no version 3; it is served in {', '.join(map(str, versions))}." in error.details()


def test_settings_that_only_tune_are_logged(server):
    (line,) = [line for line in server.log.splitlines() if "passed over settings" in line]
    settings = "dynamic_batching,instance_group,max_batch_size,model_warmup,optimization,parameters"
    assert "model=tuned" in line
    assert settings in line


def test_tritonclient_names_a_version(server):
    x = triton.InferInput("x", X.shape, "FP32").set_data_from_numpy(X)
    with triton.InferenceServerClient(server.address) as theirs:
        assert theirs.get_model_metadata("all").versions == ["1", "2", "10"]
        assert [theirs.is_model_ready("all", each) for each in ("2", "3")] == [True, False]
        for asked, given in {"": 10, "2": 2}.items():
            result = theirs.infer("all", [x], model_version=asked)
            assert result.get_response().model_version == str(given)
            assert np.array_equal(result.as_numpy("y"), X * given)


def test_the_cli_names_a_version_and_lists_them(server, client, cli, tmp_path):
    at = ("--server", server.address)
    out = f"y={tmp_path}/y.npy"
    ran = cli("run-graph", "all", "x=[[1.0,2.0]]", "--graph-version=2", "--out", out, *at)
    assert ran.returncode == 0, ran.stderr
    assert np.array_equal(np.load(tmp_path / "y.npy"), X * 2)
    assert "has no version 3" in cli("graphs", "all", "--graph-version=3", *at).stderr
    digest = versions_of(client, "all")[2].content_hash
    assert f"version 2  {digest[:12]}" in cli("graphs", *at).stdout
    listed = json.loads(cli("graphs", "--json", *at).stdout)
    assert listed["graphs"][0]["versions"][1]["content_hash"] == digest
    assert "last_reload" not in listed


def test_each_version_has_its_hash_memory_and_load_time(server, client):
    versions = versions_of(client, "all")
    assert len({each.content_hash for each in versions.values()}) == 3
    assert versions[10].content_hash == versions_of(client, "plain")[10].content_hash
    assert min(versions[2].memory_bytes, versions[2].load_ns, versions[2].loaded_at_unix_ms) > 0
    series = 'opserve_model_memory_bytes{model="all",version="2"}'
    assert server.metrics()[series] == versions[2].memory_bytes


def test_the_hash_is_that_of_xxh128sum(client, repository):
    require_tool("xxh128sum")
    line = subprocess.check_output(["xxh128sum", repository / "all/2/model.onnx"], text=True)
    assert line.split()[0] == versions_of(client, "all")[2].content_hash


REFUSED = {
    'name: "other"': 'line 1: name is "other", but its folder\'s is "m"',
    '\nplatform: "tensorrt_plan"': 'line 2: platform "tensorrt_plan" is not served',
    'backend: "python"': 'backend "python" is not served',
    "sequence_batching { oldest {} }": "sequence_batching is not served",
    "ensemble_scheduling { step [] }": "write the pipeline as a graph file",
    "batch_input [{ kind: BATCH_ELEMENT_COUNT }]": "batch_input is not served",
    "model_transaction_policy { decoupled: true }": "model_transaction_policy is not served",
    'input [{ name: "x" reshape: { shape: [] } }]': "reshape of an input would change",
    "output [{ is_shape_tensor: true }]": "is_shape_tensor of an output would change",
    'default_model_filename: "../model.onnx"': "name a file in the version's folder",
    'default_model_filename: "other.onnx"': "has no version, such as 1/other.onnx",
    "version_policy { specific { versions: [1, 7] } }": "names 7, but there is no 7/model.onnx",
    "version_policy { latest { num_versions: 0 } }": 'num_versions is "0"; use 1 or more',
    "version_policy { newest {} }": "newest is no version policy",
    "version_policy { all {} latest {} }": "takes one of latest, all and specific",
    'version_policy: "all"': "takes one of latest, all and specific",
    "version_policy { latest: 2 }": "latest takes settings in braces",
    "# Old line ends.\rsequence_batching {}\r": "line 2: sequence_batching is not served",
    "dynamic_batching {": "unexpected end",
    "input [": "unexpected end",
    'name: "m': "config.pbtxt: line 1: ",
    "a {" * 1000: "unexpected",
}


@contextlib.contextmanager
def serving_version_1(folder, *flags):
    publish(folder, "m", 1, scaling(1))
    with (
        Server("--model-repository", folder, *flags, metrics=True) as server,
        Client(server.address) as client,
    ):
        yield server, client


def test_a_setting_that_cannot_be_served_is_refused_by_name(tmp_path):
    with serving_version_1(tmp_path) as (server, client):
        for config, message in REFUSED.items():
            (tmp_path / "m/config.pbtxt").write_text(config)
            assert not server.reload(), config
            assert message in listing(client).last_reload.error
        assert answering(client) == 1
    assert "m/config.pbtxt: line 1: " in load_failure("--model-repository", tmp_path)


@pytest.mark.parametrize("flags", [(), ("--reload-interval=20ms",)], ids=["signal", "interval"])
def test_rollouts_and_rollbacks_lose_no_call(tmp_path, flags):
    with serving_version_1(tmp_path, *flags) as (server, client), ThreadPoolExecutor() as threads:
        stop, seen = threading.Event(), [1]

        def keep_calling():
            while not stop.wait(0.001):
                seen.append(answering(client))

        def await_version(version):
            assert flags or server.reload()
            wait_for(lambda: seen[-1] == version or any(each.done() for each in loads), version)

        loads = [threads.submit(keep_calling) for _ in range(3)]
        try:
            for version in (2, 3):
                publish(tmp_path, "m", version, scaling(version))
                await_version(version)
            for version in (3, 2):
                shutil.rmtree(tmp_path / "m" / str(version))
                await_version(version - 1)
        finally:
            stop.set()
        for load in loads:
            load.result()


@pytest.mark.parametrize("flags", [(), ("--reload-interval=20ms",)], ids=["signal", "interval"])
def test_a_half_copied_file_changes_nothing_until_it_is_whole(tmp_path, cli, flags):
    with serving_version_1(tmp_path, *flags) as (server, client):
        assert not listing(client).HasField("last_reload")
        whole = scaling(2).SerializeToString()
        (tmp_path / "m/2").mkdir()
        (tmp_path / "m/2/model.onnx").write_bytes(whole[: len(whole) // 2])
        publish(tmp_path, "added", 1, scaling(1))
        assert flags or not server.reload()
        wait_for(lambda: "m/2/model.onnx" in listing(client).last_reload.error, "the failure")
        assert [each.name for each in listing(client).graphs] == ["m"]
        assert answering(client) == 1
        assert server.metrics()["opserve_last_reload_successful"] == 0
        assert ", failed: " in cli("graphs", "--server", server.address).stdout

        (tmp_path / "m/2/model.onnx").write_bytes(whole)
        assert flags or server.reload()
        wait_for(lambda: not listing(client).last_reload.error, "the reload")
        assert (answering(client), answering(client, "added")) == (2, 1)
        assert server.metrics()["opserve_last_reload_successful"] == 1


def test_only_a_model_whose_content_has_changed_is_loaded_again(tmp_path):
    with serving_version_1(tmp_path) as (server, client):
        first, file = versions_of(client, "m"), tmp_path / "m/1/model.onnx"
        for change in (file.stat, file.touch, lambda: publish(tmp_path, "m", 1, scaling(1))):
            change()
            assert server.reload()
            assert versions_of(client, "m") == first
        assert server.log.count("loaded a model") == 1

        before = file.stat()
        file.write_bytes(scaling(5).SerializeToString())
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert server.reload()
        assert versions_of(client, "m")[1].content_hash != first[1].content_hash
        assert np.array_equal(run_version(client, "m", 1, x=X)[0][0], X * 5)


def test_a_link_that_leads_to_other_external_weights_is_a_change(tmp_path):
    for factor in (2, 3):
        file = publish(tmp_path / str(factor), "m", 1, scaling(factor))
        onnx.save(scaling(factor), file, save_as_external_data=True, location="w", size_threshold=0)
    link = tmp_path / "current"
    link.symlink_to("2")
    with Server("--model-repository", link) as server, Client(server.address) as client:
        link.unlink()
        link.symlink_to("3")
        assert server.reload()
        assert np.array_equal(run_version(client, "m", 1, x=X)[0][0], X * 3)


def test_a_removed_model_is_freed_but_an_emptied_repository_is_refused(tmp_path):
    with serving_version_1(tmp_path) as (server, client):
        used = server.metrics()["opserve_memory_used_bytes"]
        publish(tmp_path, "n", 1, scaling(1))
        shutil.rmtree(tmp_path / "m")
        assert server.reload()
        assert failure(lambda: answering(client)).code() == grpc.StatusCode.NOT_FOUND
        wait_for(lambda: server.metrics()["opserve_memory_used_bytes"] == used, "its memory")
        shutil.rmtree(tmp_path / "n")
        assert not server.reload()
        assert "holds no model; to serve none, restart" in listing(client).last_reload.error
        assert answering(client, "n") == 1


def test_a_reload_that_met_a_full_budget_is_tried_again(tmp_path):
    flags = ["--reload-interval=20ms", "--memory-limit=32MiB"]
    with serving_version_1(tmp_path, *flags) as (server, client):
        put(client, "ballast", np.zeros(29 << 20, np.uint8))
        large = scaling(2)
        large.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1 << 20, "f"), "spare"))
        publish(tmp_path, "m", 2, large)
        wait_for(lambda: "the reload failed" in server.log, "a reload to fail")
        client.delete_tensor(pb.DeleteTensorRequest(name="ballast"))
        wait_for(lambda: answering(client) == 2, "another reload")
