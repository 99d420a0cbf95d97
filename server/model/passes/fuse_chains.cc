// Elementwise nodes join the product before them, or one another.
#include <numbers>

#include "server/model/fusions/chain_fusion.h"
#include "server/model/fusions/product_fusion.h"
#include "server/model/ir/operands.h"
#include "server/model/passes/passes.h"
#include "server/model/passes/pattern.h"

namespace opserve::ir {
namespace {

using aicpu::ChainOp;
using Term = Formula::Term;

// A formula of several nodes that a chain takes as one step.
struct SpelledGelu {
  ValueId x;
  ValueId result;
  GraphIndex::Nodes nodes;
};
using SpelledGelus = std::map<size_t, std::shared_ptr<const SpelledGelu>>;  // By each of its nodes.

SpelledGelus FindSpelledGelus(const GraphIndex& index) {
  const Pattern x;
  const Pattern scaled = Pattern::Either({x / std::numbers::sqrt2, x * (1 / std::numbers::sqrt2)});
  const Pattern gate = Pattern::Call("Erf", {scaled}) + 1;
  const Pattern gelu = Pattern::Either({x * gate * 0.5, x * 0.5 * gate, x * (gate * 0.5)});
  SpelledGelus found;
  for (const Node& node : index.graph().nodes) {
    if (!node.IsBuiltIn("Mul")) continue;
    const std::optional<Pattern::Match> match = gelu.Find(index, node.outputs[0]);
    if (!match) continue;
    const auto each = std::make_shared<const SpelledGelu>(
        SpelledGelu{(*match)[x], node.outputs[0], match->nodes});
    for (const size_t position : each->nodes) found.emplace(position, each);
  }
  return found;
}

std::optional<ChainOp> ChainOpOf(const Node& node) {
  using enum ChainOp;
  static const std::map<std::string_view, ChainOp> kOps = {
      {"Add", kAdd},         {"Sub", kSub},     {"Mul", kMul},   {"RealDiv", kDiv},
      {"Maximum", kMax},     {"Minimum", kMin}, {"Relu", kRelu}, {"Neg", kNeg},
      {"Abs", kAbs},         {"Sqrt", kSqrt},   {"Exp", kExp},   {"Tanh", kTanh},
      {"Sigmoid", kSigmoid}, {"Gelu", kGelu}};
  const auto found = kOps.find(node.op->prototype().op_type);
  return found == kOps.end() || !node.attrs.empty() ? std::nullopt : std::optional(found->second);
}

// Nodes that follow one another, each after all that it takes from the others.
class GrowingChain {
 public:
  GrowingChain(const GraphIndex& index, const SpelledGelus& gelus)
      : index_(&index), gelus_(&gelus) {}

  const GraphIndex::Nodes& nodes() const { return nodes_; }
  const Formula& formula() const { return formula_; }
  ValueId result() const { return result_; }

  // The nodes so far give `seed`.
  void Seed(GraphIndex::Nodes nodes, ValueId seed, Layout layout) {
    nodes_ = std::move(nodes);
    terms_[result_ = seed] = Term();
    seed_layout_ = layout;
  }

  bool Add(const Node& node) {
    const auto is_float = [&](ValueId value) { return (*index_)[value].dtype == DType::kFloat; };
    if (!index_->IsFree(node) || node.inputs.empty() || !is_float(node.inputs[0]) ||
        !is_float(node.outputs[0])) {
      return false;
    }
    const auto gelu = gelus_->find(index_->PositionOf(node));
    if (gelu != gelus_->end()) {
      result_ = gelu->second->result;
      const Term x = TermOf(gelu->second->x);
      terms_[result_] = Apply(ChainOp::kGeluByErf, x, x);
      nodes_.insert(gelu->second->nodes.begin(), gelu->second->nodes.end());
    } else {
      result_ = node.outputs[0];
      const std::optional<Term> term = Translate(node);
      if (!term) return false;
      terms_[result_] = *term;
      nodes_.insert(index_->PositionOf(node));
    }
    return formula_.steps.size() <= aicpu::Chain::kMostSteps &&
           operand_count_ < aicpu::Chain::kMostOperands;
  }

