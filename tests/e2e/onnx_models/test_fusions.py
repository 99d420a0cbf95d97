"""What holds for all fused kernels: their bits, and their precision."""

import numpy as np
from arrays import assert_identical
from harness import Client, Server
from serving import unoptimized_session
from sketches import (
    conv,
    gelu,
    layer_norm,
    linear,
    result_of,
    rms_norm,
    self_attention,
    serving_all,
    sketches,
)


def deep_product(g):
    return gelu(linear(g.input("batch", 600), 600, 130))


def encoder(g):
    x = g.input("batch", 100, 64)
    x = layer_norm(self_attention(x, 64) + x)
    return rms_norm(linear(gelu(linear(x, 64, 129)), 129, 64) + x)


def image_layers(g):
    x = g.Relu(conv(g.input("batch", 3, 20, 22), 3, 33))
    x = g.AveragePool(conv(conv(x, 33, 33), 33, 33, group=33) + x, kernel_shape=[2, 2])
    return g.ConvTranspose(x, g.weights(33, 5, 3, 3, fan_in=33), strides=[2, 2])


def test_a_row_does_not_depend_on_the_others():
    cases = sketches(deep_product, encoder, image_layers)
    with serving_all(cases) as client:
        for g, batch in zip(cases, [277, 5, 5], strict=True):
            ((name, x),) = g.feed({"batch": batch}).items()
            (whole,) = result_of(client, g, {name: x})
            for rows in [slice(0, 1), slice(1, 4), slice(2, 15), slice(-1, None)]:
                assert_identical(result_of(client, g, {name: x[rows]})[0], whole[rows])


def test_bits_do_not_depend_on_the_threads():
    cases = sketches(deep_product, encoder, image_layers)
    calls = [(g, g.feed({"batch": batch})) for g in cases for batch in [1, 7]]
    calls.append((cases[0], cases[0].feed({"batch": 277})))
    results = []
    for threads in [1, 2, 3]:
        with serving_all(cases, f"--threads={threads}") as client:
            results.append([result_of(client, *call)[0] for call in calls])
    for one, *others in zip(*results, strict=True):
        for other in others:
            assert_identical(other, one)


def test_bfloat16_stays_near(tmp_path):
    """A processor that lacks it says so, and is as exact as ever."""
    cases = sketches(deep_product, encoder, image_layers)
    for g in cases:
        (tmp_path / f"{g.number}.onnx").write_bytes(g.model.SerializeToString())
    models = [f"--model={path}" for path in tmp_path.iterdir()]
    with Server("--precision=bfloat16", *models) as server, Client(server.address) as client:
        least, most = (0, 1e-5) if "lacks bfloat16" in server.log else (1e-5, 2e-2)
        for g in cases:
            (expected,) = unoptimized_session(g.model).run(None, g.feed())
            (actual,) = result_of(client, g, g.feed())
            assert least <= np.linalg.norm(actual - expected) / np.linalg.norm(expected) < most
