// Convolutions, and the folding that is half of a transposed one.
#include <algorithm>

#include "core/limits.h"
#include "server/model/import/onnx/lowerings/kernel_geometry.h"

namespace opserve::onnx {
namespace {

using namespace ir;

KernelGeometry GeometryOfFilter(OnnxNode& n, Val filter, bool has_auto_pad = true) {
  Integers sides(std::max<int64_t>(filter.rank() - 2, 0));
  for (int64_t axis = 0; axis < std::ssize(sides); ++axis) sides[axis] = filter.dim(2 + axis);
  if (const Integers stated = n.Ints("kernel_shape"); !stated.empty() && stated != sides) {
    Refuse("\"kernel_shape\" is not that of its weights, ", TypeAndShape(filter.known().tensor));
  }
  return {n, sides, /*has_dilations=*/true, has_auto_pad};
}

AttrMap ConvAttrsOf(OnnxNode& n, const KernelGeometry& geometry, const SpatialLift& lift,
                    Integers pads) {
  return {{"strides", lift.ForAllAxes(geometry.strides, 1)},
          {"dilations", lift.ForAllAxes(geometry.dilations, 1)},
          {"pads", std::move(pads)},
          {"groups", n.Int("group", 1)},
          {"data_format", lift.data_format()}};
}

Val ConvolveAsStated(OnnxNode& n, Val x, Val filter, Val bias) {
  const KernelGeometry geometry = GeometryOfFilter(n, filter);
  const SpatialLift lift(geometry.rank(), 2);
  return lift.Restored(Apply(lift.is_3d() ? "Conv3D" : "Conv2D",
                             {lift.Lifted(x), lift.Lifted(filter), bias},
                             ConvAttrsOf(n, geometry, lift, lift.PadsOver(x, geometry))));
}

// A vector with a value for each channel, before `rank` more axes.
Val OverSpatialAxes(Val vector, int64_t rank) { return Unsqueeze(vector, Sequence(1, 1 + rank)); }

Outputs LowerConv(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  return ConvolveAsStated(n, n.input(0), n.input(1), n.optional_input(2));
}

Outputs LowerConvTranspose(OnnxNode& n) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  KernelGeometry geometry = GeometryOfFilter(n, n.input(1));
  const int64_t rank = geometry.rank();
  const SpatialLift lift(rank, 2);
  Integers extra = SpatialListOf(n, "output_padding", rank, 0);
  const bool has_shape = !n.Ints("output_shape").empty();
  const Integers shape = SpatialListOf(n, "output_shape", rank, 0);
  Integers margins(2 * (2 + rank));  // Before y, where no weight reaches.
  for (int64_t axis = 0; (has_shape || geometry.PadsToSame()) && axis < rank; ++axis) {
    const int64_t stride = geometry.strides[axis];
    int64_t total = extra[axis] + geometry.ExtentAlong(axis) - stride;
    if (has_shape) {
      if (x.dim(2 + axis) > INT32_MAX) Refuse("its input is too large for \"output_shape\"");
      total += x.dim(2 + axis) * stride - shape[axis];
    }
    geometry.SplitPadding(axis, total);
    if (total >= 0) continue;
    // Without auto_pad, ONNX's own tests have a larger output grow at its end.
    const int64_t margin = geometry.PadsToSame() ? -geometry.before[axis] : 0;
    margins[2 * (2 + axis)] = margin;
    extra[axis] -= total + margin;
    geometry.SplitPadding(axis, 0);
  }
  AttrMap attrs = ConvAttrsOf(n, geometry, lift, lift.PadsOf(geometry));
  attrs["output_padding"] = lift.ForAllAxes(extra, 0);
  const auto convolve = [&](Val bias) {
    return lift.Restored(Apply(
        lift.is_3d() ? "Conv3DTranspose" : "Conv2DTranspose",
        {Ints(lift.ForAllAxes({}, 0)), lift.Lifted(x), lift.Lifted(n.input(1)), bias}, attrs));
  };
  if (std::ranges::max(margins) == 0) return convolve(n.optional_input(2));
  const Val y = Apply("PadV3", {convolve({}), Ints(margins)});
  return n.has_input(2) ? y + OverSpatialAxes(Reshape(n.input(2), DimOf(y, 1)), rank) : y;
}

// One value, or one for each filter, as a vector of the latter.
Val ForEachFilter(Val values, Val filter) {
  return Apply("BroadcastTo", {values, DimOf(filter, 0)});
}

Val Int32OfBytes(Val x) {
  if (x.dtype() != DType::kInt8 && x.dtype() != DType::kUint8) {
    Refuse("it takes int8 or uint8, not ", DTypeName(x.dtype()));
  }
  return Cast(x, DType::kInt32);
}

// The zero points go first, so that the padding is a true zero.
Val ConvolveBytes(OnnxNode& n, Val x, Val x_zero, Val filter, Val filter_zero, Val bias) {
  x = Int32OfBytes(x);
  filter = Int32OfBytes(filter);
  if (x_zero) x = x - Reshape(Int32OfBytes(x_zero), Ints({}));
  if (filter_zero) {
    filter = filter -
             OverSpatialAxes(ForEachFilter(Int32OfBytes(filter_zero), filter), filter.rank() - 1);
  }
  return ConvolveAsStated(n, x, filter, bias);
}

void PromiseRankOfImages(OnnxNode& n, DType dtype) {
  const Val x = n.input(0);
  n.Promise(0, dtype, x.known().has_rank() ? std::optional<size_t>(x.rank()) : std::nullopt);
}

Outputs LowerConvInteger(OnnxNode& n) {
  PromiseRankOfImages(n, DType::kInt32);
  return ConvolveBytes(n, n.input(0), n.optional_input(2), n.input(1), n.optional_input(3), {});
}

Outputs LowerQLinearConv(OnnxNode& n) {
  const Val filter = n.input(3);
  const Val y_zero = n.input(7);
  PromiseRankOfImages(n, y_zero.dtype());
  const auto scalar = [](Val value) { return Reshape(value, Ints({})); };
  const Val sums =
      ConvolveBytes(n, n.input(0), n.input(2), filter, n.input(5), n.optional_input(8));
  const Val scales = scalar(n.input(1)) * ForEachFilter(n.input(4), filter) / scalar(n.input(6));
  const Val steps =
      Apply("Round", {Cast(sums, DType::kFloat) * OverSpatialAxes(scales, filter.rank() - 2)});
  // Cast saturates.
  return Cast(steps + Cast(scalar(Int32OfBytes(y_zero)), DType::kFloat), y_zero.dtype());
}

// Along one axis, where each tap of the kernel is at each of its positions. It broadcasts to
// [taps along each axis..., positions along each axis...].
Val PlacesOfTaps(OnnxNode& n, const KernelGeometry& geometry, int64_t axis, int64_t positions) {
  const auto steps = [&](int64_t count, int64_t step, int64_t place) {
    Integers shape(2 * geometry.rank(), 1);
    shape[place] = count;
    return Reshape(Iota(n.Constant(Int(count))) * Int(step), Ints(shape));
  };
  return steps(geometry.kernel[axis], geometry.dilations[axis], axis) - Int(geometry.before[axis]) +
         steps(positions, geometry.strides[axis], geometry.rank() + axis);
}

Integers PositionsOver(const Integers& sides, const KernelGeometry& geometry) {
  Integers positions(sides.size());
  for (int64_t axis = 0; axis < geometry.rank(); ++axis) {
    if (sides[axis] < 0 || sides[axis] > INT32_MAX) {
      Refuse("a side of its image is ", sides[axis], "; use 0 to ", INT32_MAX);
    }
    const int64_t padded = geometry.before[axis] + sides[axis] + geometry.after[axis];
    if (padded < geometry.ExtentAlong(axis)) Refuse("its kernel is larger than its padded image");
    positions[axis] = (padded - geometry.ExtentAlong(axis)) / geometry.strides[axis] + 1;
  }
  return positions;
}

int64_t CountOfSides(const Integers& sides) {
  const std::optional<int64_t> count = ElementCount(sides);
  if (!count || *count > INT32_MAX) Refuse(ShapeToString(sides), " has too many elements");
  return *count;
}

// Unfolds x by sampling it at the shifted taps, and multiplies.
Outputs LowerDeformConv(OnnxNode& n) {
  const Val x = n.input(0);
  const Val filter = n.input(1);
  n.PromiseLike(0, x);
  const KernelGeometry geometry = GeometryOfFilter(n, filter, /*has_auto_pad=*/false);
  const int64_t rank = geometry.rank();
  const Integers dims = x.dims();
  const int64_t groups = n.Int("group", 1);
  const int64_t offset_groups = n.Int("offset_group", 1);
  if (x.rank() != filter.rank()) Refuse("its input and its weights differ in rank");
  if (groups < 1 || offset_groups < 1 || offset_groups > dims[1] || dims[1] % offset_groups != 0 ||
      dims[1] % groups != 0 || dims[1] / groups != filter.dim(1)) {
    Refuse("its ", dims[1], " channels do not fit its weights, \"group\" and \"offset_group\"");
  }
  const Integers sides(dims.begin() + 2, dims.end());
  const Integers positions = PositionsOver(sides, geometry);
  const int64_t taps = CountOfSides(geometry.kernel);
  const int64_t count = CountOfSides(positions);
  const int64_t sets = dims[0] * offset_groups;
  const auto per_tap = [&](size_t input, int64_t values) {
    Integers wanted = {dims[0], CountOfSides({offset_groups, taps, values})};
    wanted.insert(wanted.end(), positions.begin(), positions.end());
    if (n.input(input).dims() != wanted)
      Refuse("input ", input, " must be ", ShapeToString(wanted));
    return Reshape(n.input(input), Ints({sets, taps, values, count}));
  };

  // In float64, since the way through a grid's [-1, 1] rounds.
  const Val offsets = Cast(per_tap(2, rank), DType::kDouble);
  std::vector<Operand> coordinates;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Val places =
        Apply("BroadcastTo", {PlacesOfTaps(n, geometry, axis, positions[axis]),
                              Concat({n.Constant(Ints(geometry.kernel)), Ints(positions)})});
    const Val shifted =
        Cast(Reshape(places, Ints({taps, count})), DType::kDouble) + Gather(offsets, Int(axis), 2);
    coordinates.emplace_back(
        Unsqueeze((2 * shifted + 1) / static_cast<double>(sides[axis]) - 1, {3}));
  }
  Integers grid_shape(rank + 2, 1);
  grid_shape.front() = sets;
  grid_shape[1] = taps * count;
  grid_shape.back() = rank;
  const Val planes = ReshapeJoined(x, {Ints({sets, dims[1] / offset_groups}), Ints(sides)});
  Val unfolded = SampleAtGrid(planes, Reshape(Concat(coordinates, 3), Ints(grid_shape)), rank, {});
  unfolded = Reshape(unfolded, Ints({sets, dims[1] / offset_groups, taps, count}));
  if (n.has_input(4)) unfolded = unfolded * Reshape(per_tap(4, 1), Ints({sets, 1, taps, count}));

