// Operators that read, write or find elements by their indices.
#include <array>

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// A vector that broadcasts along the axis with `axes_after` others after it.
Val BeforeAxes(Val vector, int64_t axes_after) {
  return Unsqueeze(vector, Sequence(1, axes_after + 1));
}

Outputs LowerGather(OnnxNode& n) { return Gather(n.input(0), n.input(1), n.Int("axis", 0)); }

Outputs LowerGatherElements(OnnxNode& n) {
  return Apply("GatherElements", {n.input(0), n.input(1)}, {{"dim", n.Int("axis", 0)}});
}

Outputs LowerGatherND(OnnxNode& n) {
  const Val x = n.input(0);
  const Val indices = n.input(1);
  const int64_t batch_dims = n.opset() >= 12 ? n.Int("batch_dims", 0) : 0;
  if (batch_dims == 0) return Apply("GatherNd", {x, indices});

  n.Promise(0, x.known().tensor.dtype, std::nullopt);
  const int64_t rank = indices.rank();
  if (batch_dims < 0 || batch_dims >= rank) {
    Refuse("\"batch_dims\" is ", batch_dims, "; use 0 or more, below the indices' rank of ", rank);
  }
  // Each tuple gets its own place in the batch in front.
  const Val shape = Concat({ShapeOf(indices, 0, -1), Ints({1})});
  std::vector<Operand> parts;
  parts.reserve(batch_dims + 1);
  for (int64_t axis = 0; axis < batch_dims; ++axis) {
    const Val places = BeforeAxes(Iota(DimOf(x, axis)), rank - 1 - axis);
    parts.emplace_back(Apply("BroadcastTo", {places, shape}));
  }
  parts.emplace_back(Cast(indices, DType::kInt64));
  return Apply("GatherNd", {x, Concat(std::move(parts), -1)});
}

bool HoldsFractions(Val x) {
  return Widened(x).dtype() == DType::kFloat || x.dtype() == DType::kDouble;
}

// Where the updates of a ScatterElements go.
struct ScatterPlaces {
  Val Write(Val data, Val updates, const std::string& reduction) const {
    return Apply("ScatterElements", {data, indices, updates},
                 {{"axis", axis}, {"reduction", reduction}});
  }
  Val Read(Val data) const { return Apply("GatherElements", {data, indices}, {{"dim", axis}}); }

  Val indices;
  int64_t axis;
};

// The last update of an element wins, so the updates are sorted to put the extreme one last.
Val ScatterExtremes(Val data, const ScatterPlaces& places, Val updates, bool keeps_largest) {
  // NaN sorts above everything, and must win.
  if (!keeps_largest && HoldsFractions(data)) {
    return -ScatterExtremes(-data, places, -updates, /*keeps_largest=*/true);
  }
  const Val held = places.Read(data);
  const Vals sorted = ApplyAll("Sort", {keeps_largest ? Max(held, updates) : Min(held, updates)},
                               {{"axis", places.axis}, {"descending", !keeps_largest}});
  const Val indices = ScatterPlaces{sorted[1], places.axis}.Read(places.indices);
  return ScatterPlaces{indices, places.axis}.Write(data, sorted[0], "none");
}

Val ScatterMeans(Val data, const ScatterPlaces& places, Val updates) {
  const DType dtype = data.dtype();
  const DType integer = dtype == DType::kUint64 ? dtype : DType::kInt64;
  const DType wide = HoldsFractions(data) ? DType::kDouble : integer;
  data = Cast(data, wide);
  updates = Cast(updates, wide);
  const auto ones = [&](Val like) {
    return Apply("Fill", {ShapeOf(like), Number(like.builder(), 1, wide)});
  };
  const Val counts = places.Write(ones(data), ones(updates), "add");
  // A sum may overflow where the mean does not, so the terms are divided first.
  const auto sum_of = [&](const char* division) {
    return places.Write(Apply(division, {data, counts}),
                        Apply(division, {updates, places.Read(counts)}), "add");
  };
  if (wide != DType::kDouble) {
    return Cast(sum_of("FloorDiv") + Apply("FloorDiv", {sum_of("FloorMod"), counts}), dtype);
  }
  const Val sums = places.Write(data, updates, "add");
  if (dtype != DType::kDouble) return Cast(sums / counts, dtype);
  return Select(Apply("IsFinite", {sums}), sums / counts, sum_of("RealDiv"));
}

std::string ScatterReductionOf(OnnxNode& n) {
  if (n.opset() >= 29) return n.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (n.opset() >= 18) return n.Choice("reduction", {"none", "add", "mul", "max", "min"});
  return n.opset() >= 16 ? n.Choice("reduction", {"none", "add", "mul"}) : "none";
}

