// Operators that draw random numbers.
#include <bit>

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// The seed is a float, and every one counts: 0 too, which alone would mean none.
Val DrawRandom(OnnxNode& n, const char* op_type, Val shape, DType dtype) {
  AttrMap attrs = {{"dtype", dtype}};
  if (n.Has("seed")) {
    attrs["seed"] = int64_t{std::bit_cast<uint32_t>(n.Float("seed"))};
    attrs["seed2"] = int64_t{1};
  }
  return Apply(op_type, {shape}, std::move(attrs));
}

Val StretchDraws(Val draws, double scale, double shift) {
  Val wide = Widened(draws);
  if (scale != 1) wide = wide * scale;
  return Cast(shift == 0 ? wide : wide + shift, draws.dtype());
}

Val DrawUniform(OnnxNode& n, Val shape, DType dtype) {
  const double low = n.Float("low", 0);
  return StretchDraws(DrawRandom(n, "RandomUniform", shape, dtype), n.Float("high", 1) - low, low);
}

Val DrawNormal(OnnxNode& n, Val shape, DType dtype) {
  return StretchDraws(DrawRandom(n, "RandomStandardNormal", shape, dtype), n.Float("scale", 1),
                      n.Float("mean", 0));
}

using Distribution = Val (*)(OnnxNode&, Val shape, DType);

Lower DrawInStatedShape(Distribution draw) {
  return [draw](OnnxNode& n) -> Outputs {
    if (!n.Has("shape")) Refuse("attribute \"shape\" is missing");
    return draw(n, n.Constant(Ints(n.Ints("shape"))), n.Type("dtype", DType::kFloat));
  };
}

Lower DrawLikeInput(Distribution draw) {
  return [draw](OnnxNode& n) -> Outputs {
    return draw(n, ShapeOf(n.input(0)), n.Type("dtype", n.input(0).dtype()));
  };
}

Outputs LowerBernoulli(OnnxNode& n) {
  const Val chances = n.input(0);
  const Val draws = DrawRandom(n, "RandomUniform", ShapeOf(chances), DType::kDouble);
  return Cast(Less(draws, Cast(chances, DType::kDouble)), n.Type("dtype", chances.dtype()));
}

// A sample is the first class whose running sum of chances is above a uniform draw.
Outputs LowerMultinomial(OnnxNode& n) {
  const Val logits = Unsqueeze(Cast(n.input(0), DType::kDouble), {1});
  const Val sums = Apply("Cumsum", {Apply("SoftmaxV2", {logits}), Int(-1)});
  const Val shape = Concat({DimOf(logits, 0), Ints({n.Int("sample_size", 1), 1})});
  const Val draws = DrawRandom(n, "RandomUniform", shape, DType::kDouble) * SliceAt(sums, -1, -1);
  const DType dtype = n.Type("dtype", DType::kInt32);
  n.Promise(0, dtype, 2);
  if (n.input(0).rank() != 2) Refuse("its input must be a matrix, with a row for each sample");
  return Apply("ArgMaxV2", {Cast(Greater(sums, draws), DType::kUint8), Int(-1)},
               {{"dtype", dtype}});
}

Outputs LowerDropout(OnnxNode& n) {
  const Val x = n.input(0);
  const auto keep_all = [&]() -> Vals {
    if (!n.wants_output(1)) return {x};
    return {x,
            Apply("Fill", {ShapeOf(x), n.Number(1, n.opset() >= 10 ? DType::kBool : x.dtype())})};
  };
  if (n.opset() < 12) {
    n.Float("ratio", 0);  // These opsets never train.
    return keep_all();
  }

  // Only the low 32 bits make the draws, which are then NumPy's; the next keeps 0 a seed.
  const int64_t seed = n.Has("seed") ? (n.Int("seed") & UINT32_MAX) | int64_t{1} << 32 : 0;
  const Val given_ratio = n.optional_input(1);
  const auto drop_some = [&]() -> Vals {
    const Val ratio = given_ratio ? Reshape(Cast(given_ratio, DType::kDouble), Ints({}))
                                  : n.Number(0.5, DType::kDouble);
    const Val draws =
        Apply("RandomUniform", {ShapeOf(x)}, {{"dtype", DType::kDouble}, {"seed", seed}});
    const Val mask = Apply("GreaterEqual", {draws, ratio});
    const Val wide = Widened(x);
    const Val y = Cast(wide * Select(mask, Cast(1 / (1 - ratio), wide.dtype()), 0.0), x.dtype());
    return n.wants_output(1) ? Vals{y, mask} : Vals{y};
  };
  return n.has_input(2) ? n.builder().If(n.input(2), drop_some, keep_all) : keep_all();
}

}  // namespace

std::vector<Lowering> RandomLowerings() {
  return {
      {"Bernoulli", 15, LowerBernoulli},
      {"Dropout", 7, LowerDropout},
      {"Multinomial", 7, LowerMultinomial, "More samples times classes than the budget has bytes"},
      {"RandomNormal", 1, DrawInStatedShape(DrawNormal)},
      {"RandomNormalLike", 1, DrawLikeInput(DrawNormal)},
      {"RandomUniform", 1, DrawInStatedShape(DrawUniform)},
      {"RandomUniformLike", 1, DrawLikeInput(DrawUniform)},
  };
}

}  // namespace opserve::onnx