  const int64_t depth = CountOfSides({filter.dim(1), taps});
  const Val products = MatMul(Reshape(filter, Ints({groups, filter.dim(0) / groups, depth})),
                              Reshape(unfolded, Ints({dims[0], groups, depth, count})));
  const Val y = ReshapeJoined(products, {Ints({dims[0], filter.dim(0)}), Ints(positions)});
  return n.has_input(3) ? y + OverSpatialAxes(Reshape(n.input(3), DimOf(y, 1)), rank) : y;
}

Outputs LowerCol2Im(OnnxNode& n) {
  const Val x = n.input(0);
  n.Promise(0, x.known().tensor.dtype, std::nullopt);
  const Integers sides = n.IntsOf(1);
  const KernelGeometry geometry(n, n.IntsOf(2), /*has_dilations=*/true, /*has_auto_pad=*/false);
  if (std::ssize(sides) != geometry.rank() || 2 * sides.size() > limits::kMaxRank) {
    Refuse("its image and block shapes must have one length, of at most ", limits::kMaxRank / 2);
  }
  const Integers positions = PositionsOver(sides, geometry);
  const int64_t taps = CountOfSides(geometry.kernel);
  const int64_t count = CountOfSides(positions);
  const int64_t pixels = CountOfSides(sides);
  if (x.rank() != 3 || x.dim(1) % taps != 0 || x.dim(2) != count) {
    Refuse(TypeAndShape(x.known().tensor), " does not hold ", count, " blocks of ", taps,
           " elements");
  }

  // What lands in the padding is summed into one more pixel, which is dropped.
  Val pixel = n.Constant(Int(0));
  Val is_inside = n.Number(1, DType::kBool);
  for (int64_t axis = 0; axis < geometry.rank(); ++axis) {
    const Val places = PlacesOfTaps(n, geometry, axis, positions[axis]);
    pixel = pixel * Int(sides[axis]) + places;
    is_inside = Apply(
        "LogicalAnd",
        {is_inside, Apply("LogicalAnd", {Greater(places, -1), Less(places, Int(sides[axis]))})});
  }
  const Val targets = Reshape(Select(is_inside, pixel, Int(pixels)), Ints({taps * count}));
  const int64_t channels = x.dim(1) / taps;
  const Val terms = Reshape(x.dtype() == DType::kBool ? Cast(x, DType::kInt32) : x,
                            Ints({x.dim(0) * channels, taps * count}));
  const Val sums =
      Apply("UnsortedSegmentSum", {Transpose(terms, {1, 0}), targets, Int(pixels + 1)});
  const Val planes = Cast(Transpose(SliceAt(sums, 0, 0, pixels), {1, 0}), x.dtype());
  return ReshapeJoined(planes, {Ints({x.dim(0), channels}), Ints(sides)});
}

