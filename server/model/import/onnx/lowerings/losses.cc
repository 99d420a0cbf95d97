// Losses of classifiers.
#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Val SumOfAllLosses(Val x) { return Reduce("ReduceSum", Reshape(x, Ints({-1})), {0}, false); }

// The node's second input holds the classes, and its third their weights.
Val NegativeLogLikelihood(OnnxNode& n, Val log_probabilities) {
  Val classes = n.input(1);
  Val is_ignored;
  if (n.Has("ignore_index")) {
    is_ignored = Equal(Cast(classes, DType::kInt64), Int(n.Int("ignore_index")));
    classes = Select(is_ignored, 0.0, classes);
  }
  // A weight of zero would not do, since it leaves an infinity as NaN.
  const auto unless_ignored = [&](Val x) { return is_ignored ? Select(is_ignored, 0.0, x) : x; };
  const Val picked =
      Apply("GatherElements", {log_probabilities, Unsqueeze(classes, {1})}, {{"dim", int64_t{1}}});
  const Val weights = n.has_input(2)
                          ? Gather(n.input(2), classes, 0)
                          : Apply("Fill", {ShapeOf(classes), n.Number(1, picked.dtype())});
  const Val losses = unless_ignored(-Squeeze(picked, {1}) * weights);

  const std::string reduction = n.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Val total = SumOfAllLosses(losses);
  return reduction == "sum" ? total : total / SumOfAllLosses(unless_ignored(weights));
}

Outputs LowerNegativeLogLikelihoodLoss(OnnxNode& n) { return NegativeLogLikelihood(n, n.input(0)); }

Outputs LowerSoftmaxCrossEntropyLoss(OnnxNode& n) {
  const Val log_probabilities = Apply("LogSoftmaxV2", {n.input(0)}, {{"axes", Integers{1}}});
  return {NegativeLogLikelihood(n, log_probabilities), log_probabilities};
}

}  // namespace

std::vector<Lowering> LossLowerings() {
  return {
      {"NegativeLogLikelihoodLoss", 12, InFloat32(LowerNegativeLogLikelihoodLoss)},
      {"SoftmaxCrossEntropyLoss", 12, InFloat32(LowerSoftmaxCrossEntropyLoss)},
  };
}

}  // namespace opserve::onnx
