// Operators that scale elements by the statistics of their group.
#include <algorithm>

#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

float NormEpsilonOf(OnnxNode& n) { return n.Float("epsilon", 1e-5f); }

// The dtype that statistics are computed in: that of x or "stash_type", and at least float32.
DType StatisticsDTypeOf(OnnxNode& n) {
  const DType stash = n.Type("stash_type", DType::kFloat);
  if (KindOf(n.input(0).dtype()) != DTypeKind::kFloat)
    Refuse("its input is ", DTypeName(n.input(0).dtype()), "; give it floats");
  if (KindOf(stash) != DTypeKind::kFloat)
    Refuse("\"stash_type\" is ", DTypeName(stash), "; use a float type");
  return stash == DType::kDouble || n.input(0).dtype() == DType::kDouble ? DType::kDouble
                                                                         : DType::kFloat;
}

// A vector, shaped to broadcast along axis 1 of `x`.
Val AlongChannelsOf(Val x, Val vector) {
  Integers shape(std::max<int64_t>(x.rank() - 1, 1), 1);
  shape[0] = -1;
  return Reshape(Cast(vector, x.dtype()), Ints(shape));
}

Val ScaledPerChannel(Val x, Val scale, Val bias) {
  return InShapeOf(x, x * AlongChannelsOf(x, scale) + AlongChannelsOf(x, bias));
}

struct Standardization {
  Val y;
  Val mean;
  Val variance;
};

// To a mean of 0 and a variance of 1 over the axes from `axis` on.
Standardization StandardizeFrom(Val x, int64_t axis, float epsilon) {
  const auto row_of = [&](double value) {
    return Apply("Fill", {DimOf(x, -1), Number(x.builder(), value, x.dtype())});
  };
  const Vals results = ApplyAll(
      "LayerNorm", {x, row_of(1), row_of(0)},
      {{"begin_norm_axis", axis}, {"begin_params_axis", int64_t{-1}}, {"epsilon", epsilon}});
  return {results[0], results[1], results[2]};
}

// The built-in LayerNorm does not broadcast its parameters. Never postpones.
bool IsNeverBroadcast(Val parameters) {
  const Dims& shape = parameters.known().tensor.shape;
  return IsFullyKnown(shape) && !shape.empty() && std::ranges::count(shape, 1) == 0;
}

Outputs LowerLayerNormalization(OnnxNode& n) {
  const Val x = n.input(0);
  const Val scale = n.input(1);
  const Val bias = n.optional_input(2);
  const int64_t axis = n.Int("axis", -1);
  const DType wide = StatisticsDTypeOf(n);
  const bool is_usual = IsNeverBroadcast(scale) &&
                        (!bias || bias.known().tensor.shape == scale.known().tensor.shape) &&
                        (wide == DType::kFloat || wide == x.dtype());
  if (is_usual && !n.wants_output(1) && !n.wants_output(2)) {
    const Val shift = bias ? bias : Apply("Fill", {ShapeOf(scale), n.Number(0, x.dtype())});
    return Apply("LayerNorm", {x, scale, shift},
                 {{"begin_norm_axis", axis},
                  {"begin_params_axis", -scale.rank()},
                  {"epsilon", NormEpsilonOf(n)}});
  }
  const auto [standard, mean, variance] = StandardizeFrom(Cast(x, wide), axis, NormEpsilonOf(n));
  const Val scaled = standard * Cast(scale, wide);
  const DType stash = n.Type("stash_type", DType::kFloat);
  return {Cast(InShapeOf(x, bias ? scaled + Cast(bias, wide) : scaled), x.dtype()),
          Cast(mean, stash), Cast(Apply("Rsqrt", {variance + NormEpsilonOf(n)}), stash)};
}

Outputs LowerRmsNormalization(OnnxNode& n) {
  const Val scale = n.input(1);
  n.Promise(0, scale.known().tensor.dtype, std::nullopt);
  const Val x = Cast(n.input(0), StatisticsDTypeOf(n));
  const Val mean_square = Reduce("ReduceMean", x * x, TrailingAxesFrom(x, n.Int("axis", -1)), true);
  const Val normalized = x / Apply("Sqrt", {mean_square + NormEpsilonOf(n)});
  const Val wide_scale = Widened(scale);
  return Cast(InShapeOf(x, Cast(normalized, wide_scale.dtype()) * wide_scale), scale.dtype());
}

Outputs LowerInstanceNormalization(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  return ScaledPerChannel(StandardizeFrom(n.input(0), 2, NormEpsilonOf(n)).y, n.input(1),
                          n.input(2));
}

Outputs LowerGroupNormalization(OnnxNode& n) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const int64_t count = n.Int("num_groups");
  if (count < 1) Refuse("\"num_groups\" is ", count, "; use a divisor of the number of channels");
  const Val group_size = Apply("FloorDiv", {DimOf(x, 1), Int(count)});
  const Val groups =
      ReshapeJoined(Cast(x, StatisticsDTypeOf(n)),
                    {DimOf(x, 0), Ints({count}), group_size, ProductOf(ShapeOf(x, 2))});
  const Val standard = StandardizeFrom(groups, 2, NormEpsilonOf(n)).y;
  // Before opset 21, each group has one scale and one bias.
  const Val y = n.opset() < 21
                    ? Reshape(ScaledPerChannel(standard, n.input(1), n.input(2)), ShapeOf(x))
                    : ScaledPerChannel(Reshape(standard, ShapeOf(x)), n.input(1), n.input(2));
  return Cast(y, x.dtype());
}

