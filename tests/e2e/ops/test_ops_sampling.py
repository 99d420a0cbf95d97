"""Operators that sample images, against SciPy and NumPy, through the real server."""

import itertools

import numpy as np
import pytest
from arrays import COMPLEXES, FLOATS, REALS, assert_identical, assert_refused, ints, sample
from harness import assemble, failure, pb, request
from scipy import ndimage

f32 = np.float32


def assert_rounded(actual, exact, dtype):
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    tolerance = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 1e-12}[dtype.name]
    np.testing.assert_allclose(actual.astype(np.float64), exact, tolerance, tolerance)


def interpolate(planes, positions, order=1, mode="nearest"):
    exact = planes.astype(np.float64)
    return np.stack([ndimage.map_coordinates(p, positions, order=order, mode=mode) for p in exact])


def resize(client, x, attrs, **inputs):
    call = request("Resize", x, *inputs.values(), **attrs)
    for sent, name in zip(call.inputs, ["x", *inputs], strict=True):
        sent.name = name
    return assemble(client.run_op(call, timeout=60))[0]


@pytest.mark.parametrize(
    ("op_type", "sides"), [("GridSampler2D", (4, 7)), ("GridSampler3D", (3, 4, 5))]
)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_grid_samplers(client, rng, dtype, op_type, sides):
    x = rng.uniform(-1, 1, (2, 3, *sides)).astype(dtype)
    grid = rng.uniform(-2.5, 2.5, (2, *[9] * len(sides), len(sides)))
    for order, padding, aligns in itertools.product(
        [0, 1], ["zeros", "border", "reflection"], [False, True]
    ):
        shares = (grid[..., ::-1] + 1) / 2
        positions = shares * np.subtract(sides, 1) if aligns else shares * sides - 0.5
        modes = {"zeros": "grid-constant", "border": "nearest"}
        mode = modes.get(padding, "mirror" if aligns else "reflect")
        exact = [interpolate(x[i], np.moveaxis(positions[i], -1, 0), order, mode) for i in (0, 1)]
        attrs = {"interpolation_mode": ["nearest", "bilinear"][order], "padding_mode": padding}
        (y,) = client.run(op_type, x, grid, align_corners=aligns, **attrs)
        assert_rounded(y, np.stack(exact), dtype)


def test_points_that_are_not_finite(client):
    x = f32([[[[1, np.nan, 3]]]])
    grid = f32([[[[-1, 0], [np.inf, 0], [-3e38, 0], [0, np.nan]]]])
    for padding, expected in ("zeros", [1, 0, 0, np.nan]), ("border", [1, 3, 1, np.nan]):
        (y,) = client.run("GridSampler2D", x, grid, padding_mode=padding, align_corners=True)
        assert_identical(y.ravel(), f32(expected))


