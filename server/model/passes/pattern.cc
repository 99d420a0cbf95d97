#include "server/model/passes/pattern.h"

#include <cmath>
#include <limits>

#include "server/model/ir/operands.h"

namespace opserve::ir {
namespace {

bool IsNumber(const Tensor& tensor, double number) {
  if (tensor.dtype == DType::kUint8 && tensor.data.size() == 1) {
    return tensor.data.As<uint8_t>()[0] == number;
  }
  const std::optional<float> value = ScalarOf(tensor);
  // Exporters round an irrational number either way.
  const bool is_exact = static_cast<float>(number) == number;
  const double slack = is_exact ? 0 : std::numeric_limits<float>::epsilon() * std::abs(number);
  return value && std::abs(*value - number) <= slack;
}

}  // namespace

Pattern::Pattern(double number) : Pattern(Shape{.number = number}) {}

Pattern Pattern::Constant() { return Pattern(Shape{.is_constant = true}); }

Pattern Pattern::Call(std::string_view op_type, std::vector<Pattern> inputs, Condition holds) {
  return Pattern(Shape{.op_type = op_type, .parts = std::move(inputs), .holds = std::move(holds)});
}

Pattern Pattern::Either(std::vector<Pattern> choices) {
  return Pattern(Shape{.parts = std::move(choices)});
}

// As far as that shows without its inputs.
bool Pattern::MayBe(const GraphIndex& index, const Shape& shape, ValueId value) {
  if (shape.is_constant) return static_cast<bool>(index[value].data);
  if (shape.number) return IsNumber(index[value], *shape.number);
  if (shape.op_type.empty()) return true;
  const Node* const node = index.MakerOf(value);
  return node != nullptr && node->IsBuiltIn(shape.op_type) && index.IsFree(*node) &&
         node->inputs.size() == shape.parts.size() && (!shape.holds || shape.holds(index, *node));
}

std::optional<Pattern::Match> Pattern::Solve(const GraphIndex& index, Goals goals, Match match,
                                             ValueId root) {
  while (!goals.empty()) {
    const auto [shape, value] = goals.back();
    goals.pop_back();
    const auto [bound, is_new] = match.values.try_emplace(shape, value);
    if (!is_new && bound->second == value) continue;
    if (!is_new || !MayBe(index, *shape, value)) return std::nullopt;
    if (shape->parts.empty()) continue;

    std::vector<Goals> ways;
    if (shape->op_type.empty()) {
      for (const Pattern& choice : shape->parts) ways.push_back({{choice.shape_.get(), value}});
    } else {
      const Node& node = *index.MakerOf(value);
      match.nodes.insert(index.PositionOf(node));
      Goals inputs;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        inputs.emplace_back(shape->parts[i].shape_.get(), node.inputs[i]);
      }
      ways.push_back(inputs);
      if (node.IsAmong({"Add", "Mul"})) {
        std::swap(inputs[0].second, inputs[1].second);
        ways.push_back(inputs);
      }
    }
    for (Goals& way : ways) {
      const auto may_be = [&](const auto& goal) { return MayBe(index, *goal.first, goal.second); };
      if (!std::ranges::all_of(way, may_be)) continue;
      way.insert(way.begin(), goals.begin(), goals.end());
      if (std::optional<Match> found = Solve(index, std::move(way), match, root)) return found;
    }
    return std::nullopt;
  }
  if (!index.AreEnclosed(match.nodes, root)) return std::nullopt;
  return match;
}

std::optional<Pattern::Match> Pattern::Find(const GraphIndex& index, ValueId value) const {
  return Solve(index, {{shape_.get(), value}}, {}, value);
}

Pattern operator+(const Pattern& a, const Pattern& b) { return Pattern::Call("Add", {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return Pattern::Call("Sub", {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return Pattern::Call("Mul", {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return Pattern::Call("RealDiv", {a, b}); }

}  // namespace opserve::ir
