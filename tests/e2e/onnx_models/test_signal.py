"""ONNX's Fourier transforms, windows and mel filters."""

import itertools

import numpy as np
from onnx import TensorProto
from serving import assert_agree, by_onnx_reference, node_case


def test_dft(rng):
    real, pairs = rng.standard_normal((2, 9, 6, 1)), rng.standard_normal((2, 9, 6, 2))
    forms = [(real, 0, 0), (real, 0, 1), (pairs, 0, 0), (pairs, 1, 0), (pairs, 1, 1)]
    cases = []
    for (x, inverse, onesided), length in itertools.product(forms, [None, 5, 19]):
        options = {"inverse": inverse, "onesided": onesided}
        cases.append(node_case("DFT", x, length, opset=17, fed=2, **options))
        cases.append(node_case("DFT", x, length, **options))
    cases.append(node_case("DFT", pairs, None, -4, fed=2))
    assert_agree(cases, by_onnx_reference, rtol=1e-12, atol=1e-12)


def test_stft(rng):
    signal, window = rng.standard_normal((2, 100, 1), np.float32), rng.random(20, np.float32)
    cases = [
        node_case("STFT", signal, 7, window),
        node_case("STFT", signal, 7, window, 20, fed=4, onesided=0),
        node_case("STFT", signal[..., 0], np.int32(30), None, np.int32(17)),
        node_case("STFT", signal.reshape(1, 100, 2), 9, None, 16, onesided=0),
    ]
    assert_agree(cases, atol=1e-4)


def test_windows_and_mel_filters():
    cases = [
        node_case(op_type, size, periodic=periodic, output_datatype=dtype)
        for op_type in ["HannWindow", "HammingWindow", "BlackmanWindow"]
        for size, periodic, dtype in [(400, 1, TensorProto.FLOAT), (7, 0, TensorProto.DOUBLE)]
    ]
    for bands, length, low, high in [(80, 400, 0, 8000), (23, 511, 125, 7600)]:
        edges = np.float32([low, high])
        cases.append(node_case("MelWeightMatrix", bands, length, 16000, *edges, fed=5))
    assert_agree(cases, by_onnx_reference)
