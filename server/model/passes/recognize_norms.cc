// Normalizations over the last axis, as exporters spell them out.
#include <cmath>

#include "server/model/fusions/rms_norm_fusion.h"
#include "server/model/ir/operands.h"
#include "server/model/passes/passes.h"
#include "server/model/passes/pattern.h"

namespace opserve::ir {
namespace {

bool AveragesRows(const GraphIndex& index, const Node& node) {
  const Tensor& x = index[node.inputs[0]];
  const std::optional<std::vector<int64_t>> axes = IntegersOf(index[node.inputs[1]]);
  return x.dtype == DType::kFloat && !HasUnknownRank(x.shape) && !x.shape.empty() &&
         AttrOf<bool>(node, "keep_dims") == true && axes && axes->size() == 1 &&
         (axes->front() == -1 || axes->front() + 1 == std::ssize(x.shape));
}

Pattern RowMean(const Pattern& x) {
  return Pattern::Call("ReduceMean", {x, Pattern::Constant()}, AveragesRows);
}

Pattern OverRootMeanSquare(const Pattern& x, const Pattern& epsilon) {
  const Pattern variance =
      RowMean(Pattern::Either({Pattern::Call("Pow", {x, 2}), x * x})) + epsilon;
  const Pattern root = Pattern::Call("Sqrt", {variance});
  return Pattern::Either(
      {x / root, x * Pattern::Either({1 / root, Pattern::Call("Reciprocal", {root}),
                                      Pattern::Call("Rsqrt", {variance})})});
}

// Whether it has a value for each column, and nothing else.
bool IsRowOf(const Tensor& parameter, int64_t columns) {
  return !parameter.shape.empty() && parameter.shape.back() == columns &&
         ElementCount(parameter.shape) == columns;
}

struct NormSymbols {
  // The first of `formulas` that gives `result`, with a fit epsilon and parameters.
  std::optional<Pattern::Match> Find(std::span<const Pattern> formulas, const GraphIndex& index,
                                     ValueId result) const {
    for (const Pattern& formula : formulas) {
      std::optional<Pattern::Match> match = formula.Find(index, result);
      if (!match) continue;
      const Dims& shape = index[(*match)[x]].shape;
      const float added = ScalarOf(index[(*match)[epsilon]]).value_or(-1);
      const auto fits = [&](const Pattern& parameter) {
        if (!match->Has(parameter)) return true;
        const Tensor& values = index[(*match)[parameter]];
        return IsRowOf(values, shape.back());
      };
      // A constant of a higher rank would add axes.
      const Dims& result_shape = index[result].shape;
      if (added >= 0 && std::isfinite(added) && fits(gamma) && fits(beta) &&
          !HasUnknownRank(result_shape) && result_shape.size() == shape.size() &&
          KeepsRankThroughout(index, *match, shape.size())) {
        return match;
      }
    }
    return std::nullopt;
  }

  static bool KeepsRankThroughout(const GraphIndex& index, const Pattern::Match& match,
                                  size_t rank) {
    return std::ranges::all_of(match.nodes, [&](size_t position) {
      return index[index.graph().nodes[position].outputs[0]].shape.size() == rank;
    });
  }

  Pattern x;
  Pattern epsilon = Pattern::Constant();
  Pattern gamma = Pattern::Constant();
  Pattern beta = Pattern::Constant();
};

bool MayEndANorm(const Node& node) { return node.IsAmong({"Add", "Mul", "RealDiv"}); }

}  // namespace

void RecognizeLayerNorms(Graph& graph) {
  constexpr int64_t kMostFilledColumns = 1 << 16;
  const NormSymbols s;
  const Pattern standard = OverRootMeanSquare(s.x - RowMean(s.x), s.epsilon);
  const std::array formulas = {standard * s.gamma + s.beta, standard * s.gamma, standard};
  const GraphIndex index(graph);
  std::map<size_t, Pattern::Match> found;
  GraphIndex::Nodes taken;
  // From the end, so that the longest is found first.
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    if (!MayEndANorm(graph.nodes[position]) || taken.contains(position)) continue;
    const ValueId result = graph.nodes[position].outputs[0];
    std::optional<Pattern::Match> match = s.Find(formulas, index, result);
    if (!match) continue;
    const int64_t columns = index[(*match)[s.x]].shape.back();
    if (columns < 1 || (columns > kMostFilledColumns && !match->Has(s.beta))) continue;
    taken.insert(match->nodes.begin(), match->nodes.end());
    found.emplace(position, *std::move(match));
  }

  for (const auto& [position, each] : found) {
    const Pattern::Match& match = each;
    const int64_t columns = index[match[s.x]].shape.back();
    const auto row_of = [&](const Pattern& parameter, float otherwise) {
      const std::vector<float> filled(match.Has(parameter) ? 0 : columns, otherwise);
      const Buffer data = match.Has(parameter)
                              ? index[match[parameter]].data
                              : Buffer::CopyOf(filled.data(), filled.size() * sizeof(float));
      return AddValue(graph, {.dtype = DType::kFloat, .shape = {columns}, .data = data});
    };
    Node& node = graph.nodes[position];
    const float epsilon = ScalarOf(index[match[s.epsilon]]).value_or(0);
    node = BuiltInNode(
        "LayerNorm", {match[s.x], row_of(s.gamma, 1), row_of(s.beta, 0)},
        {node.outputs[0], AddValue(graph, Value().tensor), AddValue(graph, Value().tensor)},
        node.source,
        {{"begin_norm_axis", int64_t{-1}},
         {"begin_params_axis", int64_t{-1}},
         {"epsilon", epsilon}});
  }
  DropUnused(graph);
}

void FuseRmsNorms(Graph& graph) {
  const NormSymbols s;
  const Pattern normalized = OverRootMeanSquare(s.x, s.epsilon);
  const std::array formulas = {normalized * s.gamma, normalized};
  const GraphIndex index(graph);
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    if (!MayEndANorm(graph.nodes[position])) continue;
    const auto match = s.Find(formulas, index, graph.nodes[position].outputs[0]);
    if (!match) continue;
    const auto scale = match->Has(s.gamma) ? std::optional((*match)[s.gamma]) : std::nullopt;
    const float epsilon = ScalarOf(index[(*match)[s.epsilon]]).value_or(0);
    index.Group(match->nodes, std::make_shared<RmsNormFusion>((*match)[s.x], scale, epsilon));
  }
}

}  // namespace opserve::ir