REGIONS = np.array([[1, 2, 1, 13, 9], [0, -8, -5, 9, 30], [1, 3, 3, 3.5, 3], [0, 60, 60, 70, 70]])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_roi_align(client, rng, dtype):
    x, bins = rng.uniform(-1, 1, (2, 3, 6, 9)).astype(dtype), np.array([2, 4])
    for end_mode, sample_num in itertools.product([0, 1, 2], [0, 3]):
        exact = np.zeros((len(REGIONS), 3, *bins))
        for result, roi in zip(exact, REGIONS, strict=True):
            start, size = roi[2:0:-1] / 2, (roi[4:2:-1] - roi[2:0:-1] + (end_mode == 1)) / 2
            start, size = (start - 0.5, size) if end_mode == 2 else (start, np.maximum(size, 1))
            counts = np.full(2, sample_num) if sample_num else np.ceil(size / bins).astype(int)
            if counts.all():
                shares = (np.indices(bins * counts).T + 0.5) / (bins * counts)
                points = start + shares * size
                is_near = ((points >= -1) & (points <= x.shape[2:])).all(-1).T
                samples = interpolate(x[int(roi[0])], points.T) * is_near
                result[:] = samples.reshape(3, bins[0], counts[0], bins[1], -1).mean((2, 4))
        attrs = {"pooled_height": 2, "pooled_width": 4, "spatial_scale": 0.5}
        rois = REGIONS.astype(dtype)
        (y,) = client.run(
            "ROIAlign", x, rois, roi_end_mode=end_mode, sample_num=sample_num, **attrs
        )
        assert_rounded(y, exact, dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_max_roi_pool(client, rng, dtype):
    x = rng.uniform(-1, 1, (2, 3, 12, 15)).astype(dtype)
    expected = np.zeros((len(REGIONS), 3, 2, 4), dtype)

    def pixels(first, last, index, count):
        size = last - first + 1
        ends = first + index * size // count, first - (-(index + 1) * size // count)
        return slice(*np.maximum(ends, 0))

    for roi, row, column in np.ndindex(len(REGIONS), 2, 4):
        image, left, top, right, bottom = np.floor(REGIONS[roi] + 0.5).astype(int)
        part = x[image, :, pixels(top, bottom, row, 2), pixels(left, right, column, 4)]
        expected[roi, :, row, column] = part.max((1, 2)) if part.size else 0
    (y,) = client.run("MaxRoiPool", x, REGIONS.astype(dtype), pooled_shape=[2, 4])
    assert_identical(y, expected)


@pytest.mark.parametrize("dtype", [*REALS, *COMPLEXES], ids=str)
def test_resizing_to_the_nearest_copies(client, rng, dtype):
    x, sizes = sample(rng, dtype, (3, 14, 5)), ints(7, 4, 35)
    attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    places = [np.arange(new) * old // new for old, new in zip(x.shape, sizes, strict=True)]
    assert_identical(resize(client, x, attrs, sizes=sizes), x[np.ix_(*places)])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_resizing_linearly(client, rng, dtype):
    x = rng.uniform(-1, 1, (4, 6, 300)).astype(dtype)
    for mode, has_edges in ("half_pixel", True), ("align_corners", False):
        attrs = {"mode": "linear", "coordinate_transformation_mode": mode}
        scales = [2.5, 0.5, 1.25]
        exact = ndimage.zoom(x.astype(float), scales, order=1, mode="nearest", grid_mode=has_edges)
        assert_rounded(resize(client, x, attrs, scales=f32(scales)), exact, dtype)


X = np.ones((1, 1, 2, 2), f32)
BINS = {"pooled_height": 1, "pooled_width": 1, "spatial_scale": 1.0}


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("GridSampler2D", [X, X[..., :1]], {}, "grid is [1,1,2,1]"),
        ("GridSampler2D", [X[:, :, :0], X], {}, "sides of 1 or more"),
        ("GridSampler2D", [X, X], {"padding_mode": "wrap"}, '"zeros", "border", "reflection"'),
        ("ROIAlign", [X, f32([[1, 0, 0, 1, 1]])], BINS, "rois[0,0] is 1"),
        ("ROIAlign", [X, f32([[0, 0, np.nan, 1, 1]])], BINS, "rois[0,2] is nan"),
        ("ROIAlign", [X, f32([[0, 0, 0, 1, 1]])], BINS | {"sample_num": 65}, '"sample_num" is 65'),
        ("MaxRoiPool", [X, f32([[0, 0, 0, 1, 1]])], {"pooled_shape": [2]}, "pooled shape is [2]"),
        ("Resize", [X], {}, "either scales or sizes"),
        ("Resize", [X, f32([0, 1])], {}, "give both or neither"),
    ],
)
def test_refusals(client, op_type, inputs, attrs, message):
    assert_refused(client, op_type, inputs, attrs, message)


def test_images_with_their_channels_last_are_refused(client):
    call = request("GridSampler2D", X, X)
    call.inputs[0].format = pb.Tensor(format="FORMAT_NHWC").format
    assert "channels last" in failure(lambda: list(client.run_op(call, timeout=60))).details()
