"""Versions and reloads, as the Python client sees them."""

import signal
from datetime import UTC, datetime, timedelta

import numpy as np
import onnx.parser
import opserve
import pytest
from harness import Server, wait_for
from opserve import Graph, Node, Versioned
from python_clients import CLIENTS


def write_version(repository, version, dtype):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        g ({dtype}[N] x) => ({dtype}[N] y) <{dtype} n = {{{version}}}> {{ y = Mul(x, n) }}""")
    (repository / f"m/{version}").mkdir(parents=True)
    onnx.save(model, repository / f"m/{version}/model.onnx")


def reload(server, client):
    before = client.list_versions().last_reload
    server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: client.list_versions().last_reload != before, "the reload")
    return client.list_versions()


@pytest.mark.parametrize("connect", CLIENTS)
def test_versions(connect, tmp_path):
    write_version(tmp_path, 1, "float")
    (tmp_path / "m/config.pbtxt").write_text("version_policy { all {} }")
    pipeline = Graph([Node("m", "m", [[5]]), Node("y", "Add", ["m:y", 1])], ["y"])
    with Server("--model-repository", tmp_path) as server, connect(server.address) as client:
        wait_for(lambda: client.list_graphs(), "the model")
        assert client.list_versions().last_reload is None
        assert client.run_graph(pipeline) == 6

        write_version(tmp_path, 2, "int32")
        versions = reload(server, client)
        old, new = versions.graphs["m"]
        assert (old.version, new.version, versions.last_reload.error) == (1, 2, None)
        assert old.content_hash != new.content_hash
        assert min(new.memory_bytes, new.load_ns) > 0
        assert abs(datetime.now(UTC) - new.loaded_at) < timedelta(minutes=5)

        for name, version, dtype in (("m", 2, np.int32), (Versioned("m", 1), 1, np.float32)):
            result = client.call_graph(name, [5])
            assert (result.outputs["y"], result.stats.graph_version) == (5 * version, version)
            assert client.infer_graph(name).dtype == dtype
            assert client.describe_graph(name).inputs["x"].dtype == dtype
        assert client.run_graph(pipeline) == 11  # Its numbers need other dtypes now.
        with pytest.raises(opserve.NotFoundError):
            client.run_graph(Versioned("m", 3), [5])

        (tmp_path / "m/2/model.onnx").write_text("broken")
        failed = reload(server, client)
        assert "model.onnx" in failed.last_reload.error
        assert failed.graphs == versions.graphs


@pytest.mark.parametrize("version", [-1, "2", 1.0, True, 1 << 63])
def test_a_bad_version_is_refused(version):
    with pytest.raises(opserve.InvalidArgumentError, match="use a positive integer"):
        Versioned("m", version)
