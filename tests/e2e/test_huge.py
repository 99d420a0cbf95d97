"""Opt-in, with OPSERVE_HUGE=1: needs 13 GiB of memory and 6 GiB in the temporary folder."""

import os

import numpy as np
import pytest
from harness import Server

STEP = 1 << 24


@pytest.mark.skipif(not os.environ.get("OPSERVE_HUGE"), reason="set OPSERVE_HUGE=1 to run it")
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
