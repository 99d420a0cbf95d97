"""ONNX's operators that resample images or choose boxes, in the forms that its own tests lack."""

import itertools

import numpy as np
from serving import Refused, assert_agree, by_onnx_reference, node_case, results_of

f32 = np.float32
NONE = f32([])
TRANSFORMATIONS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
MODES = [
    *(
        {"nearest_mode": each}
        for each in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    ),
    {"mode": "linear"},
    {"mode": "linear", "antialias": 1, "exclude_outside": 1},
    {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
    {"mode": "cubic", "antialias": 1},
]


def test_resizing_in_every_mode(rng):
    x = rng.standard_normal((4, 2, 8, 16), f32)
    roi = f32([0.125, -0.25, 0.25, 0.875, 1.125, 0.75])
    cases = []
    for transformation, mode in itertools.product(TRANSFORMATIONS, MODES):
        attrs = {"coordinate_transformation_mode": transformation, "axes": [3, 0, -2], **mode}
        crop = roi if transformation == "tf_crop_and_resize" else None
        policy = str(rng.choice(["stretch", "not_larger", "not_smaller"]))
        sizes = np.array([8, 1, 16])
        cases += [
            node_case("Resize", x, crop, f32([0.34375, 1.75, 2]), extrapolation_value=7.0, **attrs),
            node_case(
                "Resize", x, crop, None, sizes, fed=4, keep_aspect_ratio_policy=policy, **attrs
            ),
        ]
    assert_agree(cases, by_onnx_reference)


def test_resizing_in_older_opsets(rng):
    x = rng.standard_normal((2, 3, 10, 7), f32)
    up, mixed, sizes = f32([1, 1, 2, 1.5]), f32([1, 1, 0.7, 2.5]), np.array([2, 3, 4, 9])
    cases = []
    for mode in "nearest", "linear":
        cases += [
            node_case("Upsample", x, opset=7, mode=mode, scales=up.tolist()),
            node_case("Upsample", x, up, opset=9, mode=mode, fed=2),
            node_case("Resize", x, mixed, opset=10, mode=mode),
            node_case("Resize", x, NONE, mixed, opset=11, mode=mode),
            node_case("Resize", x, NONE, NONE, sizes, opset=11, mode=mode),
        ]
    attrs = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    cases.append(node_case("Resize", x, NONE, NONE, sizes, opset=11, **attrs))
    assert_agree(cases)


def test_resized_integers_are_rounded_and_saturate(rng):
    cases = []
    for dtype, mode in itertools.product([np.uint8, np.int8, np.int32], ["linear", "cubic"]):
        x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (3, 9), dtype)
        cases.append(node_case("Resize", x, None, f32([1, 2]), mode=mode))
    assert_agree(cases, by_onnx_reference)


def test_grid_sampling(rng):
    cases = []
    for rank, mode, padding, aligns in itertools.product(
        [2, 3], ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        x = rng.standard_normal((2, 2, *rng.integers(2, 6, rank)), f32)
        grid = rng.uniform(-2, 2, (2, *[4] * rank, rank)).astype(f32)
        attrs = {"padding_mode": padding, "align_corners": aligns, "fed": 2}
        if rank == 2:
            old_name = mode if mode == "nearest" else f"bi{mode}"
            cases.append(node_case("GridSample", x, grid, opset=16, mode=old_name, **attrs))
        elif mode != "cubic":
            cases.append(node_case("GridSample", x, grid, mode=mode, **attrs))
    assert_agree(cases)


def test_grid_sampling_that_onnx_runtime_lacks(rng):
    cases = []
    for rank, mode, dtype in (1, "cubic", f32), (3, "cubic", np.float64), (2, "nearest", np.int16):
        x = (9 * rng.standard_normal((1, 2, *[3] * rank))).astype(dtype)
        grid = rng.uniform(-1.2, 1.2, (1, *[2] * rank, rank)).astype(f32)
        cases.append(node_case("GridSample", x, grid, mode=mode))
    assert_agree(cases, by_onnx_reference)


def test_affine_grids(rng):
    cases = []
    for size, aligns in itertools.product([[2, 1, 3, 5], [2, 3, 2, 4, 3]], [0, 1]):
        theta = rng.standard_normal((2, len(size) - 2, len(size) - 1), f32)
        form = {"fed": 1 + aligns, "free": bool(aligns)}
        cases.append(node_case("AffineGrid", theta, np.array(size), align_corners=aligns, **form))
    assert_agree(cases)


def test_roi_align(rng):
    x = rng.standard_normal((2, 3, 8, 9), f32)
    rois = f32([[1, 2, 13, 9], [-7, -5, 9.5, 30], [3, 3, 3.5, 3.25], [60, 60, 70, 70]])
    inputs, cases = (x, rois, np.array([1, 0, 1, 0])), []
    for mode, ratio in itertools.product(["avg", "max"], [0, 1, 3]):
        attrs = {"mode": mode, "sampling_ratio": ratio, "spatial_scale": 0.5, "fed": 3}
        attrs |= {"output_height": 2, "output_width": 3}
        cases += [node_case("RoiAlign", *inputs, opset=opset, **attrs) for opset in (10, 16)]
    assert_agree(cases)


def test_suppression(rng):
    boxes = np.concatenate([rng.uniform(0, 9, (2, 40, 2)), rng.uniform(1, 9, (2, 40, 2))], 2)
    boxes, scores = boxes.astype(f32), rng.random((2, 3, 40), f32)
    scores[1, 1] = 0
    cases = []
    for settings, centers in itertools.product(
        [
            [],
            [np.array([5])],
            [np.array([2**63 - 1]), f32([0.3]), f32([0.5])],
            [np.array(7), None, f32(2)],
            [np.array([-1]), f32([0.5])],
        ],
        [0, 1],
    ):
        form = {"opset": 10 + centers, "fed": 2 + 3 * centers, "center_point_box": centers}
        cases.append(node_case("NonMaxSuppression", boxes, scores, *settings, **form))
    cases.append(
        node_case("NonMaxSuppression", boxes[:, :0], scores[..., :0], np.array([5]), fed=2)
    )
    assert_agree(cases)


def test_refusals():
    x = np.ones((2, 2), f32)
    refusals = {
        "scales[1] is 0": node_case("Resize", x, None, f32([1, 0])),
        "use less than 2^53": node_case("Resize", x, None, f32([1, 3e38])),
        "either scales or sizes": node_case("Resize", x, None, f32([1, 1]), np.array([2, 2])),
        "names axis 1 twice": node_case("Resize", x, None, f32([1, 1]), axes=[1, -1]),
        "nothing to resize": node_case("Resize", x[:0], None, None, np.array([2, 2])),
        "use floats": node_case("Resize", x.astype(np.complex64), None, f32([1, 2]), mode="linear"),
        "use 4 or 5": node_case("AffineGrid", x, np.array([1, 2, 3])),
    }
    for message, result in zip(refusals, results_of(list(refusals.values())), strict=True):
        assert isinstance(result, Refused), message
        assert message in result.message
