// Operators that change a shape, or move elements by their places alone.
#include <algorithm>

#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Outputs LowerReshape(OnnxNode& n) {
  const bool allows_zero = n.opset() >= 14 && n.Flag("allowzero");
  return Apply("Reshape", {n.input(0), n.input(1)}, {{"allowzero", allows_zero}});
}

Outputs LowerFlatten(OnnxNode& n) {
  const Val x = n.input(0);
  const int64_t axis = n.Int("axis", 1);
  n.Promise(0, x.known().tensor.dtype, 2);
  if (axis != x.rank()) x.Axis(axis);
  return ReshapeJoined(x, {ProductOf(ShapeOf(x, 0, axis)), ProductOf(ShapeOf(x, axis))});
}

Outputs LowerSqueeze(OnnxNode& n) {
  const Val x = n.input(0);
  n.Promise(0, x.known().tensor.dtype, std::nullopt);
  return Apply("Squeeze", {x}, {{"axis", n.IntsOrInput("axes", 1, 13).value_or(Integers())}});
}

Outputs LowerUnsqueeze(OnnxNode& n) {
  const Val x = n.input(0);
  n.Promise(0, x.known().tensor.dtype, std::nullopt);
  const std::optional<Integers> axes = n.IntsOrInput("axes", 1, 13);
  if (!axes) Refuse("its axes are missing");
  return Unsqueeze(x, *axes);
}

Outputs LowerTranspose(OnnxNode& n) {
  const Val x = n.input(0);
  if (n.Has("perm")) return Transpose(x, n.Ints("perm"));
  n.PromiseLike(0, x);
  const Integers axes = Sequence(0, x.rank());
  return Transpose(x, {axes.rbegin(), axes.rend()});
}

Outputs LowerConcat(OnnxNode& n) {
  const Vals parts = n.inputs();
  return Concat({parts.begin(), parts.end()}, n.Int("axis"));
}

Outputs LowerSplit(OnnxNode& n) {
  const Val x = n.input(0);
  const int64_t axis = n.Int("axis", 0);
  const auto count = static_cast<int64_t>(n.output_count());
  const AttrMap attrs = {{"num_split", count}};
  const bool has_list = n.opset() < 13 && n.Has("split");
  if (has_list || (n.opset() >= 13 && n.has_input(1))) {
    const Val sizes = has_list ? n.Constant(Ints(n.Ints("split"))) : n.input(1);
    if (sizes.known().is_constant() && !IsKnownAtLeast(sizes, 0)) {
      Refuse("its sizes must be integers, none of them negative");
    }
    return ApplyAll("SplitV", {x, sizes, Int(axis)}, attrs);
  }
  if (n.opset() < 18) return ApplyAll("Split", {Int(axis), x}, attrs);
  if (n.Int("num_outputs") != count || count == 0)
    Refuse("\"num_outputs\" is not its ", count, " outputs");

  // Equal parts, rounded up; the last ones get what is left.
  const Val size = DimOf(x, axis);
  const Val part = Apply("FloorDiv", {size + Ints({count - 1}), Ints({count})});
  const Val sizes = Max(Min(size - part * Ints(Sequence(0, count)), part), 0.0);
  return ApplyAll("SplitV", {x, sizes, Int(axis)}, attrs);
}

// Going backwards, a start before the axis means its first element, where Python takes none.
Val SliceStartsOf(OnnxNode& n) {
  const Val starts = n.input(1);
  if (!n.has_input(4) || IsKnownAtLeast(n.input(4), 1) || IsKnownAtLeast(starts, -1)) return starts;
  const Val axes = n.has_input(3) ? n.input(3) : Iota(DimOf(starts, 0));
  const Val first = -Gather(ShapeOf(n.input(0)), axes, 0);
  return Cast(Max(Cast(starts, DType::kInt64), first), starts.dtype());
}

Outputs LowerSlice(OnnxNode& n) {
  if (n.opset() >= 10) {
    return Apply("StridedSliceV2", {n.input(0), SliceStartsOf(n), n.input(2), n.optional_input(3),
                                    n.optional_input(4)});
  }
  const Val axes = n.Has("axes") ? n.Constant(Ints(n.Ints("axes"))) : Val();
  return Apply("StridedSliceV2", {n.input(0), Ints(n.Ints("starts")), Ints(n.Ints("ends")), axes});
}

