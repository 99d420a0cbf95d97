// Operators that combine elements along axes.
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// What a Reduce node asks for. With no axes, nothing is reduced.
struct ReducedAxes {
  Val Combine(std::string_view op_type, Val x) const {
    return Reduce(op_type, x, axes, keeps_dims);
  }

  Integers axes;
  bool keeps_dims;
};

// The axes are an input from opset `input_since` on.
ReducedAxes ReadReducedAxes(OnnxNode& n, int64_t input_since = 18) {
  const Val x = n.input(0);
  const bool keeps_dims = n.Flag("keepdims", true);
  n.PromiseLike(0, x);
  if (!keeps_dims) n.Promise(0, x.known().tensor.dtype, std::nullopt);
  const bool may_reduce_nothing = n.opset() >= input_since && n.Flag("noop_with_empty_axes");
  Integers axes = n.IntsOrInput("axes", 1, input_since).value_or(Integers());
  if (axes.empty() && !may_reduce_nothing) axes = Sequence(0, x.rank());
  return {std::move(axes), keeps_dims};
}

Lower ReductionBy(std::string_view op_type, int64_t input_since = 18) {
  return [=](OnnxNode& n) -> Outputs {
    return ReadReducedAxes(n, input_since).Combine(op_type, n.input(0));
  };
}

Lower ExtremeBy(std::string_view of_numbers, std::string_view of_bools) {
  return [=](OnnxNode& n) -> Outputs {
    const Val x = n.input(0);
    return ReadReducedAxes(n).Combine(x.dtype() == DType::kBool ? of_bools : of_numbers, x);
  };
}

Outputs LowerReduceL1(OnnxNode& n) {
  return ReadReducedAxes(n).Combine("ReduceSum", Apply("Abs", {n.input(0)}));
}

Outputs LowerReduceSumSquare(OnnxNode& n) {
  const Val x = Widened(n.input(0));
  return Cast(ReadReducedAxes(n).Combine("ReduceSum", x * x), n.input(0).dtype());
}

// Integers go through float64, and their result is truncated.
Lower ReductionOfFloats(Val (*formula)(Val, const ReducedAxes&)) {
  return [formula](OnnxNode& n) -> Outputs {
    const ReducedAxes reduced = ReadReducedAxes(n);
    const Val x = n.input(0);
    return Cast(formula(HoldsIntegers(x) ? Cast(x, DType::kDouble) : Widened(x), reduced),
                x.dtype());
  };
}

Val RootOfSquares(Val x, const ReducedAxes& reduced) {
  return Apply("Sqrt", {reduced.Combine("ReduceSum", x * x)});
}

Val LogOfSum(Val x, const ReducedAxes& reduced) {
  return Apply("Log", {reduced.Combine("ReduceSum", x)});
}

Val LogOfExponentials(Val x, const ReducedAxes& reduced) {
  const Val largest = Reduce("ReduceMax", x, reduced.axes, /*keeps_dims=*/true);
  const Val shift = Select(Apply("IsFinite", {largest}), largest, 0.0);
  return LogOfSum(Apply("Exp", {x - shift}), reduced) +
         (reduced.keeps_dims ? shift : Squeeze(shift, reduced.axes));
}

Lower PlaceOfExtremeBy(std::string_view op_type) {
  return [op_type](OnnxNode& n) -> Outputs {
    const Val x = n.input(0);
    const int64_t axis = n.Int("axis", 0);
    const bool takes_last = n.opset() >= 12 && n.Flag("select_last_index");
    Val place = Apply(op_type, {takes_last ? SliceAt(x, axis, -1, INT64_MIN, -1) : x, Int(axis)});
    if (takes_last) place = Gather(ShapeOf(x), Int(axis), 0) - 1 - place;
    return n.Flag("keepdims", true) ? Unsqueeze(place, {axis}) : place;
  };
}

Lower AccumulationBy(std::string_view op_type) {
  return [op_type](OnnxNode& n) -> Outputs {
    return Apply(op_type, {n.input(0), n.input(1)},
                 {{"exclusive", n.Flag("exclusive")}, {"reverse", n.Flag("reverse")}});
  };
}

Outputs LowerLogCumSumExp(OnnxNode& n) {
  return Apply("CumulativeLogsumexp", {n.input(0), Int(n.Int("axis", 0))});
}

}  // namespace

std::vector<Lowering> ReductionLowerings() {
  return {
      {"ArgMax", 1, PlaceOfExtremeBy("ArgMaxV2")},
      {"ArgMin", 1, PlaceOfExtremeBy("ArgMin")},
      {"CumProd", 26, AccumulationBy("Cumprod")},
      {"CumSum", 11, AccumulationBy("Cumsum")},
      {"LogCumSumExp", 29, LowerLogCumSumExp},
      {"ReduceL1", 1, LowerReduceL1},
      {"ReduceL2", 1, ReductionOfFloats(RootOfSquares)},
      {"ReduceLogSum", 1, ReductionOfFloats(LogOfSum)},
      {"ReduceLogSumExp", 1, ReductionOfFloats(LogOfExponentials)},
      {"ReduceMax", 1, ExtremeBy("ReduceMax", "ReduceAny")},
      {"ReduceMean", 1, ReductionBy("ReduceMean")},
      {"ReduceMin", 1, ExtremeBy("ReduceMin", "ReduceAll")},
      {"ReduceProd", 1, ReductionBy("ReduceProd")},
      {"ReduceSum", 1, ReductionBy("ReduceSum", /*input_since=*/13)},
      {"ReduceSumSquare", 1, LowerReduceSumSquare},
  };
}

}  // namespace opserve::onnx
