// Formulas to look for in a graph: `x / Call("Sqrt", {x * x + epsilon})`.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "server/model/passes/graph_index.h"

namespace opserve::ir {

// Wherever one pattern or a copy of it stands in a formula, it stands for the same value.
class Pattern {
 public:
  using Condition = std::function<bool(const GraphIndex&, const Node&)>;

  struct Match {
    bool Has(const Pattern& part) const { return values.contains(part.shape_.get()); }
    ValueId operator[](const Pattern& part) const { return values.at(part.shape_.get()); }

    std::map<const void*, ValueId> values;
    GraphIndex::Nodes nodes;
  };

  // Any value.
  Pattern() : Pattern(Shape()) {}
  // A constant of one element that is this number, as far as its dtype can say.
  Pattern(double number);  // NOLINT(google-explicit-constructor): formulas would be unreadable.

  static Pattern Constant();
  static Pattern Call(std::string_view op_type, std::vector<Pattern> inputs, Condition holds = {});
  static Pattern Either(std::vector<Pattern> choices);

  // The first way in which free nodes compute `value` so, and no other node needs what is between.
  // Sums and products match in either order.
  std::optional<Match> Find(const GraphIndex& index, ValueId value) const;

 private:
  struct Shape {
    bool is_constant = false;
    std::optional<double> number = std::nullopt;
    std::string_view op_type = {};
    std::vector<Pattern> parts = {};  // The inputs, or without an operator the choices.
    Condition holds = {};
  };
  using Goals = std::vector<std::pair<const Shape*, ValueId>>;

  explicit Pattern(Shape shape) : shape_(std::make_shared<const Shape>(std::move(shape))) {}

  static bool MayBe(const GraphIndex& index, const Shape& shape, ValueId value);
  static std::optional<Match> Solve(const GraphIndex& index, Goals goals, Match match,
                                    ValueId root);

  std::shared_ptr<const Shape> shape_;
};

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);

}  // namespace opserve::ir
