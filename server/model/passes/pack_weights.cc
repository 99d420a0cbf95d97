#include <map>
#include <numeric>
#include <tuple>

#include "core/text/element_text.h"
#include "server/model/fusions/packed_rows_fusion.h"
#include "server/model/fusions/producers.h"
#include "server/model/key_writer.h"
#include "server/model/passes/graph_index.h"
#include "server/model/passes/mat_mul_node.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

bool IsMatrixOfWeights(const Tensor& tensor) {
  return tensor.shape.size() == 2 && tensor.data.size() > 0;
}
bool HoldsBytes(const Tensor& tensor) {
  return tensor.dtype == DType::kInt8 || tensor.dtype == DType::kUint8;
}

// Small weights are widened, and lose their zero points, as soon as they are read.
bool WereBytes(const Tensor& tensor) {
  if (tensor.dtype != DType::kInt32 || !IsMatrixOfWeights(tensor)) return false;
  const std::span<const int32_t> values = tensor.data.As<int32_t>();
  const auto columns = static_cast<size_t>(tensor.shape[1]);
  for (size_t column = 0; column < columns; ++column) {
    int32_t lowest = values[column];
    int32_t highest = lowest;
    for (size_t at = column; at < values.size(); at += columns) {
      lowest = std::min(lowest, values[at]);
      highest = std::max(highest, values[at]);
    }
    if (lowest < -UINT8_MAX || highest > UINT8_MAX || highest - lowest > UINT8_MAX) return false;
  }
  return true;
}

class WeightPacker {
 public:
  WeightPacker(Graph& graph, const Engine& engine, const Cancellation& cancellation,
               Precision precision)
      : graph_(graph),
        index_(graph),
        engagement_(engine.pool()),
        workers_(engine, cancellation),
        packing_{workers_, engine.allocator(), precision},
        uses_(CountUses(graph)) {}

  // Calls `pack` for each node that a fusion may take.
  void Run(void (WeightPacker::*pack)(Node&)) && {
    for (Node& node : graph_.nodes) {
      if (index_.IsFree(node) && node.alone == nullptr) std::invoke(pack, this, node);
    }
    InsertNodes(graph_, std::move(inserted_));
    DropUnused(graph_);
  }

  void PackAny(Node& node) {
    if (const std::optional<MatMulNode> product = MatMulNode::Of(node)) {
      PackProduct(node, *product);
    } else if (node.IsAmong({"Conv2D", "Conv2DTranspose"})) {
      PackFilter(node);
    } else if (node.IsAmong({"MaxPoolV3", "AvgPoolV2"}) &&
               index_[node.inputs[0]].dtype == DType::kFloat) {
      Attach(node, PoolProducer(node), 0);
    }
  }

  // The node becomes a product of bytes for its shape function; its fusion knows the rest.
  void PackWidened(Node& node) {
    const std::optional<MatMulNode> product = MatMulNode::Of(node);
    if (!product || product->transposes_a || product->transposes_b || product->has_bias) return;
    const std::optional<Widened> x = WidenedOf(node.inputs[0]);
    const std::optional<Widened> weights =
        WereBytes(index_[node.inputs[1]]) ? Widened{node.inputs[1]} : WidenedOf(node.inputs[1]);
    if (!x || !weights || !IsMatrixOfWeights(index_[weights->bytes])) return;
    QuantizedWeights quantized = {index_[weights->bytes]};
    const DType x_dtype = index_[x->bytes].dtype;
    const std::optional<ValueId> zero_point =
        x->zero_point ? AsOneByte(*x->zero_point, x_dtype) : std::nullopt;
    if (x->zero_point && !zero_point) return;
    if (weights->zero_point && !ReadZeroPoints(index_[*weights->zero_point], quantized)) return;
    std::shared_ptr<const Producer> producer = PackQuantizedMatMul(quantized, x_dtype, packing_);
    if (producer == nullptr) return;

    Tensor as_signed = index_[x->bytes];
    as_signed.dtype = quantized.matrix.dtype = DType::kInt8;
    node.inputs = {AddValue(graph_, std::move(as_signed)), AddPacked(std::move(quantized.matrix))};
    if (zero_point) node.inputs.push_back(*zero_point);
    inserted_.emplace(index_.PositionOf(node), BuiltInNode("Bitcast", {x->bytes}, {node.inputs[0]},
                                                           node.source, {{"type", DType::kInt8}}));
    node.alone = std::make_shared<ProductFusion>(
        std::move(producer),
        ProductFusion::Values{node.inputs[0], node.outputs[0], std::nullopt, zero_point});
  }

