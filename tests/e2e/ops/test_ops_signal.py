"""Fourier transforms and random draws against NumPy, through the real server."""

import numpy as np
import pytest
from arrays import FLOATS, assert_identical, assert_refused, ints

X = np.ones((3, 2), np.float32)


def as_pairs(z):
    return np.stack([z.real, z.imag], axis=-1)


def assert_transformed(outputs, expected, dtype):
    (y,) = outputs
    assert (y.dtype, y.shape) == (dtype, expected.shape)
    assert np.linalg.norm(y - expected) <= 8 * np.finfo(dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dft(client, rng, dtype):
    for length in [1, 2, 3, 17, 64, 400, 1001, 10_007]:
        x = rng.standard_normal((length, 3, 2)).astype(dtype)
        z = x.astype(np.float64) @ [1, 1j]
        for n in [length, length // 2 + 1, length + 3]:
            rows = [
                (x, False, False, as_pairs(np.fft.fft(z, n, 0))),
                (x, True, False, as_pairs(np.fft.ifft(z, n, 0))),
                (x[..., :1], False, True, as_pairs(np.fft.rfft(z.real, n, 0))),
                (x, True, True, np.fft.irfft(z, n, 0)[..., None]),
            ]
            for given, inverse, onesided, expected in rows:
                outputs = client.run("DFT", given, n, axis=0, inverse=inverse, onesided=onesided)
                assert_transformed(outputs, expected, dtype)
        assert_transformed(client.run("DFT", x), as_pairs(np.fft.fft(z)), dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_seeded_draws_are_numpys(client, dtype):
    shape = (3, 7001)
    (uniform,) = client.run("RandomUniform", ints(*shape), dtype=dtype, seed=5)
    steps = 1 / float(1 - np.nextafter(dtype.type(1), dtype.type(0)))
    expected = np.floor(np.random.RandomState(5).random_sample(shape) * steps) / steps
    assert_identical(uniform, expected.astype(dtype))

    (normal,) = client.run("RandomStandardNormal", ints(*shape), dtype=dtype, seed=5)
    assert normal.dtype == dtype
    expected = np.random.RandomState(5).standard_normal(shape)
    tolerance = max(2 / steps, 1e-10)
    np.testing.assert_allclose(normal.astype(np.float64), expected, tolerance, tolerance / 100)


def test_every_other_seed_gives_other_draws(client):
    seeds = [(0, 0), (0, 0), (1, 0), (0, 1), (1, 1), (1, 2**32), (2**32 + 1, 1)]
    draws = [client.run("RandomUniform", [8], dtype=np.float32, seed=a, seed2=b) for a, b in seeds]
    assert len({y.tobytes() for (y,) in draws}) == len(seeds)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("DFT", [X], {"axis": -1}, "names the last axis"),
        ("DFT", [X.T], {}, "make its last dim 1 or 2"),
        ("DFT", [X], {"onesided": True}, "make its last dim 1 for"),
        ("DFT", [X, 0], {}, "has no length"),
        ("DFT", [X[:1]], {"onesided": True, "inverse": True}, "has no length"),
        ("RandomUniform", [[2]], {"dtype": np.int32}, '"dtype" is int32'),
        ("RandomStandardNormal", [[-2]], {"dtype": np.float32}, "shape[0] is -2"),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
