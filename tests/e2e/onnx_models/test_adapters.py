"""Plugins' adapters, and the constants of plugins' nodes."""

import shutil

import numpy as np
import onnx
import opserve
import pytest
from graphs import run
from harness import NODES, Server
from onnx.helper import make_node
from serving import declare, load_failure, make_graph, make_model, serving

X = np.float32([-2, 0.5, 3])
PLUGIN = f"--plugin={NODES}"
both_modes = pytest.mark.parametrize(
    "mode", ["--plugin-isolation=process", "--plugin-isolation=none"]
)


def model_of(
    op_type, inputs=("x",), outputs=("y",), domain="own", opset=21, constants=None, **attrs
):
    node = make_node(op_type, inputs, outputs, "the node", domain=domain, **attrs)
    graph = make_graph([node], [declare("x", X, free=True)], outputs, constants)
    return make_model(graph, opset, domains=[domain] if domain else [])


ONE, TEN = np.float32(1), np.float32(10)
ADAPTED = {
    "json": (
        model_of("Amplify", alpha=1.2345678e-7, signs=[1, -1]),
        [X * np.float32(-1.2345678e-7)],
    ),
    "tensorflow": (
        model_of("Softsign", domain="tf", factor=3.0, negates=1, dtype=1, T=1, _note="a"),
        [-3 * X],
    ),
    "built_in": (model_of("Minus"), [-X]),
    "standard": (model_of("Elu", domain="", opset=19, alpha=4.0), [4 * X]),
    "another_opset": (model_of("Elu", domain="", opset=20, alpha=0.0), [np.maximum(X, 0)]),
    "standard_namesake": (model_of("Softsign", domain=""), [X / (1 + abs(X))]),
    "no_such_operator": (model_of("Abs", domain=""), [abs(X)]),
    "dynamic": (
        model_of(
            "Balance", ["a", "b", "b", "a"], constants={"a": ONE, "b": TEN}, plus_count=3, M=1
        ),
        [np.float32(20)],
    ),
    "graph": (
        model_of("Compound", ["x", "a"], ["y", "z"], constants={"a": TEN}, factor=2.0),
        [2 * (10 - X) + 1, 10 - X],
    ),
}


@both_modes
def test_adapted_nodes_compute_what_their_adapters_say(mode):
    with serving({name: model for name, (model, _) in ADAPTED.items()}, PLUGIN, mode) as client:
        for name, (_, expected) in ADAPTED.items():
            for actual, wanted in zip(run(client, name, x=X), expected, strict=True):
                np.testing.assert_allclose(actual, wanted, rtol=2e-7, err_msg=name, strict=True)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            model_of("Amplify", beta=1.0),
            '"the node" (Amplify): the adapter refused it: no use for beta',
        ),
        (model_of("Amplify", how="abort"), "(Amplify): the adapter crashed with SIGABRT"),
        (model_of("Amplify", how="throw"), "the adapter threw an exception: [json.exception"),
        (model_of("Softsign", facter=3.0), 'unknown attribute "facter"'),
        (model_of("FromCaffe"), "not supported: own.FromCaffe"),
        (model_of("Newer"), 'lists "own::2::Newer", but the model has "own::1::Newer"'),
        (model_of("Compound", factor=1.0), "it has 1 inputs, but its graph takes 2"),
        (model_of("Balance", plus_count=1), 'the attribute "M" must be an Int that counts'),
        (model_of("Balance", ["x"] * 3, plus_count=1, M=1), "3 inputs, but Balance is to take 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_node_that_cannot_be_adapted_fails_the_load(tmp_path, model, message):
    onnx.save(model, tmp_path / "m.onnx")
    assert message in load_failure(PLUGIN, f"--model={tmp_path}/m.onnx")


def test_an_adapter_that_makes_a_graph_outlasts_a_choice_of_operators(tmp_path):
    plugin = shutil.copytree(NODES, tmp_path / "plugin")
    (plugin / "plugin.ini").write_text("[plugin]\nabi = 1\noperators = Affine\n")
    model, expected = ADAPTED["graph"]
    with serving({"m": model}, f"--plugin={plugin}") as client:
        np.testing.assert_allclose(run(client, "m", x=X), expected)


def test_a_reload_follows_adapters_that_come_and_go(tmp_path):
    onnx.save(ADAPTED["standard"][0], tmp_path / "m.onnx")
    plugin = shutil.copytree(NODES, tmp_path / "plugin")
    without = "[plugin]\nabi = 1\noperators = Bare\n"
    (plugin / "plugin.ini").write_text(without)
    flags = f"--plugin={plugin}", f"--model={tmp_path}/m.onnx"
    with Server(*flags) as server, opserve.Client(server.address) as client:
        for manifest, y in [(without, 1), ("[plugin]\nabi = 1\n", 4), (without, 1)]:
            (plugin / "plugin.ini").write_text(manifest)
            assert server.reload()
            assert client.run_graph("m", x=np.float32([1])) == y
        assert server.log.count("takes over a standard ONNX node") == 1
        assert "node=ai.onnx::19::Elu op=Affine" in server.log


@both_modes
@pytest.mark.parametrize("spoils", [0, 1])
@pytest.mark.parametrize("size", [100, 100_000])
def test_a_large_constant_is_mapped_and_no_call_sees_anothers_writes(mode, spoils, size):
    table = np.arange(size, dtype=np.float32) / 2
    outputs = ["y", "is_mapped", "spoilt"]
    model = model_of("LookUp", ["x", "t"], outputs, constants={"t": table}, spoils=spoils)
    places = np.array([0, 7, size - 1])
    left = table.copy()
    left[places] = -1 if spoils else table[places]
    with serving({"m": model}, PLUGIN, mode) as client:
        for _ in range(3):
            y, is_mapped, spoilt = run(client, "m", x=np.float32(places))
            assert np.array_equal(y, table[places])
            assert is_mapped == (size > 100)
            assert np.array_equal(spoilt, left)
