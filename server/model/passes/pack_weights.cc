#include <map>
#include <tuple>

#include "server/model/fusions/producers.h"
#include "server/model/passes/graph_index.h"
#include "server/model/passes/mat_mul_node.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

class WeightPacker {
 public:
  WeightPacker(Graph& graph, const Packing& packing)
      : graph_(graph), index_(graph), packing_(packing), uses_(CountUses(graph)) {}

  void Run() && {
    for (Node& node : graph_.nodes) {
      if (!index_.IsFree(node)) continue;
      if (const std::optional<MatMulNode> product = MatMulNode::Of(node)) {
        PackProduct(node, *product);
      } else if (node.IsAmong({"Conv2D", "Conv2DTranspose"})) {
        PackFilter(node);
      } else if (node.IsAmong({"MaxPoolV3", "AvgPoolV2"}) &&
                 index_[node.inputs[0]].dtype == DType::kFloat) {
        Attach(node, PoolProducer(node), 0);
      }
    }
    InsertNodes(graph_, std::move(bitcasts_));
    DropUnused(graph_);
  }

 private:
  // The uint8 from which `x` was made by subtracting 128, as quantized products are lowered.
  std::optional<ValueId> UnsignedSourceOf(ValueId x) const {
    const Node* const cast = index_.MakerOf(x);
    const Node* const sub =
        cast && cast->IsBuiltIn("Cast") ? index_.MakerOf(cast->inputs[0]) : nullptr;
    if (sub == nullptr || !sub->IsBuiltIn("Sub") || index_[x].dtype != DType::kInt8) return {};
    const Tensor& offset = index_[sub->inputs[1]];
    const bool is_128 = offset.dtype == DType::kUint8 && offset.shape.empty() && offset.data &&
                        offset.data.As<uint8_t>()[0] == 128;
    return is_128 ? std::optional(sub->inputs[0]) : std::nullopt;
  }

  void PackProduct(Node& node, const MatMulNode& product) {
    const ValueId weights = node.inputs[1];
    if (product.transposes_a || !index_[weights].data) return;
    const std::optional<ValueId> source = UnsignedSourceOf(node.inputs[0]);
    std::shared_ptr<const Producer>& producer =
        products_[{weights, product.transposes_b, source.has_value()}];
    if (producer == nullptr) {
      producer = PackMatMul(index_[weights], product.transposes_b, source.has_value(), packing_);
    }
    if (producer == nullptr) return;
    if (source) {
      // Only for the shape function, which wants int8.
      node.inputs[0] = AddValue(graph_, index_[node.inputs[0]]);
      bitcasts_.emplace(index_.PositionOf(node),
                        BuiltInNode("Bitcast", {*source}, {node.inputs[0]}, node.source,
                                    {{"type", DType::kInt8}}));
    }
    Attach(node, producer, 0);
    Withdraw(node.inputs[1]);
  }

  void PackFilter(Node& node) {
    const size_t x = node.IsBuiltIn("Conv2D") ? 0 : 1;
    const Tensor& filter = index_[node.inputs[x + 1]];
    // Otherwise the node might have to run without a plan.
    const bool knows_size = x == 0 || index_[node.inputs[0]].data;
    if (!filter.data || !knows_size || PlaceOf(node, "offset_w")) return;
    Attach(node, PackConvolution(node, filter, packing_), x);
    if (node.alone != nullptr) Withdraw(node.inputs[x + 1]);
  }

  static void Attach(Node& node, std::shared_ptr<const Producer> producer, size_t x) {
    if (producer == nullptr) return;
    std::optional<ValueId> bias;
    if (const std::optional<size_t> place = PlaceOf(node, "bias")) bias = node.inputs[*place];
    node.alone =
        std::make_shared<ProductFusion>(std::move(producer), node.inputs[x], bias, node.outputs[0]);
  }

  // At once, so that the next weights can be packed into that memory.
  void Withdraw(ValueId& weights) {
    Tensor description = index_[weights];
    description.data = {};
    if (--uses_[weights] == 0) graph_.values[weights].tensor.data = {};
    weights = AddValue(graph_, std::move(description));
    graph_.values[weights].is_packed = true;
  }

  Graph& graph_;
  const GraphIndex index_;
  const Packing& packing_;
  std::vector<int> uses_;
  std::map<std::tuple<ValueId, bool, bool>, std::shared_ptr<const Producer>> products_;
  std::multimap<size_t, Node> bitcasts_;
};

}  // namespace

void AbsorbTransposedWeights(Graph& graph) {
  const GraphIndex index(graph);
  for (Node& node : graph.nodes) {
    const std::optional<MatMulNode> product = MatMulNode::Of(node);
    const Node* const maker = product ? index.MakerOf(node.inputs[1]) : nullptr;
    if (!product || product->transposes_a || maker == nullptr || !maker->IsBuiltIn("Transpose") ||
        !index[maker->inputs[0]].data || index[maker->inputs[0]].dtype != DType::kFloat ||
        IntegersOf(index[maker->inputs[1]]) != std::vector<int64_t>{1, 0}) {
      continue;
    }
    node.inputs[1] = maker->inputs[0];
    node.attrs[product->transposes_b_attr] = !product->transposes_b;
  }
  DropUnused(graph);
}

void PackWeights(Graph& graph, const Engine& engine, const Cancellation& cancellation,
                 Precision precision) {
  StepWorkers workers(engine, cancellation);
  const WorkerPool::Engagement engagement(engine.pool());
  const Packing packing = {workers, engine.allocator(), precision};
  WeightPacker(graph, packing).Run();
}

}  // namespace opserve::ir