Val ScatterReducing(Val data, const ScatterPlaces& places, Val updates,
                    const std::string& reduction) {
  if (reduction == "none") return places.Write(data, updates, reduction);
  if (data.dtype() != updates.dtype()) Refuse("its data and updates must have the same dtype");
  if (data.dtype() == DType::kBool) {
    if (reduction == "mean") Refuse("bools have no mean");
    const bool is_or = reduction == "add" || reduction == "max";
    return Cast(
        ScatterExtremes(Cast(data, DType::kUint8), places, Cast(updates, DType::kUint8), is_or),
        DType::kBool);
  }
  if (reduction == "add" || reduction == "mul") return places.Write(data, updates, reduction);
  return reduction == "mean" ? ScatterMeans(data, places, updates)
                             : ScatterExtremes(data, places, updates, reduction == "max");
}

Outputs LowerScatterElements(OnnxNode& n) {
  return ScatterReducing(n.input(0), {n.input(1), n.Int("axis", 0)}, n.input(2),
                         ScatterReductionOf(n));
}

// The row-major place of each tuple among `dims`. One that is out of range gets `count`.
Val PlacesOfTuples(Val tuples, Val dims, Val count) {
  const Val inside = Select(Less(tuples, 0.0), tuples + dims, tuples);
  const Val is_outside = Apply("LogicalOr", {Less(inside, 0.0), Greater(inside, dims - 1)});
  const Val strides = Apply("Cumprod", {dims, Int(0)}, {{"exclusive", true}, {"reverse", true}});
  const Val terms = Select(is_outside, count, inside * strides);
  return Min(Reduce("ReduceSum", terms, {-1}, /*keeps_dims=*/false), Squeeze(count, {0}));
}

// The data is seen as a matrix, with a row for each slice that a tuple can name.
Outputs LowerScatterND(OnnxNode& n) {
  const Val data = n.input(0);
  const Val indices = n.input(1);
  const Val shape = ShapeOf(data);
  const Val indexed = Slice(shape, 0, Ints({0}), DimOf(indices, -1));
  const Val rows = ProductOf(indexed);
  const Val slice = Slice(shape, 0, DimOf(indices, -1), Ints({INT64_MAX}));
  const Val width = ProductOf(slice);
  const Val named =
      PlacesOfTuples(Cast(indices, DType::kInt64), Reshape(indexed, DimOf(indices, -1)), rows);
  const Val fitted = Apply("BroadcastTo", {n.input(2), Concat({ShapeOf(named), slice})});
  const Val updates = ReshapeJoined(fitted, {ProductOf(ShapeOf(named)), width});
  const Val places = Apply("BroadcastTo", {Reshape(named, Ints({-1, 1})), ShapeOf(updates)});
  const Val matrix = ReshapeJoined(data, {rows, width});
  return Reshape(ScatterReducing(matrix, {places, 0}, updates, ScatterReductionOf(n)), shape);
}

Outputs LowerTensorScatter(OnnxNode& n) {
  const Val cache = n.input(0);
  const Val update = n.input(1);
  n.PromiseLike(0, cache);
  const int64_t axis = cache.Axis(n.Int("axis", -2));
  if (axis == 0) Refuse("\"axis\" names the batch axis; use a later one");
  const Val capacity = DimOf(cache, axis);
  Val places = BeforeAxes(Iota(DimOf(update, axis)), cache.rank() - 1 - axis);
  if (n.has_input(2)) places = places + BeforeAxes(n.input(2), cache.rank() - 1);
  // A negative place must not count from the end, so it is made one that is refused.
  places = n.Choice("mode", {"linear", "circular"}) == "linear"
               ? Select(Less(places, 0.0), capacity, places)
               : Apply("FloorMod", {places, Max(capacity, 1)});
  const Val shape =
      Concat({ShapeOf(cache, 0, axis), DimOf(update, axis), ShapeOf(cache, axis + 1)});
  return ScatterPlaces{Apply("BroadcastTo", {places, shape}), axis}.Write(cache, update, "none");
}

Val PlacesOfTrue(Val vector) { return Squeeze(Apply("NonZero", {vector}), {1}); }

Outputs LowerCompress(OnnxNode& n) {
  const Val x = n.Has("axis") ? n.input(0) : Reshape(n.input(0), Ints({-1}));
  return Gather(x, PlacesOfTrue(n.input(1)), n.Int("axis", 0));
}

Outputs LowerNonZero(OnnxNode& n) { return Apply("NonZero", {n.input(0)}, {{"transpose", true}}); }

Outputs LowerOneHot(OnnxNode& n) {
  const Val depth = Reshape(Cast(n.input(1), DType::kInt64), Ints({}));
  const Vals off_and_on = ApplyAll("Unpack", {n.input(2)}, {{"num", int64_t{2}}});
  n.Promise(0, n.input(2).known().tensor.dtype, std::nullopt);
  const int64_t axis = n.Int("axis", -1);
  Val ids = Unsqueeze(Cast(n.input(0), DType::kInt64), {axis});
  if (n.opset() >= 11 && n.input(0).dtype() != DType::kUint64) {
    ids = Select(Less(ids, 0.0), ids + depth, ids);
  }
  const Val classes = BeforeAxes(Iota(depth), axis == -1 ? 0 : ids.rank() - 1 - ids.Axis(axis));
  return Select(Equal(ids, classes), off_and_on[1], off_and_on[0]);
}

