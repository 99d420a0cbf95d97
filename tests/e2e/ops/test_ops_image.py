"""Image and detection operators against TensorFlow's rules in NumPy, through the real server."""

import numpy as np
import pytest
from arrays import COMPLEXES, FLOATS, REALS, assert_identical, assert_refused, precise, sample
from harness import assemble, failure, pb, request

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

f32 = np.float32
ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
RESIZES = [
    ((0, 2, 2, 3), (3, 3)),
    ((1, 1, 1, 1), (2, 3)),
    ((2, 5, 7, 3), (5, 7)),
    ((2, 13, 6, 1), (4, 41)),
    ((1, 7, 26, 5), (70, 1)),
    ((2, 2, 9, 2), (3, 4100)),
]


def suppress(boxes, scores, most, iou_threshold, score_threshold):
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)
    kept = []
    for i in sorted(np.flatnonzero(scores > score_threshold), key=lambda i: -scores[i]):
        sides = np.minimum(high[i], high[kept]) - np.maximum(low[i], low[kept])
        both = np.maximum(sides, 0).prod(1)
        if not np.any(both / (areas[i] + areas[kept] - both) > iou_threshold):
            kept.append(i)
    return np.array(kept[:most], np.int32)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_suppression(client, rng, dtype):
    real = np.float64 if dtype == np.float64 else f32
    for count, most, iou, least in [
        (0, 5, 0.5, 0),
        (9, 0, 0.5, 0),
        (50, 2**62, 1, -np.inf),
        (300, 40, 0, -1),
        (300, 300, 0.25, 0),
        (300, 300, 0.5, np.nan),
    ]:
        # Whole coordinates make ratios that equal the threshold, and boxes with no area.
        corners = rng.integers(0, 30, (count, 2))
        boxes = np.hstack([corners, corners + rng.integers(-8, 9, (count, 2))]).astype(dtype)
        odd = rng.random(boxes.shape) < 0.02
        boxes[odd] = rng.choice([np.nan, np.inf, -np.inf], odd.sum())
        scores = sample(rng, dtype, (count,))
        thresholds = np.array(iou, dtype), f32([least])
        (y,) = client.run("NonMaxSuppressionV3", boxes, scores, most, *thresholds)
        assert_identical(y, suppress(boxes.astype(real), scores.astype(real), most, iou, least))


def positions(old, new, align_corners=False, half_pixel_centers=False):
    """Before the half pixel is taken off again."""
    scale = f32(old - 1) / f32(new - 1) if align_corners and new > 1 else f32(old) / f32(new)
    return (np.arange(new, dtype=f32) + f32(half_pixel_centers / 2)) * scale


def round_half_up(position):
    return np.floor(position.astype(np.float64) + 0.5)


def interpolate(x, axis, position):
    position = np.clip(position, 0, x.shape[axis] - 1)
    lower, upper = (np.take(x, to(position).astype(int), axis) for to in (np.floor, np.ceil))
    weight = (position % 1).astype(f32).reshape(-1, *[1] * (x.ndim - 1 - axis))
    if x.dtype == f32:
        return np.where(weight == 0, lower, lower + (upper - lower) * weight)
    weight = weight.astype(x.dtype)
    return np.where(weight == 0, lower, lower * (1 - weight) + upper * weight)


def in_float32_where_finite(formula, x):
    """TensorFlow's result, unless that overflows or makes NaN of an infinity."""
    y = formula(x.astype(f32))
    return np.where(np.isfinite(y), y, formula(precise(x)).astype(f32))


def bilinear(x, size, **attrs):
    return in_float32_where_finite(lambda y: resample(y, size, **attrs), x)


def resample(y, size, **attrs):
    shift = f32(attrs.get("half_pixel_centers", 0) / 2)
    for axis in (2, 1):
        y = interpolate(y, axis, positions(y.shape[axis], size[axis - 1], **attrs) - shift)
    return y


