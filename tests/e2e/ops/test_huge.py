"""Opt-in, with OPSERVE_HUGE=1: needs 13 GiB of memory and 6 GiB in the temporary folder."""

import os

import numpy as np
import pytest
from harness import Server

STEP = 1 << 24

pytestmark = pytest.mark.skipif(
    not os.environ.get("OPSERVE_HUGE"), reason="set OPSERVE_HUGE=1 to run it"
)


def test_a_3_gib_tensor_makes_the_round_trip(cli, tmp_path):
    count = 3 << 28
    starts = range(0, count, STEP)
    try:
        x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.int32, (count,))
        for start in starts:
            x[start : start + STEP] = np.arange(start, start + STEP, dtype=np.int32)
        with Server("--memory-limit=7GiB") as server:
            result = cli(
                "run",
                "Add",
                "@x.npy",
                "7",
                "--out",
                "y.npy",
                "--server",
                server.address,
                cwd=tmp_path,
            )
        assert result.returncode == 0, result.stderr
        y = np.load(tmp_path / "y.npy", mmap_mode="r")
        assert y.shape == (count,)
        assert all(np.array_equal(y[i : i + STEP], x[i : i + STEP] + 7) for i in starts)
    finally:
        for file in tmp_path.iterdir():
            file.unlink()


@pytest.fixture
def run_on_bytes(cli, tmp_path):
    """Gives a matrix of more than 2^31 bytes, and a way to run an operator with it as x."""
    x = np.memmap(tmp_path / "x.bin", np.int8, "w+", shape=(2051, (1 << 20) + 3))
    row = np.random.default_rng(1).integers(-100, 100, x.shape[1], np.int8)
    for index in range(len(x)):
        x[index] = np.roll(row, index)
    x[-1, -5] = 127

    def run(op_type, *others, source=f"@x.bin:int8{list(x.shape)}"):
        result = cli("run", "--local", op_type, source, *others, "--out", "y.npy", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return np.load(tmp_path / "y.npy", mmap_mode="r")

    yield x, run
    for file in tmp_path.iterdir():
        file.unlink()


def test_operators_take_more_than_2_to_the_31_elements(run_on_bytes):
    x, run = run_on_bytes
    flat = f"@x.bin:int8[{x.size}]"
    assert x.size > 1 << 31

    y = run("Maximum", "3")
    assert all(np.array_equal(got, np.maximum(row, 3)) for got, row in zip(y, x, strict=True))

    for axis in (0, 1, (0, 1)):
        y = run("ReduceSum", str(np.atleast_1d(axis).tolist()))
        np.testing.assert_array_equal(y, x.sum(axis, np.int8))
    assert run("ArgMaxV2", "0", source=flat) == x.size - 5

    order = list(reversed(range(len(x))))
    y = run("GatherV2", str(order), "0")
    assert all(np.array_equal(got, row) for got, row in zip(y, x[::-1], strict=True))
    places = [0, (1 << 31) + 1, x.size - 5, -1]
    y = run("GatherV2", f"{places}:int64", "0", source=flat)
    np.testing.assert_array_equal(y, x.reshape(-1)[places])