Outputs LowerTrilu(OnnxNode& n) {
  const Val x = n.input(0);
  const Val diagonals = Iota(DimOf(x, -1)) - Unsqueeze(Iota(DimOf(x, -2)), {1});
  const Val k = n.has_input(1) ? Reshape(n.input(1), Ints({})) : n.Constant(Int(0));
  const Val is_dropped = n.Flag("upper", true) ? Less(diagonals, k) : Greater(diagonals, k);
  // Not a Number, since nothing is cast to complex.
  constexpr std::array<std::byte, 16> kZeros = {};
  const Tensor zero = {.dtype = x.dtype(),
                       .data = Buffer::CopyOf(kZeros.data(), SizeOf(x.dtype()))};
  return Select(is_dropped, zero, x);
}

Outputs LowerTopK(OnnxNode& n) {
  AttrMap attrs = {{"dim", n.Int("axis", -1)}};
  if (n.opset() >= 11) {
    attrs["largest"] = n.Flag("largest", true);
    attrs["sorted"] = n.Flag("sorted", true);
  }
  const Val k = n.opset() >= 10 ? n.input(1) : n.Constant(Int(n.Int("k")));
  const Vals top = ApplyAll("TopKV2", {n.input(0), k}, std::move(attrs));
  return {top[0], Cast(top[1], DType::kInt64)};
}

Val StableOrderOf(Val vector) { return Cast(ApplyAll("Sort", {vector})[1], DType::kInt64); }

// Stable sorts by one column after another, from the last.
Val LexicalOrderOfRows(Val matrix) {
  const Val columns = Min(DimOf(matrix, 1), ProductOf(ShapeOf(matrix)));
  const auto sort_by_column = [&](Val iteration, const Vals& order) -> LoopStep {
    const Val column = Gather(matrix, -1 - iteration, 1);
    return {.carried = {Gather(order[0], StableOrderOf(Gather(column, order[0], 0)), 0)}};
  };
  return matrix.builder().Loop(columns, {}, {Iota(DimOf(matrix, 0))}, sort_by_column)[0];
}

// Sorts the items, and finds the runs of equal ones.
Outputs LowerUnique(OnnxNode& n) {
  const bool is_flat = !n.Has("axis");
  const int64_t axis = n.Int("axis", 0);
  const Val x = is_flat ? Reshape(n.input(0), Ints({-1})) : n.input(0);
  n.PromiseLike(0, x);
  for (size_t output = 1; output < 4; ++output) n.Promise(output, DType::kInt64, 1);
  const Val count = DimOf(x, axis);
  Val items = MoveAxis(x.dtype() == DType::kBool ? Cast(x, DType::kUint8) : x, axis, 0);
  if (!is_flat) items = ReshapeJoined(items, {count, ProductOf(ShapeOf(items, 1))});
  const Val order = is_flat ? StableOrderOf(items) : LexicalOrderOfRows(items);

  const Val ranks = Iota(count);
  const Val sorted = Gather(items, order, 0);
  const Val before = Gather(sorted, Max(ranks - 1, 0.0), 0);
  Val differs = Apply("NotEqual", {sorted, before});
  // As in NumPy, single NaNs, which sort last, count as equal.
  differs = is_flat ? Apply("LogicalAnd", {differs, Equal(before, before)})
                    : Reduce("ReduceAny", differs, {1}, /*keeps_dims=*/false);
  const Val begins_run = Apply("LogicalOr", {differs, Equal(ranks, 0.0)});
  const Val begins = PlacesOfTrue(begins_run);
  const Val runs = Apply("Cumsum", {Cast(begins_run, DType::kInt64), Int(0)}) - 1;

  Val firsts = Gather(order, begins, 0);
  Val inverse = ScatterPlaces{order, 0}.Write(runs, runs, "none");
  Val counts = SliceAt(Concat({begins, count}), 0, 1) - begins;
  if (!n.Flag("sorted", true)) {
    const Val by_occurrence = StableOrderOf(firsts);
    firsts = Gather(firsts, by_occurrence, 0);
    inverse = Gather(StableOrderOf(by_occurrence), inverse, 0);
    counts = Gather(counts, by_occurrence, 0);
  }
  return {Gather(x, firsts, axis), firsts, inverse, counts};
}

}  // namespace

std::vector<Lowering> IndexingLowerings() {
  return {
      {"Compress", 9, LowerCompress},
      {"Gather", 1, LowerGather},
      {"GatherElements", 11, LowerGatherElements},
      {"GatherND", 11, LowerGatherND},
      {"NonZero", 9, LowerNonZero},
      {"OneHot", 9, LowerOneHot},
      {"Scatter", 9, LowerScatterElements},
      {"ScatterElements", 11, LowerScatterElements},
      {"ScatterND", 11, LowerScatterND},
      {"TensorScatter", 24, LowerTensorScatter},
      {"TopK", 1, LowerTopK},
      {"Trilu", 14, LowerTrilu},
      {"Unique", 11, LowerUnique, "Complex numbers"},
  };
}

}  // namespace opserve::onnx