def nearest(x, size, **attrs):
    for axis in (1, 2):
        position = positions(x.shape[axis], size[axis - 1], **attrs)
        index = round_half_up(position) if attrs.get("align_corners") else np.floor(position)
        x = np.take(x, index.astype(int), axis, mode="clip")
    return x


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_bilinear(client, rng, dtype):
    for shape, size in RESIZES:
        x = sample(rng, dtype, shape)
        for attrs in ALIGNMENTS:
            expected = bilinear(x, size, **attrs)
            assert_identical(client.run("ResizeBilinearV2", x, size, **attrs)[0], expected)
        (y,) = client.run("ResizeBilinearV2", x, size, dtype=np.uint8, **attrs)
        assert_identical(y, np.clip(np.nan_to_num(expected), 0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("attrs", "linear", "copied"),
    [
        (ALIGNMENTS[0], [0, 6, 12, 12], [0, 0, 12, 12]),
        (ALIGNMENTS[1], [0, 4, 8, 12], [0, 0, 12, 12]),
        (ALIGNMENTS[2], [0, 3, 9, 12], [0, 0, 12, 12]),
    ],
)
def test_a_row_of_two_pixels(client, attrs, linear, copied):
    x = f32([0, 12]).reshape(1, 1, 2, 1)
    assert client.run("ResizeBilinearV2", x, [1, 4], **attrs)[0].ravel().tolist() == linear
    assert client.run("ResizeNearestNeighborV2", x, [1, 4], **attrs)[0].ravel().tolist() == copied


def test_positions_on_a_very_long_axis_are_exact(client, rng):
    x = rng.integers(0, 256, (1, 1, 2**22 + 12_345, 1), np.uint8)
    (y,) = client.run("ResizeNearestNeighborV2", x, [1, 1001])
    assert_identical(y, x[:, :, np.arange(1001) * x.shape[2] // 1001])


@pytest.mark.parametrize("dtype", [np.dtype("u1"), *FLOATS, COMPLEXES[1]], ids=str)
def test_nearest(client, rng, dtype):
    for shape, size in RESIZES:
        x = sample(rng, dtype, shape)
        for attrs in ALIGNMENTS:
            (y,) = client.run("ResizeNearestNeighborV2", x, np.int32(size), **attrs)
            assert_identical(y, nearest(x, size, **attrs))


def run_as_nchw(client, op_type, *arrays):
    call = request(op_type, *arrays)
    call.inputs[0].format = pb.Tensor(format="FORMAT_NCHW").format
    return assemble(client.run_op(call, timeout=60))[0]


def test_the_format_nchw(client, rng):
    x = rng.random((2, 5, 7, 3), f32)
    planar = x.transpose(0, 3, 1, 2)
    for op_type, resize in [("ResizeBilinearV2", bilinear), ("ResizeNearestNeighborV2", nearest)]:
        y = run_as_nchw(client, op_type, planar, [9, 4])
        assert_identical(y.transpose(0, 2, 3, 1), resize(x, (9, 4)))
    error = failure(lambda: run_as_nchw(client, "CropAndResize", planar, BOX, [0], [2, 2]))
    assert "x has the format NCHW" in error.details()


def crop(image, *how):
    return in_float32_where_finite(lambda y: sample_box(y, *how), image)


def sample_box(y, box, size, method, outside):
    inside = []
    for axis in (1, 0):
        first, last, edge = box[axis], box[axis + 2], f32(y.shape[axis] - 1)
        if size[axis] == 1:
            position = f32([(first + last) * f32(0.5) * edge])
        else:
            step = (last - first) * edge / f32(size[axis] - 1)
            position = first * edge + np.arange(size[axis], dtype=f32) * step
        position = np.clip(position, min(first, last) * edge, max(first, last) * edge)
        inside.append((position >= 0) & (position <= edge))
        position = np.where(inside[-1], position, 0)
        y = interpolate(y, axis, round_half_up(position) if method == "nearest" else position)
    return np.where(np.outer(inside[1], inside[0])[..., None], y, f32(outside))


def test_a_crop_of_the_whole_image_stays_inside(client):
    x, boxes = np.ones((1, 224, 100, 1), f32), f32([[0, 0, 1, 1], [1, 1, 0, 0]])
    for size in range(1, 130):
        assert client.run("CropAndResize", x, boxes, [0, 0], [size, size])[0].all(), size


def test_a_long_method_leaves_room_for_advice(client):
    inputs = [np.ones((1, 2, 2, 1), f32), BOX, [0], [2, 2]]
    assert_refused(client, "CropAndResize", inputs, {"method": "x" * 5000}, 'use "bilinear"')


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop(client, rng, dtype, method):
    boxes = rng.uniform(-0.2, 1.2, (8, 4)).astype(f32)
    boxes[:3] = [[0, 0, 1, 1], [-3e38, 0, 3e38, 1], [0, 1e30, 1, -1e30]]
    indices = rng.integers(-3, 3, len(boxes))
    x = sample(rng, dtype, (3, 9, 12, 2))
    for size in [(1, 1), (5, 23), (37, 2)]:
        attrs = {"method": method, "extrapolation_value": -np.inf}
        (y,) = client.run("CropAndResize", x, boxes, indices, size, **attrs)
        crops = [crop(x[i], b, size, method, -np.inf) for i, b in zip(indices, boxes, strict=True)]
        assert_identical(y, np.stack(crops))


IMAGE = np.zeros((2, 3, 3, 1), f32)
BOX = f32([[0, 0, 1, 1]])
SCORE = f32([1])


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("NonMaxSuppressionV3", [BOX[0], SCORE, 1, 0.5, 0.0], {}, "boxes is [4]; use [n,4]"),
        ("NonMaxSuppressionV3", [BOX, BOX[0], 1, 0.5, 0.0], {}, "scores is [4]; use [1]"),
        ("NonMaxSuppressionV3", [BOX, [1.0], 1, 0.5, 0.0], {}, "but scores is float64"),
        ("NonMaxSuppressionV3", [BOX, SCORE, -1, 0.5, 0.0], {}, "max_output_size is -1"),
        ("NonMaxSuppressionV3", [BOX, SCORE, 1, 1.5, 0.0], {}, "iou_threshold is 1.5"),
        ("NonMaxSuppressionV3", [BOX, SCORE, 1, np.nan, 0.0], {}, "iou_threshold is nan"),
        ("NonMaxSuppressionV3", [BOX, SCORE, 1, 0.5, []], {}, "score_threshold has shape [0]"),
        ("ResizeBilinearV2", [IMAGE[0], [2, 2]], {}, "x is [3,3,1]; use images of rank 4"),
        ("ResizeBilinearV2", [IMAGE[:, :0], [2, 2]], {}, "x is [2,0,3,1]"),
        ("ResizeBilinearV2", [IMAGE, [2, 0]], {}, "size is [2,0]"),
        ("ResizeBilinearV2", [IMAGE, [2, 2]], {"dtype": np.int8}, '"dtype" is int8'),
        ("ResizeBilinearV2", [IMAGE, [2, 2]], ALIGNMENTS[1] | ALIGNMENTS[2], "both true"),
        ("ResizeNearestNeighborV2", [IMAGE, [2, 2]], ALIGNMENTS[1] | ALIGNMENTS[2], "both true"),
        ("ResizeNearestNeighborV2", [IMAGE, [2]], {}, "size is [1]; use two values"),
        ("CropAndResize", [IMAGE, BOX, [2], [2, 2]], {}, "box_index[0] is 2"),
        ("CropAndResize", [IMAGE, BOX, [-(2**63)], [2, 2]], {}, "use a value in [-2, 1]"),
        ("CropAndResize", [IMAGE[:0], BOX, [0], [2, 2]], {}, "x has no images"),
        ("CropAndResize", [IMAGE, BOX, [0, 0], [2, 2]], {}, "box_index is [2]; use [1]"),
        ("CropAndResize", [IMAGE, f32([[0, np.nan, 1, 1]]), [0], [2, 2]], {}, "boxes[0,1] is nan"),
        ("CropAndResize", [IMAGE, f32([[0, 0, np.inf, 1]]), [0], [2, 2]], {}, "boxes[0,2] is inf"),
        ("CropAndResize", [IMAGE, BOX, [0], [-1, 2]], {}, "crop_size is [-1,2]"),
        ("CropAndResize", [IMAGE, BOX, [0], [2, 2]], {"method": "cubic"}, '"method" is "cubic"'),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)