Outputs LowerCausalConvWithState(OnnxNode& n) {
  const Val x = n.input(0);
  const Val filter = n.input(1);
  n.PromiseLike(0, x);
  n.PromiseLike(1, x);
  const bool activates = n.Choice("activation", {"none", "silu", "swish"}) != "none";
  int64_t dilation = n.opset() >= 29 ? n.Int("dilation", 1) : 1;
  if (filter.rank() != 3 || filter.dim(1) != 1 || filter.dim(2) < 1 || filter.dim(2) > INT32_MAX) {
    Refuse("its weights are ", TypeAndShape(filter.known().tensor), "; use [channels,1,k]");
  }
  if (filter.dim(2) == 1) dilation = std::min<int64_t>(dilation, 1);
  if (dilation < 1 || dilation > INT32_MAX)
    Refuse("\"dilation\" is ", dilation, "; use 1 to ", INT32_MAX);
  const int64_t history = (filter.dim(2) - 1) * dilation;
  const Val joined =
      n.has_input(3)
          ? Concat({ReshapeJoined(n.input(3), {ShapeOf(x, 0, 2), Ints({history})}), x}, 2)
          : Apply("PadV3", {x, Ints({0, 0, 0, 0, history, 0})});
  const SpatialLift lift(1, 2);
  const Val y =
      lift.Restored(Apply("Conv2D", {lift.Lifted(joined), lift.Lifted(filter), n.optional_input(2)},
                          {{"strides", Integers(4, 1)},
                           {"pads", Integers(4, 0)},
                           {"dilations", lift.ForAllAxes({dilation}, 1)},
                           {"groups", std::max<int64_t>(filter.dim(0), 1)},
                           {"data_format", lift.data_format()}}));
  return {activates ? Apply("Swish", {y}) : y, Slice(joined, 2, DimOf(x, 2), Ints({INT64_MAX}))};
}

}  // namespace

std::vector<Lowering> ConvolutionLowerings() {
  constexpr std::string_view kLimits = "More than 3 spatial axes";
  return {
      {"CausalConvWithState", 27, InFloat32(LowerCausalConvWithState)},
      {"Col2Im", 18, LowerCol2Im},
      {"Conv", 1, LowerConv, kLimits},
      {"ConvInteger", 10, LowerConvInteger, kLimits},
      {"ConvTranspose", 1, LowerConvTranspose, kLimits},
      {"DeformConv", 19, InFloat32(LowerDeformConv), kLimits},
      {"QLinearConv", 10, LowerQLinearConv, kLimits},
  };
}

}  // namespace opserve::onnx