  // The longest from here on of which only the last value is needed elsewhere.
  GrowingChain Grown() const {
    GrowingChain best = *this;
    GrowingChain chain = *this;
    GraphIndex::Nodes candidates;
    for (size_t added = 0; added < 2 * aicpu::Chain::kMostSteps; ++added) {
      const std::vector<size_t>& readers = index_->ReadersOf(chain.result_);
      if (readers.size() > aicpu::Chain::kMostSteps) break;
      candidates.insert(readers.begin(), readers.end());
      std::erase_if(candidates, [&](size_t position) { return chain.nodes_.contains(position); });
      if (candidates.empty()) break;
      const Node& node = index_->graph().nodes[*candidates.begin()];
      if (!chain.Add(node)) break;
      if (!node.OnlyReshapes() && chain.IsClosed()) best = chain;
    }
    return best;
  }

 private:
  bool IsClosed() const {
    const auto is_too_early = [&](const Formula::Step& step) {
      return std::ranges::any_of(std::array{step.a, step.b}, [&](const Term& term) {
        return term.kind == Term::Kind::kValue && terms_.contains(term.index);
      });
    };
    return index_->AreEnclosed(nodes_, result_) &&
           std::ranges::none_of(formula_.steps, is_too_early) &&
           index_->graph().nodes[*nodes_.rbegin()].outputs[0] == result_;
  }

  Term TermOf(ValueId value) {
    if (const auto inner = terms_.find(value); inner != terms_.end()) return inner->second;
    ++operand_count_;
    return {Term::Kind::kValue, value};
  }

  Term Number(float number) {
    ++operand_count_;
    return {Term::Kind::kNumber, 0, number};
  }

  Term Apply(ChainOp op, Term a, Term b) {
    formula_.steps.push_back({op, a, b, result_});
    return {Term::Kind::kStep, static_cast<int32_t>(formula_.steps.size() - 1)};
  }

  // A step on fewer elements than the last would make the whole chain unfit.
  bool WouldBroadcast(const Node& node) const {
    const Dims& to = (*index_)[result_].shape;
    return std::ranges::any_of(node.inputs, [&](ValueId input) {
      const Dims& from = (*index_)[input].shape;
      if (!terms_.contains(input) || HasUnknownRank(from) || HasUnknownRank(to)) return false;
      for (size_t i = 1; i <= to.size(); ++i) {
        if (to[to.size() - i] != 1 && (i > from.size() || from[from.size() - i] == 1)) return true;
      }
      return false;
    });
  }

  bool MayPassThrough(const Node& reshape) const {
    if (seed_layout_ != Layout::kChannelsLast) return seed_layout_.has_value();
    // Such as those around a convolution along one axis.
    const auto axes =
        AttrOf<std::vector<int64_t>>(reshape, reshape.IsBuiltIn("Squeeze") ? "axis" : "axes");
    return reshape.IsBuiltIn("Identity") ||
           (axes && !axes->empty() && std::ranges::min(*axes) >= 2);
  }

