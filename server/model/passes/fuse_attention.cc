#include <cmath>

#include "server/model/fusions/attention_fusion.h"
#include "server/model/passes/graph_index.h"
#include "server/model/passes/mat_mul_node.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

using MaskKind = aicpu::ScoreMask::Kind;
using WayKind = Rearrangement::Kind;

// Longer ones are no attention, and would take long to follow.
constexpr size_t kMostScoreNodes = 12;
constexpr size_t kMostWayNodes = 16;

class AttentionFinder {
 public:
  explicit AttentionFinder(const GraphIndex& index) : index_(&index) {}

  void FuseFrom(const Node& last) && {
    const std::optional<MatMulNode> product = PlainProduct(last);
    if (!product || product->transposes_a) return;
    nodes_ = {index_->PositionOf(last)};
    parts_.product = last.outputs[0];
    parts_.v = {last.inputs[1], product->transposes_b};
    if (!FollowProbabilities(last.inputs[0]) || !index_->AreEnclosed(nodes_, parts_.product))
      return;
    std::ranges::reverse(parts_.scores);
    std::ranges::reverse(parts_.masks);
    // No value from outside may be one from inside too.
    std::vector<ValueId> given = {parts_.q.value, parts_.k.value, parts_.v.value};
    for (const AttentionFusion::Mask& mask : parts_.masks) given.push_back(mask.value);
    if (std::ranges::any_of(given, [&](ValueId value) { return IsInside(value); })) return;

    FollowFactors(given);
    FollowWayOut();
    index_->Group(nodes_, std::make_shared<AttentionFusion>(std::move(parts_)));
  }

 private:
  const Tensor& Known(ValueId value) const { return (*index_)[value]; }

  bool IsInside(ValueId value) const {
    const Node* const maker = index_->MakerOf(value);
    return maker != nullptr && nodes_.contains(index_->PositionOf(*maker));
  }

  std::optional<MatMulNode> PlainProduct(const Node& node) const {
    const std::optional<MatMulNode> product = MatMulNode::Of(node);
    const bool is_plain = product && !product->has_bias && index_->IsFree(node) &&
                          Known(node.outputs[0]).dtype == DType::kFloat;
    return is_plain ? product : std::nullopt;
  }

  // Takes the maker of some scores in. Null if it cannot be.
  const Node* TakeScores(ValueId value) {
    const Node* const node = index_->MakerOf(value);
    if (!node || !index_->IsFree(*node) || parts_.scores.size() > kMostScoreNodes) return nullptr;
    parts_.scores.push_back(value);
    nodes_.insert(index_->PositionOf(*node));
    return node;
  }

  bool FollowProbabilities(ValueId value) {
    const Node* const node = TakeScores(value);
    if (node == nullptr) return false;
    if (node->OnlyReshapes()) return FollowProbabilities(node->inputs[0]);
    if (node->IsBuiltIn("SelectV2") && ScalarOf(Known(node->inputs[1])) == 0) {
      const Node* const test = TakeScores(node->inputs[0]);
      parts_.zeroes_nan = true;
      return test != nullptr && test->IsBuiltIn("IsNan") && test->inputs[0] == node->inputs[2] &&
             FollowProbabilities(node->inputs[2]);
    }
    if (!node->IsBuiltIn("SoftmaxV2")) return false;
    const auto axes = AttrOf<std::vector<int64_t>>(*node, "axes");
    const Dims& shape = Known(value).shape;
    return axes && axes->size() == 1 &&
           (axes->front() == -1 ||
            (!HasUnknownRank(shape) && axes->front() + 1 == std::ssize(shape))) &&
           FollowScores(node->inputs[0], /*may_mask=*/true);
  }

  // The input of a node that multiplies it by a tame constant, which then joins the scale.
  std::optional<ValueId> TakeScale(const Node& node) {
    if (!node.IsAmong({"Mul", "RealDiv"})) return std::nullopt;
    const bool is_product = node.IsBuiltIn("Mul");
    const size_t scaled = is_product && ScalarOf(Known(node.inputs[0])) ? 1 : 0;
    const float number = ScalarOf(Known(node.inputs[1 - scaled])).value_or(0);
    const float scale = is_product ? parts_.scale * number : parts_.scale / number;
    const bool is_tame = std::abs(scale) > 1e-6F && std::abs(scale) < 1e6F;
    if (!is_tame) return std::nullopt;
    parts_.scale = scale;
    return node.inputs[scaled];
  }

  // Masks come after any scale.
  bool FollowScores(ValueId value, bool may_mask) {
    const Node* const node = TakeScores(value);
    if (node == nullptr) return false;
    const std::vector<ValueId>& inputs = node->inputs;
    if (const std::optional<MatMulNode> product = PlainProduct(*node)) {
      parts_.q = {inputs[0], product->transposes_a};
      parts_.k = {inputs[1], product->transposes_b};
      return true;
    }
    if (node->OnlyReshapes()) return FollowScores(inputs[0], may_mask);
    if (const std::optional<ValueId> scaled = TakeScale(*node)) return FollowScores(*scaled, false);
    const auto follows = [&](ValueId scores, AttentionFusion::Mask mask) {
      AttentionFinder trial = *this;
      trial.parts_.masks.push_back(mask);
      if (index_->OnlyReaderOf(scores) != node || !trial.FollowScores(scores, true)) return false;
      *this = std::move(trial);
      return true;
    };
    if (may_mask && node->IsBuiltIn("Add")) {
      return follows(inputs[0], {MaskKind::kAdds, 0, inputs[1], value}) ||
             follows(inputs[1], {MaskKind::kAdds, 0, inputs[0], value});
    }
    if (!may_mask || !node->IsBuiltIn("SelectV2")) return false;
    if (const std::optional<float> fill = ScalarOf(Known(inputs[2]))) {
      return follows(inputs[1], {MaskKind::kKeepsIfTrue, *fill, inputs[0], value});
    }
    const std::optional<float> fill = ScalarOf(Known(inputs[1]));
    return fill && follows(inputs[2], {MaskKind::kKeepsIfFalse, *fill, inputs[0], value});
  }

