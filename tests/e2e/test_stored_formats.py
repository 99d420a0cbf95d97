"""What users stored with an earlier release still opens: see tests/stored."""

import platform
import subprocess

import numpy as np
import opserve
import pytest
from harness import BUILD, ROOT, Client, Server
from numpy.testing import assert_allclose, assert_array_equal

STORED = ROOT / "tests/stored"
X = np.float32([[1, -2, 3], [0, 5, -6]])

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it was built for x86-64")


def test_graph_files_of_version_1():
    with (
        Server("--graphs", STORED / "graphs_v1") as server,
        opserve.Client(server.address) as client,
    ):
        left, right, top = client.run_graph("dense", x=X)
        soft, wide = client.run_graph("attributes", x=X)

    dense = X @ np.arange(12).reshape(4, 3).T * [1, -2, 3, -4] + 1
    assert_array_equal(np.hstack([left, right]), dense)
    assert_array_equal(top, dense.argmax(axis=1, keepdims=True))
    powers = np.exp([[1, -1, 3], [-7, -7, -7]])
    assert_allclose(soft, powers / powers.sum(axis=0), rtol=1e-6)
    assert_array_equal(wide, np.int64(10), strict=True)


@on_x86
@pytest.mark.parametrize("isolation", ["process", "none"])
def test_a_plugin_of_abi_1(isolation):
    flags = ["--plugin", STORED / "plugin_abi_1", "--plugin-isolation", isolation]
    with Server(*flags) as server, Client(server.address) as client:
        many = np.tile(X, (100_000, 1))
        (leaky,) = client.run("LeakyReluCust", many, negative_slope=0.5)
        assert_array_equal(leaky, np.maximum(many, many / 2))
        assert_array_equal(client.run("NonZeroCust", X)[0], np.argwhere(X))
        ones = np.ones((1, 2, 2, 2, 1), "f2")
        (sums,) = client.run("SubMConv3dCube", ones, np.ones((3, 3, 3, 1, 1), "f2"))
        assert_array_equal(sums, 8 * ones)
        with opserve.Client(server.address) as named:
            results = named.run("ClipByGlobalNorm", x=[X], clip_norm=1.0)
        assert_allclose(results[-1], np.linalg.norm(X), rtol=1e-6)


@on_x86
def test_the_library_keeps_every_symbol_of_abi_1():
    command = ["nm", "-D", "--defined-only", "-j", BUILD / "lib/libopserve_op_api.so.1"]
    exported = set(subprocess.check_output(command, text=True).split())
    promised = set((STORED / "plugin_abi_1/symbols.txt").read_text().split())
    assert len(promised) > 100
    assert promised - exported == set()