 private:
  // Bytes that were cast to int32, less any zero point.
  struct Widened {
    ValueId bytes;
    std::optional<ValueId> zero_point = std::nullopt;  // Before any cast.
  };

  ValueId BeforeCast(ValueId value) const {
    const Node* const cast = index_.MakerOf(value);
    const bool widens = cast != nullptr && cast->IsBuiltIn("Cast") &&
                        HoldsBytes(index_[cast->inputs[0]]) && index_[value].dtype == DType::kInt32;
    return widens ? cast->inputs[0] : value;
  }

  std::optional<Widened> WidenedOf(ValueId value) const {
    std::optional<ValueId> zero_point;
    if (const Node* const sub = index_.MakerOf(value); sub != nullptr && sub->IsBuiltIn("Sub")) {
      value = sub->inputs[0];
      zero_point = BeforeCast(sub->inputs[1]);
    }
    const ValueId bytes = BeforeCast(value);
    return bytes == value ? std::nullopt : std::optional(Widened{bytes, zero_point});
  }

  // A constant has been cast already.
  std::optional<ValueId> AsOneByte(ValueId value, DType dtype) {
    const Tensor& given = index_[value];
    if (!given.shape.empty()) return std::nullopt;
    if (given.dtype == dtype) return value;
    std::byte byte{};
    if (!given.data || !StoreElement(ElementAt(given, 0), dtype, &byte).ok()) return std::nullopt;
    return AddValue(graph_, {.dtype = dtype, .data = Buffer::CopyOf(&byte, 1)});
  }

  static bool ReadZeroPoints(const Tensor& tensor, QuantizedWeights& weights) {
    const int64_t count = ElementCount(tensor.shape).value_or(0);
    if (!tensor.data || tensor.shape.size() > 1 ||
        (count != 1 && count != weights.matrix.shape[1])) {
      return false;
    }
    for (int64_t j = 0; j < count; ++j) {
      const Element element = ElementAt(tensor, j);
      const auto* const is_signed = std::get_if<int64_t>(&element);
      const int64_t value =
          is_signed ? *is_signed : static_cast<int64_t>(std::get<uint64_t>(element));
      if (value < INT16_MIN || value > INT16_MAX) return false;
      weights.zero_points.push_back(static_cast<int32_t>(value));
    }
    return true;
  }

  void PackProduct(Node& node, const MatMulNode& product) {
    const Tensor& weights = index_[node.inputs[1]];
    if (product.transposes_a || !IsMatrixOfWeights(weights)) return;
    std::shared_ptr<const Producer>& producer = SharedProducer(node, node.inputs[1]);
    if (producer == nullptr && weights.dtype == DType::kFloat) {
      producer = PackMatMul(weights, product.transposes_b, packing_);
    } else if (producer == nullptr && weights.dtype == DType::kInt8) {
      producer = PackQuantizedMatMul({weights, product.transposes_b}, DType::kInt8, packing_);
    }
    if (!Attach(node, producer, 0)) return;
    const ValueId table = node.inputs[1];
    Withdraw(node.inputs[1]);
    if (product.transposes_b && producer->float_matrix() != nullptr) {
      GatherFromPacked(table, {producer, producer->float_matrix()});
    }
  }

  bool TakesRowsOf(ValueId table, const Node& node) const {
    return node.IsBuiltIn("GatherV2") && index_.IsFree(node) && node.inputs[0] == table &&
           AttrOf<int64_t>(node, "batch_dims") == 0 &&
           IntegersOf(index_[node.inputs[2]]) == std::vector<int64_t>{0};
  }