  std::optional<int64_t> OneIntegerAt(const Node& node, std::string_view port,
                                      std::optional<int64_t> otherwise = std::nullopt) const {
    const std::optional<size_t> place = PlaceOf(node, port);
    if (!place) return otherwise;
    const auto values = IntegersOf(Known(node.inputs[*place]));
    return values && values->size() == 1 ? std::optional(values->front()) : std::nullopt;
  }

  // How a node gives `to`, if it only rearranges.
  std::optional<Rearrangement> RearrangementBy(const Node& node, ValueId to) const {
    if (!index_->IsFree(node) || node.inputs.empty()) return std::nullopt;
    const ValueId from = node.inputs[PlaceOf(node, "x").value_or(0)];
    if (node.OnlyReshapes()) return Rearrangement{WayKind::kReshape, from, to};
    if (node.IsAmong({"Expand", "BroadcastTo"}))
      return Rearrangement{WayKind::kBroadcast, from, to};
    if (node.IsBuiltIn("Transpose")) {
      const auto order = IntegersOf(Known(node.inputs[1]));
      if (!order || order->empty() || std::ranges::min(*order) < 0) return std::nullopt;
      return Rearrangement{WayKind::kTranspose, from, to, {order->begin(), order->end()}};
    }
    if (node.IsAmong({"Split", "SplitV", "Unpack"})) {
      const auto axis = node.IsBuiltIn("Unpack") ? AttrOf<int64_t>(node, "axis")
                                                 : OneIntegerAt(node, "split_dim");
      if (!axis) return std::nullopt;
      return Rearrangement{WayKind::kPart,
                           from,
                           to,
                           {},
                           *axis,
                           {node.outputs.begin(), std::ranges::find(node.outputs, to)}};
    }
    if (!node.IsBuiltIn("StridedSliceV2")) return std::nullopt;
    const auto axis = OneIntegerAt(node, "axes", 0);
    const auto begin = OneIntegerAt(node, "begin");
    if (!axis || !begin || OneIntegerAt(node, "strides", 1) != 1) return std::nullopt;
    return Rearrangement{WayKind::kSlice, from, to, {}, *axis, {}, *begin};
  }

  // `given` has all values that the step takes, the factors' first.
  void FollowFactors(std::vector<ValueId> given) {
    const std::array factors = {&parts_.q, &parts_.k, &parts_.v};
    for (size_t round = 0; round < kMostWayNodes; ++round) {
      for (size_t i = 0; i < factors.size(); ++i) {
        const Node* const node = index_->MakerOf(given[i]);
        if (node == nullptr || !index_->IsFree(*node)) continue;
        // Each of its outputs must be no more than where factors have got to.
        const auto is_spent = [&](ValueId output) {
          return index_->StaysWithin(output, nodes_) &&
                 std::find(given.begin() + factors.size(), given.end(), output) == given.end();
        };
        if (!std::ranges::all_of(node->outputs, is_spent)) continue;
        if (RearrangementBy(*node, given[i])) {
          for (size_t j = 0; j < factors.size(); ++j) {
            if (index_->MakerOf(given[j]) != node) continue;
            factors[j]->way.push_back(RearrangementBy(*node, given[j]).value_or(Rearrangement()));
            given[j] = factors[j]->source();
          }
        } else {
          if (factors[i] == &parts_.v || std::ranges::count(given, given[i]) > 1) continue;
          const std::optional<ValueId> scaled = TakeScale(*node);
          if (!scaled) continue;
          factors[i]->way.push_back({WayKind::kReshape, *scaled, given[i]});
          given[i] = *scaled;
        }
        nodes_.insert(index_->PositionOf(*node));
      }
    }
  }

  void FollowWayOut() {
    for (ValueId value = parts_.product; parts_.way_out.size() < kMostWayNodes;) {
      const Node* const node = index_->OnlyReaderOf(value);
      if (node == nullptr || !(node->OnlyReshapes() || node->IsBuiltIn("Transpose"))) return;
      const std::optional<Rearrangement> step = RearrangementBy(*node, node->outputs[0]);
      // Rows have to stay dense.
      if (!step || (!step->order.empty() && step->order.back() + 1 != std::ssize(step->order)))
        return;
      parts_.way_out.push_back(*step);
      nodes_.insert(index_->PositionOf(*node));
      value = step->to;
    }
  }

  const GraphIndex* index_;
  GraphIndex::Nodes nodes_;
  AttentionFusion::Parts parts_;
};

}  // namespace

void FuseAttention(Graph& graph) {
  const GraphIndex index(graph);
  for (const Node& node : graph.nodes) AttentionFinder(index).FuseFrom(node);
}

}  // namespace opserve::ir