Outputs TrainingBatchNormalization(OnnxNode& n, Val x, float momentum) {
  Integers axes = Sequence(0, x.rank());
  std::erase(axes, 1);
  const Val mean = Reduce("ReduceMean", x, axes, true);
  const Val centered = x - mean;
  const Val variance = Reduce("ReduceMean", centered * centered, axes, true);
  const Val y = ScaledPerChannel(centered / Apply("Sqrt", {variance + NormEpsilonOf(n)}),
                                 n.input(1), n.input(2));
  const auto running = [&](Val before, Val now) {
    const Val wide = Widened(before);
    const Val current = Reshape(Cast(now, wide.dtype()), ShapeOf(before));
    return Cast(wide * momentum + current * (1.0 - momentum), before.dtype());
  };
  return {Cast(y, n.input(0).dtype()), running(n.input(3), mean), running(n.input(4), variance)};
}

Outputs LowerBatchNormalization(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  n.PromiseLike(1, n.input(3));
  n.PromiseLike(2, n.input(4));
  const Val x = Widened(n.input(0));
  const float momentum = n.Float("momentum", 0.9f);
  if (n.opset() >= 14 && n.Flag("training_mode")) return TrainingBatchNormalization(n, x, momentum);

  // With constant parameters, all but one product and one sum is folded.
  const auto parameter = [&](size_t index) { return Cast(n.input(index), x.dtype()); };
  const Val scale = parameter(1) / Apply("Sqrt", {parameter(4) + NormEpsilonOf(n)});
  const Val bias = parameter(2) - parameter(3) * scale;
  const bool is_per_channel = n.opset() >= 9 || n.Flag("spatial", true);
  return Cast(is_per_channel ? ScaledPerChannel(x, scale, bias) : InShapeOf(x, x * scale + bias),
              n.input(0).dtype());
}

Outputs LowerLpNormalization(OnnxNode& n) {
  const Val x = n.input(0);
  const int64_t order = n.Int("p", 2);
  if (order != 1 && order != 2) Refuse("\"p\" is ", order, "; use 1 or 2");
  const Val sum =
      Reduce("ReduceSum", order == 1 ? Apply("Abs", {x}) : x * x, {n.Int("axis", -1)}, true);
  const Val norm = order == 1 ? sum : Apply("Sqrt", {sum});
  return Select(Equal(norm, 0.0), 0.0, x / norm);
}

Outputs LowerMeanVarianceNormalization(OnnxNode& n) {
  constexpr float kEpsilon = 1e-9f;
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  Integers axes = n.Has("axes") ? n.Ints("axes") : Integers{0, 2, 3};
  if (axes.empty()) axes = Sequence(0, x.rank());
  const Val centered = x - Reduce("ReduceMean", x, axes, true);
  const Val deviation = Apply("Sqrt", {Reduce("ReduceMean", centered * centered, axes, true)});
  return centered / (deviation + (n.opset() >= 29 ? n.Float("epsilon", kEpsilon) : kEpsilon));
}

Outputs LowerLrn(OnnxNode& n) {
  // Each neighbour takes nodes of its own.
  constexpr int64_t kMostNeighbours = 256;
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const int64_t size = n.Int("size");
  if (size < 1 || size > kMostNeighbours)
    Refuse("\"size\" is ", size, "; use 1 to ", kMostNeighbours);
  Integers pads(2 * x.rank());
  pads[2 * x.Axis(1)] = (size - 1) / 2;
  pads[2 * x.Axis(1) + 1] = size / 2;
  const Val squares = Apply("PadV3", {x * x, Ints(pads)});
  Val sum = SliceAt(squares, 1, size - 1);
  for (int64_t first = 0; first < size - 1; ++first)
    sum = sum + SliceAt(squares, 1, first, first - (size - 1));
  const double weight = n.Float("alpha", 1e-4f) / static_cast<double>(size);
  return x / Apply("Pow", {n.Float("bias", 1) + weight * sum, n.Float("beta", 0.75f)});
}

}  // namespace

std::vector<Lowering> NormalizationLowerings() {
  return {
      {"BatchNormalization", 7, LowerBatchNormalization, "Training outputs before opset 14"},
      {"GroupNormalization", 18, LowerGroupNormalization},
      {"InstanceNormalization", 6, InFloat32(LowerInstanceNormalization)},
      {"LRN", 1, InFloat32(LowerLrn), "A size above 256"},
      {"LayerNormalization", 17, LowerLayerNormalization},
      {"LpNormalization", 1, InFloat32(LowerLpNormalization)},
      {"MeanVarianceNormalization", 9, InFloat32(LowerMeanVarianceNormalization)},
      {"RMSNormalization", 23, LowerRmsNormalization},
  };
}

}  // namespace opserve::onnx