  // A tied embedding need not be kept twice. A gather from 0, 1, 2, ... still checks the indices.
  void GatherFromPacked(ValueId table, const std::shared_ptr<const aicpu::PackedMatrix>& packed) {
    std::vector<size_t> gathers;
    for (const size_t reader : index_.ReadersOf(table)) {
      if (TakesRowsOf(table, graph_.nodes[reader])) gathers.push_back(reader);
    }
    if (gathers.empty() || std::ssize(gathers) != uses_[table]) return;
    absl::StatusOr<Buffer> data = packing_.memory.Allocate(packed->columns() * sizeof(int64_t));
    if (!data.ok()) return;
    std::iota(data->As<int64_t>().begin(), data->As<int64_t>().end(), 0);
    const ValueId all =
        AddValue(graph_, {.dtype = DType::kInt64, .shape = {packed->columns()}, .data = *data});
    for (const size_t position : gathers) {
      Node& node = graph_.nodes[position];
      const ValueId checked =
          AddValue(graph_, {.dtype = DType::kInt64, .shape = index_[node.inputs[1]].shape});
      inserted_.emplace(position, BuiltInNode("GatherV2", {all, node.inputs[1], node.inputs[2]},
                                              {checked}, node.source));
      node.inputs[1] = checked;
      node.alone = std::make_shared<PackedRowsFusion>(packed, checked);
      Withdraw(node.inputs[0]);
    }
  }

  void PackFilter(Node& node) {
    const size_t x = node.IsBuiltIn("Conv2D") ? 0 : 1;
    const Tensor& filter = index_[node.inputs[x + 1]];
    // Otherwise the node might have to run without a plan.
    const bool knows_size = x == 0 || index_[node.inputs[0]].data;
    if (!filter.data || !knows_size || PlaceOf(node, "offset_w")) return;
    std::shared_ptr<const Producer>& producer = SharedProducer(node, node.inputs[x + 1]);
    if (producer == nullptr) producer = PackConvolution(node, filter, packing_);
    if (Attach(node, producer, x)) Withdraw(node.inputs[x + 1]);
  }

  // Nodes that differ only in their other inputs need their weights packed once.
  std::shared_ptr<const Producer>& SharedProducer(const Node& node, ValueId weights) {
    KeyWriter key;
    key.Add(weights);
    if (const std::optional<MatMulNode> product = MatMulNode::Of(node)) {
      key.Add(product->transposes_b);
    } else {
      key.Add(node.op->prototype().op_type);
      key.Add(node.attrs);
    }
    return producers_[std::move(key).Finish()];
  }

  static bool Attach(Node& node, std::shared_ptr<const Producer> producer, size_t x) {
    if (producer == nullptr) return false;
    ProductFusion::Values values = {node.inputs[x], node.outputs[0]};
    if (const std::optional<size_t> place = PlaceOf(node, "bias"))
      values.bias = node.inputs[*place];
    node.alone = std::make_shared<ProductFusion>(std::move(producer), values);
    return true;
  }

  ValueId AddPacked(Tensor weights) {
    weights.data = {};
    const ValueId packed = AddValue(graph_, std::move(weights));
    graph_.values[packed].is_packed = true;
    return packed;
  }

  // At once, so that the next weights can be packed into that memory.
  void Withdraw(ValueId& weights) {
    if (--uses_[weights] == 0) graph_.values[weights].tensor.data = {};
    weights = AddPacked(index_[weights]);
  }

  Graph& graph_;
  const GraphIndex index_;
  const WorkerPool::Engagement engagement_;
  StepWorkers workers_;
  const Packing packing_;
  std::vector<int> uses_;
  std::map<std::string, std::shared_ptr<const Producer>> producers_;
  std::multimap<size_t, Node> inserted_;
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

void PackQuantizedWeights(Graph& graph, const Engine& engine, const Cancellation& cancellation) {
  WeightPacker(graph, engine, cancellation, Precision::kFloat32).Run(&WeightPacker::PackWidened);
}

void PackWeights(Graph& graph, const Engine& engine, const Cancellation& cancellation,
                 Precision precision) {
  WeightPacker(graph, engine, cancellation, precision).Run(&WeightPacker::PackAny);
}

}  // namespace opserve::ir