Integers DistinctAxesOf(Val x, Integers axes) {
  std::set<int64_t> seen;
  for (int64_t& axis : axes) {
    axis = x.Axis(axis);
    if (!seen.insert(axis).second) Refuse("its axes name axis ", axis, " twice");
  }
  return axes;
}

// A crop past the far end of an axis takes the rest from the padding there.
Val PadsWithinAxes(Val x, Val pads) {
  if (IsKnownAtLeast(pads, 0)) return pads;
  const Val both_sides = Reshape(pads, Ints({2, -1}));
  const Val within = Max(both_sides, -ShapeOf(x));
  return Reshape(within + Gather(both_sides - within, Ints({1, 0}), 0), ShapeOf(pads));
}

// PadV3 neither wraps nor reflects more than once, so those borders are gathered.
Val PadByGathering(Val x, int64_t axis, Val before, Val after, bool wraps) {
  const Val size = DimOf(x, axis);
  const Val places = Apply("Range", {-before, size + after, Int(1)});
  if (wraps) return Gather(x, Apply("FloorMod", {places, Max(size, 1)}), axis);
  const Val period = Max((size - 1) * 2, 1);
  const Val folded = Apply("FloorMod", {places, period});
  return Gather(x, Min(folded, period - folded), axis);
}

Outputs LowerPad(OnnxNode& n) {
  Val x = n.input(0);
  n.PromiseLike(0, x);
  const std::string mode = n.opset() >= 19
                               ? n.Choice("mode", {"constant", "reflect", "edge", "wrap"})
                               : n.Choice("mode", {"constant", "reflect", "edge"});
  const bool has_inputs = n.opset() >= 11;
  Val pads = has_inputs ? n.input(1) : n.Constant(Ints(n.Ints("pads")));
  const Val value = has_inputs ? n.optional_input(2) : n.Number(n.Float("value", 0), x.dtype());
  if (n.opset() >= 18 && n.has_input(3)) {
    Integers places = DistinctAxesOf(x, n.IntsOf(3));
    for (size_t i = 0, count = places.size(); i < count; ++i)
      places.push_back(places[i] + x.rank());
    pads = Apply("ScatterElements", {Ints(Integers(2 * x.rank())), Ints(places), pads});
  }
  const auto pad = [&](Val counts, const std::string& how) {
    return Apply("PadV3", {x, counts, how == "constant" ? value : Val()},
                 {{"mode", how}, {"paddings_contiguous", false}});
  };
  if (mode == "constant") return pad(PadsWithinAxes(x, pads), mode);
  if (mode == "edge") return pad(pads, mode);

  const int64_t rank = x.rank();
  if (pads.dims() != Integers{2 * rank}) Refuse("its pads must be two for each of ", rank, " axes");
  const auto is_zero = [](Val count) {
    const Tensor& known = count.known().tensor;
    return known.data &&
           std::ranges::all_of(known.data.As<int64_t>(), [](int64_t each) { return each == 0; });
  };
  if (const Val crops = Min(pads, 0.0); !is_zero(crops)) x = pad(crops, "edge");
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Val both = Max(Gather(pads, Ints({axis, rank + axis}), 0), 0.0);
    if (is_zero(both)) continue;
    x = PadByGathering(x, axis, SliceAt(both, 0, 0, 1), SliceAt(both, 0, 1), mode == "wrap");
  }
  return x;
}

Outputs LowerCenterCropPad(OnnxNode& n) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const Integers axes = n.Has("axes") ? DistinctAxesOf(x, n.Ints("axes")) : Sequence(0, x.rank());
  const Val shape =
      Apply("ScatterElements", {ShapeOf(x), Ints(axes), Cast(n.input(1), DType::kInt64)});
  // The odd element is added or taken at the end.
  const Val growth = shape - ShapeOf(x);
  const Val before = Apply("Sign", {growth}) * Apply("FloorDiv", {Apply("Abs", {growth}), 2});
  return Apply("PadV3", {x, Concat({before, growth - before})}, {{"paddings_contiguous", false}});
}

int64_t BlockSizeOf(OnnxNode& n) {
  constexpr int64_t kLargest = int64_t{1} << 24;
  const int64_t size = n.Int("blocksize");
  if (size < 1 || size > kLargest) Refuse("\"blocksize\" is ", size, "; use 1 to ", kLargest);
  return size;
}

