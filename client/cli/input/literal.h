#pragma once

#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/element.h"
#include "core/tensor.h"
#include "core/text/notation.h"

namespace opserve::cli {

// Numbers in a shape, before they have a dtype.
struct Literal {
  Dims shape;
  std::vector<Element> elements;  // Row-major.
};

// What an argument or a file holds.
using Value = std::variant<Literal, Tensor>;

// Reads a scalar or nested lists: "1.5", "[[1, 2], [3, 4]]".
absl::StatusOr<Literal> ParseLiteral(std::string_view text);

// Only a flat list may take another shape of its size: with nested lists, another shape is likelier
// a mistake.
absl::Status CheckReshape(const Dims& from, const Dims& to);

// Gives `value` the dtype and any shape of `type`, as far as StoreElement and CheckReshape allow.
absl::StatusOr<Tensor> Convert(const Value& value, const TypeSpec& type);

// Collects a Literal from a walk over nested lists, refusing ragged and too deep ones.
class LiteralBuilder {
 public:
  absl::Status BeginList();
  absl::Status Add(const Element& element);
  absl::Status EndList();

  // Puts the place of the next item before a failure's message: "at [1,0]: ...".
  absl::Status AtNextItem(const absl::Status& status) const;

  // REQUIRES: exactly one element or list was given at the top, and every list has ended.
  Literal Finish() && { return std::move(literal_); }

 private:
  void CountItem();

  Literal literal_;  // A dim is unknown until the first list of its depth ends.
  Dims position_;    // The items completed so far in each open list.
};

}  // namespace opserve::cli