  std::optional<Term> Translate(const Node& node) {
    using enum ChainOp;
    if (node.inputs.empty()) return std::nullopt;
    if (node.OnlyReshapes()) {
      return MayPassThrough(node) ? std::optional(TermOf(node.inputs[0])) : std::nullopt;
    }
    if (WouldBroadcast(node)) return std::nullopt;
    const Term x = TermOf(node.inputs[0]);
    if (const std::optional<ChainOp> op = ChainOpOf(node)) {
      return Apply(*op, x, node.inputs.size() > 1 ? TermOf(node.inputs[1]) : x);
    }
    if (node.IsBuiltIn("Reciprocal")) return Apply(kDiv, Number(1), x);
    if (node.IsBuiltIn("ClipByValue")) {
      const Term below = Apply(kMin, x, TermOf(node.inputs[2]));
      return Apply(kMax, below, TermOf(node.inputs[1]));
    }
    if (node.IsBuiltIn("LeakyRelu")) {
      const std::optional<float> slope = AttrOf<float>(node, "negative_slope");
      if (!slope) return std::nullopt;
      return *slope == 0 ? Apply(kRelu, x, x) : Apply(kLeakyRelu, x, Number(*slope));
    }
    if (!node.IsBuiltIn("Pow")) return std::nullopt;
    const std::optional<float> exponent = ScalarOf((*index_)[node.inputs[1]]);
    if (exponent != 2 && exponent != 3) return std::nullopt;
    const Term square = Apply(kMul, x, x);
    return exponent == 2 ? square : Apply(kMul, square, TermOf(node.inputs[0]));
  }

  const GraphIndex* index_;
  const SpelledGelus* gelus_;
  GraphIndex::Nodes nodes_;
  Formula formula_;
  std::map<ValueId, Term> terms_;
  ValueId result_ = 0;
  size_t operand_count_ = 0;
  std::optional<Layout> seed_layout_;
};

// A product in int32 has to become float first.
bool FollowIntoFloats(const GraphIndex& index, GraphIndex::Nodes& nodes, Epilogue& epilogue) {
  const Node* const next = index.OnlyReaderOf(epilogue.result);
  if (next == nullptr || !next->IsBuiltIn("Cast") || !index.IsFree(*next) ||
      index[next->outputs[0]].dtype != DType::kFloat) {
    return false;
  }
  nodes.insert(index.PositionOf(*next));
  epilogue.converts = true;
  epilogue.result = next->outputs[0];
  return true;
}

void FuseEpilogue(const GraphIndex& index, const SpelledGelus& gelus, const Node& node,
                  const ProductFusion& product) {
  GraphIndex::Nodes nodes = {index.PositionOf(node)};
  Epilogue epilogue = {.result = node.outputs[0]};
  const DType dtype = index[epilogue.result].dtype;
  if (dtype != DType::kFloat &&
      (dtype != DType::kInt32 || !FollowIntoFloats(index, nodes, epilogue))) {
    return;
  }
  GrowingChain chain(index, gelus);
  chain.Seed(std::move(nodes), epilogue.result, product.producer().layout());
  chain = chain.Grown();
  if (chain.nodes().size() == 1) return;
  epilogue.formula = chain.formula();
  epilogue.result = chain.result();
  index.Group(chain.nodes(), product.With(std::move(epilogue)));
}

}  // namespace

void FuseChains(Graph& graph) {
  const GraphIndex index(graph);
  const SpelledGelus gelus = FindSpelledGelus(index);
  for (const Node& node : graph.nodes) {
    const auto* const product = dynamic_cast<const ProductFusion*>(node.alone.get());
    if (product != nullptr && product->producer().has_weights()) {
      FuseEpilogue(index, gelus, node, *product);
    }
  }
  for (const Node& node : graph.nodes) {
    GrowingChain chain(index, gelus);
    if (!chain.Add(node)) continue;
    chain = chain.Grown();
    if (chain.nodes().size() > 1) {
      index.Group(chain.nodes(), std::make_shared<ChainFusion>(chain.formula()));
    }
  }
}

void FitElementwiseToLayouts(Graph& graph) {
  const auto has_layouts = [](const Node& node) { return node.alone != nullptr; };
  if (std::ranges::none_of(graph.nodes, has_layouts)) return;
  const GraphIndex index(graph);
  const SpelledGelus none;
  for (Node& node : graph.nodes) {
    GrowingChain chain(index, none);
    if (chain.Add(node)) node.alone = std::make_shared<ChainFusion>(chain.formula());
  }
}

}  // namespace opserve::ir