Outputs LowerDepthToSpace(OnnxNode& n) {
  const Val x = n.input(0);
  const int64_t size = BlockSizeOf(n);
  const bool is_depth_last = n.opset() < 11 || n.Choice("mode", {"DCR", "CRD"}) == "DCR";
  const Val channels = Apply("FloorDiv", {DimOf(x, 1), Int(size * size)});
  const Val split = is_depth_last ? Concat({Ints({size, size}), channels})
                                  : Concat({channels, Ints({size, size})});
  const Val blocks =
      Transpose(ReshapeJoined(x, {DimOf(x, 0), split, ShapeOf(x, 2)}),
                is_depth_last ? Integers{0, 3, 4, 1, 5, 2} : Integers{0, 1, 4, 2, 5, 3});
  return ReshapeJoined(blocks, {DimOf(x, 0), channels, ShapeOf(x, 2) * Int(size)});
}

Outputs LowerSpaceToDepth(OnnxNode& n) {
  const Val x = n.input(0);
  const int64_t size = BlockSizeOf(n);
  const bool is_depth_last = n.opset() < 28 || n.Choice("mode", {"DCR", "CRD"}) == "DCR";
  const Val sides = Apply("FloorDiv", {ShapeOf(x, 2), Int(size)});
  const Val blocks =
      Transpose(ReshapeJoined(x, {ShapeOf(x, 0, 2), SliceAt(sides, 0, 0, 1), Ints({size}),
                                  SliceAt(sides, 0, 1), Ints({size})}),
                is_depth_last ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4});
  return ReshapeJoined(blocks, {DimOf(x, 0), DimOf(x, 1) * Int(size * size), sides});
}

Outputs LowerReverseSequence(OnnxNode& n) {
  const int64_t time = n.Int("time_axis", 0);
  if (n.Int("batch_axis", 1) != 1 - time || (time != 0 && time != 1)) {
    Refuse("\"batch_axis\" and \"time_axis\" must be 0 and 1, in either order");
  }
  n.PromiseLike(0, n.input(0));
  const Val x = MoveAxis(n.input(0), time, 1);
  const Val lengths = CheckedSequenceLengths(n.input(1), DimOf(x, 1), DimOf(x, 0));
  const Val steps = Iota(DimOf(x, 1));
  const Val sources = Select(Less(steps, lengths), lengths - 1 - steps, steps);
  return MoveAxis(Apply("GatherV2", {x, sources, Int(1)}, {{"batch_dims", int64_t{1}}}), 1, time);
}

Outputs LowerShape(OnnxNode& n) {
  if (n.opset() < 15 || (!n.Has("start") && !n.Has("end"))) return ShapeOf(n.input(0));
  return ShapeOf(n.input(0), n.Int("start", 0), n.Int("end", INT64_MAX));
}

Outputs LowerSize(OnnxNode& n) { return Squeeze(ProductOf(ShapeOf(n.input(0))), {0}); }

Outputs LowerIdentity(OnnxNode& n) { return n.input(0); }

Outputs LowerHasElement(OnnxNode& n) { return n.Number(n.optional_input(0) ? 1 : 0, DType::kBool); }

}  // namespace

std::vector<Lowering> LayoutLowerings() {
  return {
      {"CenterCropPad", 18, LowerCenterCropPad},
      {"Concat", 4, LowerConcat},
      {"DepthToSpace", 1, LowerDepthToSpace},
      {"Expand", 8, SameAs("Expand")},
      {"Flatten", 1, LowerFlatten},
      {"Identity", 1, LowerIdentity},
      {"OptionalGetElement", 18, LowerIdentity, "Optional values"},
      {"OptionalHasElement", 18, LowerHasElement, "Optional values"},
      {"Pad", 2, LowerPad},
      {"Reshape", 5, LowerReshape},
      {"ReverseSequence", 10, LowerReverseSequence},
      {"Shape", 1, LowerShape},
      {"Size", 1, LowerSize},
      {"Slice", 1, LowerSlice},
      {"SpaceToDepth", 1, LowerSpaceToDepth},
      {"Split", 2, LowerSplit},
      {"Squeeze", 1, LowerSqueeze},
      {"Tile", 6, SameAs("Tile")},
      {"Transpose", 1, LowerTranspose},
      {"Unsqueeze", 1, LowerUnsqueeze},
  };
}

}  // namespace opserve::onnx
